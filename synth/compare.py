"""Synthesis reports side by side, with ratios to the first."""

from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from tabulate import SEPARATING_LINE

from hdforge.spec.params import require
from hdforge.synth.documents import Report
from hdforge.synth.report import HEADINGS, format_number, format_table

_FIGURES = HEADINGS | {
    "cycles_per_sample": "cycles per sample",
    "cycles_per_frame": "cycles per frame",
    "table_bits": "table bits",
    "model_bits": "model bits",
    "accuracy": "accuracy",
}


def compare_reports(paths: Sequence[Path]) -> dict[str, Any]:
    """Every list in the result has one entry for each path, in order, except `warnings`."""
    require(paths, "give at least one synthesis report to compare")
    reports = [Report.read(path) for path in paths]
    totals = {key: [getattr(report, key) for report in reports] for key in _FIGURES}
    block_luts = {
        name: [report.blocks[name].luts if name in report.blocks else None for report in reports]
        for name in dict.fromkeys(name for report in reports for name in report.blocks)
    }
    return {
        "reports": [
            {"name": name, "path": str(path), "target": report.target, "tool": report.tool}
            for name, path, report in zip(_short_names(paths), paths, reports, strict=True)
        ],
        "totals": _with_ratios(totals),
        "block_luts": _with_ratios(block_luts),
        "warnings": _warnings(reports),
    }


def _with_ratios(rows: Mapping[str, list[float | None]]) -> dict[str, Any]:
    return {
        name: {"values": values, "ratios": [_ratio(value, values[0]) for value in values]}
        for name, values in rows.items()
        if any(value is not None for value in values)
    }


def _ratio(value: float | None, first: float | None) -> float | None:
    return value / first if value is not None and first else None


def _short_names(paths: Sequence[Path]) -> list[str]:
    """The file names, with as many of their folders as it takes to tell them apart."""
    parts = [path.absolute().parts for path in paths]
    kept = 1
    while len({each[-kept:] for each in parts}) < len(set(parts)):
        kept += 1
    return [str(Path(*each[-kept:])) for each in parts]


def _warnings(reports: Sequence[Report]) -> list[str]:
    targets = dict.fromkeys(report.target for report in reports)
    tools = dict.fromkeys(report.tool for report in reports)
    warnings = []
    if len(targets) > 1:
        warnings.append(f"the targets differ ({', '.join(targets)}), and so do their LUTs and RAMs")
    if len(tools) > 1:
        warnings.append(f"the tools differ ({', '.join(tools)}), which alone can change the area")
    return warnings


def format_comparison(comparison: Mapping[str, Any]) -> str:
    def row(heading: str, figures: Mapping[str, Any]) -> list[str]:
        values = ["-" if value is None else format_number(value) for value in figures["values"]]
        cells = [heading, values[0]]
        for value, ratio in zip(values[1:], figures["ratios"][1:], strict=True):
            cells += [value, "-" if ratio is None else _format_ratio(ratio)]
        return cells

    def label_row(heading: str, key: str, *, over_ratio: str = "") -> list[str]:
        first, *others = (report[key] for report in comparison["reports"])
        return [heading, first, *(cell for other in others for cell in (other, over_ratio))]

    rows = [
        label_row("target", "target"),
        label_row("tool", "tool"),
        *(row(_FIGURES[key], figures) for key, figures in comparison["totals"].items()),
        SEPARATING_LINE,
        *(row(f"LUTs in {name}", figures) for name, figures in comparison["block_luts"].items()),
    ]
    table = format_table(rows, headers=label_row("", "name", over_ratio="ratio"))
    return "\n".join([table, *(f"Warning: {warning}" for warning in comparison["warnings"])])


def _format_ratio(ratio: float) -> str:
    return f"{ratio:.2g}x" if 0 < ratio < 0.1 else f"{ratio:,.2f}x"
