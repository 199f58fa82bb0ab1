"""Synthesis reports side by side, with ratios to the first, and the regression gate."""

import re
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

from hdforge.spec.errors import InputError
from hdforge.spec.params import require
from hdforge.synth.documents import BlockFigures, Report
from hdforge.synth.figures import FIGURES, ORIGINS, total_headings
from hdforge.synth.fronts import leaders
from hdforge.synth.report import format_number

MAX_REPORTS = 1000

_UNLIKE = {
    "target": "the targets differ ({}), and so do their LUTs and RAMs",
    "tool": "the tools differ ({}), which alone can change the area",
    "device": "the devices differ ({}), which alone can change the clock",
    "router": "the routers differ ({}), which alone can change the clock",
    "timer": "the timing tools differ ({}), which alone can change the clock and the power",
    "liberty_sha256": "the Liberty files differ ({}), and so do their cells",
    "memory_prices": "the memories' prices differ ({})",
}


def compare_reports(paths: Sequence[Path], *, fail_above: str | None = None) -> dict[str, Any]:
    """Every list of values or ratios in the result has one entry for each path, in order."""
    require(paths, "give at least one synthesis report to compare")
    require(len(paths) <= MAX_REPORTS, f"at most {MAX_REPORTS:,} reports can be compared")
    require(fail_above is None or len(paths) > 1, "--fail-above needs a baseline and a new report")
    limit = None if fail_above is None else _share(fail_above)
    comparison = side_by_side(paths, names=_short_names(paths))
    if limit is not None:
        comparison |= {"fail_above": limit, "failures": list(_failures(comparison, limit))}
    return comparison


def side_by_side(paths: Sequence[Path], *, names: Sequence[str]) -> dict[str, Any]:
    reports = [Report.read(path) for path in paths]
    block_names = dict.fromkeys(name for report in reports for name in report.blocks)
    blocks = {
        key: _with_ratios(
            {n: [getattr(r.blocks.get(n), key, None) for r in reports] for n in block_names}
        )
        for key in BlockFigures.model_fields
    }
    comparison = {
        "reports": [
            {"name": name, "path": str(path), **report.model_dump(include={*ORIGINS})}
            for name, path, report in zip(names, paths, reports, strict=True)
        ],
        "totals": _with_ratios({key: [getattr(r, key) for r in reports] for key in FIGURES}),
        "block_luts": blocks["luts"],
        "blocks": {key: rows for key, rows in blocks.items() if rows},
        "assumptions": list(
            dict.fromkeys(f"{k}: {text}" for r in reports for k, text in r.assumptions.items())
        ),
        "warnings": list(_warnings(reports)),
        "failures": [],
    }
    return comparison | {"front": leaders(comparison)}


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


def _warnings(reports: Sequence[Report]) -> Iterator[str]:
    for key, sentence in _UNLIKE.items():
        kinds = {value: report for report in reports if (value := getattr(report, key))}
        if len(kinds) > 1:
            by_digest = key == "liberty_sha256"
            names = (f"{r.liberty} {kind[:8]}" if by_digest else kind for kind, r in kinds.items())
            yield sentence.format(", ".join(names))


def _share(text: str) -> float:
    """A bare 2 could mean 2% or 200%."""
    number = re.fullmatch(r"\s*(\d+\.?\d*|\.\d+)\s*%\s*", str(text))
    if not number:
        raise InputError(f"--fail-above takes a percentage such as 2%, not '{text}'")
    return float(number[1]) / 100


def _failures(comparison: Mapping[str, Any], limit: float) -> Iterator[str]:
    if comparison["warnings"]:
        yield "the reports cannot be compared; make the baseline again in the same way"
        return
    for at, report in list(enumerate(comparison["reports"]))[1:]:
        for key, heading in total_headings(comparison).items():
            row, loss = comparison["totals"][key], FIGURES[key].loss
            old, new = row["values"][0], row["values"][at]
            if old is not None and new is None:
                yield f"{report['name']}: {heading} is missing, and was {format_number(old)}"
            # The margin is for rounding: exactly the limit passes.
            elif old is not None and loss * (new - old) > (limit + 1e-12) * old:
                change = f" ({new / old - 1:+.2%})" if old else ""
                values = f"from {format_number(old)} to {format_number(new)}"
                yield f"{report['name']}: {heading} went {values}{change}"
