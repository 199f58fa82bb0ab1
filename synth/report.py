"""A synthesis report as a table for the terminal."""

from collections.abc import Mapping, Sequence
from typing import Any

from tabulate import SEPARATING_LINE, tabulate

HEADINGS = {
    "luts": "LUTs",
    "ffs": "FFs",
    "dsps": "DSPs",
    "brams": "BRAMs",
    "urams": "URAMs",
    "memory_bits": "memory bits",
    "lut_levels": "LUT levels",
}


def format_number(value: float) -> str:
    return f"{value:,.4f}".rstrip("0").rstrip(".")


def format_table(rows: Sequence[Sequence[str]], *, headers: Sequence[str]) -> str:
    """Names on the left and figures on the right, all as they are given."""
    alignment = ["left"] + ["right"] * (len(headers) - 1)
    return tabulate(rows, headers=headers, colalign=alignment, disable_numparse=True)


def format_report(report: Mapping[str, Any]) -> str:
    def row(name: str, figures: Mapping[str, Any]) -> list[str]:
        return [name, *(format_number(figures[key]) for key in HEADINGS)]

    rows = [row(name, figures) for name, figures in report["blocks"].items()]
    lines = [
        f"{report['top']} on {report['target']}, by {report['tool']} (not vendor figures)",
        format_table(
            [*rows, SEPARATING_LINE, row("total", report)], headers=["block", *HEADINGS.values()]
        ),
    ]
    if report["lut_levels"]:
        lines.append(f"The deepest path ends at {report['deepest_path_end']}")
    if "fmax_mhz" in report:
        lines.append(f"{report['fmax_mhz']:.1f} MHz on {report['device']}, by {report['router']}")
    return "\n".join(lines)
