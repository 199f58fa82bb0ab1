"""A comparison as a table: for the terminal, in Markdown and in CSV."""

import csv
import io
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from tabulate import SEPARATING_LINE

from hdforge.synth.figures import FIGURES, ORIGINS, total_headings
from hdforge.synth.report import format_notes, format_number, format_table

Comparison = Mapping[str, Any]

# By its first bytes, an earlier output is told from a user's own file.
MARKDOWN_START = "<!-- hdforge compare -->"
PAGE_START = f"<!DOCTYPE html>\n{MARKDOWN_START}"
CSV_START = "report,target,tool"
_MOST_COLUMNS = 6
# Columns that often say the same as another.
_TWINS = {key: key.replace("frame", "sample") for key in FIGURES if "frame" in key}
_TWINS["clock_mhz"] = "fmax_mhz"


@dataclass(frozen=True)
class Table:
    headers: list[str]
    # Groups of rows, of which the first cell is a heading.
    groups: list[list[list[str]]]
    caption: tuple[str, ...] = ()


def origins(comparison: Comparison) -> dict[str, list[str]]:
    return {
        heading: [report[key] or "-" for report in comparison["reports"]]
        for key, heading in ORIGINS.items()
        if any(report[key] for report in comparison["reports"])
    }


def show(value: float | None) -> str:
    return "-" if value is None else format_number(value)


def show_ratio(ratio: float | None) -> str:
    if ratio is None:
        return "-"
    return f"{ratio:.2g}x" if 0 < ratio < 0.1 else f"{ratio:,.2f}x"


def is_long(comparison: Comparison) -> bool:
    """Whether reports go down the page, and not across."""
    return len(comparison["reports"]) > _MOST_COLUMNS or "title" in comparison


def block_rows(comparison: Comparison) -> dict[str, Mapping[str, Any]]:
    return {
        f"{FIGURES[key].heading} in {name}": figures
        for key in ("luts", "area")
        for name, figures in comparison["blocks"].get(key, {}).items()
    }


def show_figure(key: str, value: float | None) -> str:
    return f"{value:.2%}" if value is not None and key.endswith("accuracy") else show(value)


def long_columns(comparison: Comparison) -> tuple[dict[str, list[str]], str]:
    """The columns that tell something, and a sentence for what all reports share."""
    made_by = origins(comparison)
    shared = {key: values[0] for key, values in made_by.items() if len(set(values)) == 1}
    totals = {key: row["values"] for key, row in comparison["totals"].items()}
    for key, twin in _TWINS.items():
        if key in totals and totals[key] == totals.get(twin):
            del totals[key]
    headings = total_headings(comparison)
    if "validation_accuracy" in totals:
        headings["accuracy"] = "test accuracy"
    columns = {
        headings[key]: [show_figure(key, value) for value in totals[key]]
        for key in sorted(totals, key=lambda key: not key.endswith("accuracy"))
        if any(totals[key]) or key.endswith("accuracy")
    }
    columns |= {key: values for key, values in made_by.items() if key not in shared}
    return columns, " ".join(f"{key.capitalize()}: {value}." for key, value in shared.items())


def _table(comparison: Comparison) -> Table:
    names = [report["name"] for report in comparison["reports"]]
    if is_long(comparison):
        columns, shared = long_columns(comparison)
        marks = ["yes" if at in comparison["front"] else "" for at in range(len(names))]
        lines = list(map(list, zip(names, marks, *columns.values(), strict=True)))
        return Table(["", "front", *columns], [lines], caption=(shared,))

    def row(heading: str, values: Sequence[str], ratios: Sequence[str]) -> list[str]:
        pairs = list(zip(values, ratios, strict=True))[1:]
        return [heading, values[0], *(cell for pair in pairs for cell in pair)]

    def rows(figures: Mapping[str, Mapping[str, Any]]) -> list[list[str]]:
        return [
            row(
                heading,
                [show_figure(heading, x) for x in each["values"]],
                list(map(show_ratio, each["ratios"])),
            )
            for heading, each in figures.items()
        ]

    totals = {name: comparison["totals"][key] for key, name in total_headings(comparison).items()}
    made_by = [row(key, each, [""] * len(names)) for key, each in origins(comparison).items()]
    groups = [made_by + rows(totals), rows(block_rows(comparison))]
    return Table(row("", names, ["ratio"] * len(names)), groups)


def verdict(comparison: Comparison) -> list[str]:
    if "fail_above" not in comparison or comparison["failures"]:
        return []
    return [f"PASS: no figure is worse by more than {100 * comparison['fail_above']:g}%"]


def format_comparison(comparison: Comparison) -> str:
    table = _table(comparison)
    rows = [row for group in table.groups if group for row in (SEPARATING_LINE, *group)][1:]
    # Long tables have many narrow columns.
    headers = [h.replace(" ", "\n", 1) for h in table.headers] if table.caption else table.headers
    text = [format_table(rows, headers=headers), *table.caption] if rows else []
    return "\n".join([*text, *format_notes(comparison), *verdict(comparison)])


def to_markdown(comparison: Comparison) -> str:
    def text(cell: str) -> str:
        return re.sub(
            r"[\\`*\[\]<>|&~$]|(?<![^\W_])_|_(?![^\W_])", r"\\\g<0>", " ".join(cell.split())
        )

    table = _table(comparison)
    rows = [list(map(text, row)) for group in table.groups for row in group]
    grid = format_table(rows, headers=list(map(text, table.headers)), style="pipe")
    assumed = [f"Assumed for {each}" for each in comparison["assumptions"]]
    notes = [*table.caption, *format_notes(comparison), *verdict(comparison), *assumed]
    return "\n\n".join([MARKDOWN_START, grid, *map(text, notes)]) + "\n"


def to_csv(comparison: Comparison) -> str:
    """A row for each report, with the JSON's keys and unrounded figures."""

    def cell(value: object) -> object:
        # A spreadsheet would run it as a formula.
        return f"'{value}" if isinstance(value, str) and re.match(r"\s*[=+\-@]", value) else value

    reports = comparison["reports"]
    columns = {"report": [report["name"] for report in reports]}
    for key in ORIGINS:
        if key in ("target", "tool") or any(report[key] for report in reports):
            columns[key] = [report[key] for report in reports]
    for key in reports[0].get("settings", ()) if reports else ():
        columns[key] = [report["settings"][key] for report in reports]
    columns |= {key: row["values"] for key, row in comparison["totals"].items()}
    for key, blocks in comparison["blocks"].items():
        columns |= {f"{key}.{name}": row["values"] for name, row in blocks.items()}
    text = io.StringIO()
    rows = [columns, *zip(*columns.values(), strict=True)]
    csv.writer(text).writerows(map(cell, row) for row in rows)
    return text.getvalue()
