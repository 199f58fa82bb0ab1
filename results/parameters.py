"""StrideHD's Figure 7."""

from typing import Any, NamedTuple

from matplotlib.axes import Axes

from benchmarks.common import images
from benchmarks.common.figures import accuracy_axis, mark_quoted, ticks_at
from hdforge.spec.stridehd import StrideSpec
from hdforge.train.stridehd.windows import plan_windows
from results import stridehd_runs
from results.lab import Lab, Numbers
from results.page import compose, figure, prose, table
from results.stridehd_runs import SINGLE_PASS, settings_of


class Sweep(NamedTuple):
    title: str
    values: tuple[int, ...]
    paper: int | None
    doubling: bool = False


SWEEPS = {
    "window": Sweep("(a) Side of the window", (3, 4, 5, 7, 10), 5),
    "levels": Sweep("(b) Binary levels", (1, 2, 4, 8), 4, doubling=True),
    "subsets": Sweep("(c) Training subsets", (1, 2, 4, 8), 2, doubling=True),
    "address_bits": Sweep("(d) Address bits: log2 of D", (5, 7, 9, 11, 13), None),
    "rows_dropped": Sweep("(e) Dimension-wise sparsity, %", (0, 50, 75, 90, 95), 95),
    "patterns_dropped": Sweep("(f) Feature-wise sparsity, %", (0, 20, 40, 60, 80), 20),
}
_PRUNED = ("rows_dropped", "patterns_dropped")


def _run(lab: Lab, **changes: Any) -> Numbers:
    data, preset = images.read("mnist").first(lab.sizes.sweep_images), settings_of(SINGLE_PASS)
    keys = {key: sweep.paper for key, sweep in SWEEPS.items() if sweep.paper} | changes
    rows_kept, patterns_kept = (1 - keys.pop(key) / 100 for key in _PRUNED)
    keys |= {"pool": 2, "stride": 3, "rows_kept": round(preset.rows_drawn * rows_kept)}
    spec = StrideSpec(image=data.image, classes=data.training.classes, pool=keys["pool"])
    windows = plan_windows(spec, settings_of(SINGLE_PASS, **keys)).count
    keys["patterns_kept"] = round(windows * keys["levels"] * keys["subsets"] * patterns_kept)
    return stridehd_runs.run(lab, data, SINGLE_PASS, **keys)


def section(lab: Lab) -> str:
    def curve(key: str, **changes: Any) -> list[float]:
        return [_run(lab, **{key: value}, **changes)["accuracy"] for value in SWEEPS[key].values]

    def draw(*panels: Axes) -> None:
        for axes, (key, sweep) in zip(panels, SWEEPS.items(), strict=True):
            axes.plot(sweep.values, curve(key), "o-", label="Supervised pruning")
            if key in _PRUNED:
                axes.plot(sweep.values, curve(key, pruning="random"), "o-", label="Random pruning")
            if sweep.paper:
                mark_quoted(axes.axvline, sweep.paper, "The paper's choice")
            ticks_at(axes, [v for v in sweep.values if v != 90], doubling=sweep.doubling)
            accuracy_axis(axes)
            axes.set_xlabel(sweep.title)

    def row(key: str) -> list[str]:
        accuracy, value = max(zip(curve(key), SWEEPS[key].values, strict=True))
        return [SWEEPS[key].title, str(SWEEPS[key].paper or ""), str(value), f"{accuracy:.1%}"]

    return compose(
        "StrideHD: parameters (Fig. 7)",
        prose(f"""
            A single pass over the first {lab.sizes.sweep_images:,} MNIST training images, with one
            seed. Each panel varies one parameter of `{SINGLE_PASS}`, with the others at the paper's
            choices, where the accuracy is {_run(lab)["accuracy"]:.1%}. The paper's D is not in its
            text; {settings_of(SINGLE_PASS).address_bits} address bits are the preset's. Memory is
            not held equal along a curve. Random pruning picks rows and patterns by chance."""),
        figure(lab, "parameters", "Accuracy against six parameters", draw, rows=2, columns=3),
        table(["Parameter", "The paper's choice", "Best here", "Accuracy there"], map(row, SWEEPS)),
        prose("The paper says that more levels and more subsets raise both accuracy and memory."),
    )
