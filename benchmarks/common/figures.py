"""Plots of the docs: panels with one legend, and their axes."""

from collections.abc import Callable, Sequence
from pathlib import Path

from matplotlib.axes import Axes
from matplotlib.ticker import NullLocator

from hdforge.files import write_text
from hdforge.synth.plots import GREY, new_axes, to_svg


def write_figure(path: Path, draw: Callable[..., None], *, rows: int = 1, columns: int = 1) -> None:
    """`draw` takes the axes of each panel. All share one legend."""
    with new_axes(
        width=6.4 if columns == 1 else 9, height=3.3 if rows == 1 else 2.7 * rows
    ) as axes:
        canvas = axes.figure
        axes.remove()
        panels = list(canvas.subplots(rows, columns, squeeze=False).flat)
        draw(*panels)
        entries = {
            label: handle
            for panel in panels
            for handle, label in zip(*panel.get_legend_handles_labels(), strict=True)
        }
        canvas.legend(entries.values(), entries, loc="outside lower center", ncols=columns + 2)
        write_text(path, to_svg(panels[0]))


def accuracy_axis(axes: Axes, label: str = "Test accuracy") -> None:
    axes.set_ylabel(label)
    axes.yaxis.set_major_formatter(lambda share, _: f"{100 * share:.4g}%")
    axes.locator_params(axis="y", nbins=6, steps=[1, 2, 5, 10])


def ticks_at(axes: Axes, values: Sequence[float], *, doubling: bool = False) -> None:
    if doubling:
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    axes.set_xticks(values, [f"{value:,g}" for value in values])


def mark_quoted(line: Callable[..., object], value: float, label: str) -> None:
    """`line` is `axhline` or `axvline`."""
    line(value, color=GREY, linestyle="--", linewidth=1, label=label)
