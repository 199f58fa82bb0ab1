"""A comparison as one HTML page, with no script and nothing to fetch."""

import itertools
from collections.abc import Iterable, Mapping
from html import escape
from pathlib import Path
from typing import Any

from hdforge.synth.charts import bar_charts, front_charts
from hdforge.synth.figures import FIGURES, total_headings
from hdforge.synth.tables import (
    PAGE_START,
    Comparison,
    block_rows,
    is_long,
    long_columns,
    origins,
    show_figure,
    show_ratio,
    verdict,
)

STYLE = Path(__file__).with_name("page.css")


def to_page(comparison: Comparison) -> str:
    title = comparison.get("title", "Synthesis reports")
    notes = [
        *(_tag("p", f"Failed: {failure}", "note worse") for failure in comparison["failures"]),
        *(_tag("p", f"Warning: {warning}", "note warning") for warning in comparison["warnings"]),
        *(_tag("p", passed, "note better") for passed in verdict(comparison)),
    ]
    assumed = "".join(_tag("li", each) for each in comparison["assumptions"])
    return f"""{PAGE_START}
<html lang="en">
<meta charset="utf-8">
<meta name="viewport" content="width=device-width, initial-scale=1">
{_tag("title", title)}
<style>{STYLE.read_text()}</style>
{_tag("h1", title)}
<p class="quiet">Made by hdforge with open tools. These are not vendor figures.</p>
{"".join(notes)}
<h2>Figures</h2>
{_long_table(comparison) if is_long(comparison) else _totals_table(comparison)}
<h2>Pareto fronts</h2>
<p class="quiet">No design beats a filled point on both axes. Numbers are those of the table.</p>
<div class="fronts">{_figures(front_charts(comparison))}</div>
<h2>Blocks</h2>
{_figures(bar_charts(comparison))}
{"" if is_long(comparison) else _blocks_table(comparison)}
{assumed and f"<h2>Assumptions for ASIC figures</h2><ul>{assumed}</ul>"}
</html>
"""


def _tag(name: str, text: str, style: str = "") -> str:
    attribute = f' class="{style}"' if style else ""
    return f"<{name}{attribute}>{escape(text)}</{name}>"


def _figures(charts: Iterable[tuple[str, str]]) -> str:
    return "\n".join(f"<figure>{_tag('figcaption', title)}{svg}</figure>" for title, svg in charts)


def _table(headers: Iterable[str], groups: Iterable[Iterable[str]], *, style: str) -> str:
    head = "".join(_tag("th", header) for header in headers)
    bodies = "".join(f"<tbody>{''.join(rows)}</tbody>" for rows in groups)
    return (
        f'<div class="scroll {style}"><table><thead><tr>{head}</tr></thead>{bodies}</table></div>'
    )


def _wide_table(comparison: Comparison, *groups: Iterable[str]) -> str:
    names = [f"{at}. {report['name']}" for at, report in enumerate(comparison["reports"], 1)]
    return _table(["", *names], groups, style="wide")


def _figure_row(heading: str, row: Mapping[str, Any], *, key: str = "luts") -> str:
    first, cells = row["values"][0], []
    for at, (value, ratio) in enumerate(zip(row["values"], row["ratios"], strict=True)):
        change = 0 if None in (value, first) else FIGURES[key].loss * (value - first)
        style = "worse" if change > 0 else "better" if change < 0 else ""
        beside = _tag("small", show_ratio(ratio), style) if at and ratio is not None else ""
        cells.append(f"<td>{show_figure(key, value)}{beside}</td>")
    return f"<tr>{_tag('th', heading)}{''.join(cells)}</tr>\n"


def _totals_table(comparison: Comparison) -> str:
    made_by = [
        f"<tr>{_tag('th', heading)}{''.join(_tag('td', each, 'words') for each in values)}</tr>\n"
        for heading, values in origins(comparison).items()
    ]
    totals = [
        _figure_row(heading, comparison["totals"][key], key=key)
        for key, heading in total_headings(comparison).items()
    ]
    return _wide_table(comparison, made_by, totals) + _tag("p", "Ratios are to the first.", "quiet")


def _blocks_table(comparison: Comparison) -> str:
    return _wide_table(comparison, itertools.starmap(_figure_row, block_rows(comparison).items()))


def _long_table(comparison: Comparison) -> str:
    (columns, shared), best = long_columns(comparison), comparison["front"]
    rows = [
        ('<tr class="front">' if at in best else "<tr>")
        + _tag("th", f"{at + 1}. {report['name']}")
        + "".join(_tag("td", values[at]) for values in columns.values())
        + "</tr>\n"
        for at, report in enumerate(comparison["reports"])
    ]
    caption = f"Marked rows are on their target's first front below. {shared}"
    return _table(["", *columns], [rows], style="long") + _tag("p", caption, "quiet")
