"""StrideHD's Figure 8."""

from itertools import pairwise
from pathlib import Path

from matplotlib.axes import Axes

import hdforge
from benchmarks.common import images
from benchmarks.common.figures import accuracy_axis, mark_quoted
from hdforge.shipped import shipped_models
from hdforge.synth.plots import INK, scale_axis
from results.families import NAMES, PAPER_ACCURACY, STYLES, by_size
from results.lab import Lab, Numbers, experiment
from results.page import compose, figure, kibibytes, outcome, prose, table
from results.stridehd_runs import ITERATIVE, SINGLE_PASS

# The larger model, the smaller, and the paper's ratio.
_RATIOS = [
    ("record", SINGLE_PASS, 27.6),
    ("projection", SINGLE_PASS, 8.2),
    (SINGLE_PASS, ITERATIVE, 8.7),
]
_PANELS = {"bits": "(a) With item memories, KiB", "class_bits": "(b) Classes' memory alone, KiB"}
_LOWEST_SHOWN = 0.8


def bits_for(accuracy: float, runs: list[Numbers], key: str = "bits") -> float | None:
    """Where the curve first rises through `accuracy`, on a logarithmic scale of memory."""
    for small, large in pairwise(runs):
        if small["accuracy"] < accuracy <= large["accuracy"]:
            share = (accuracy - small["accuracy"]) / (large["accuracy"] - small["accuracy"])
            low, high = (run.get(key, run["bits"]) for run in (small, large))
            return low * (high / low) ** share
    return None


@experiment
def shipped(lab: Lab, *, data: images.ImageSet, model: Path) -> Numbers:
    loaded = hdforge.load_model(model)
    return {"accuracy": data.accuracy(loaded), "bits": loaded.table_bits}


def section(lab: Lab) -> str:
    runs = {family: by_size(lab, family) for family in NAMES}
    needed = {family: bits_for(PAPER_ACCURACY, each) for family, each in runs.items()}
    extras = [
        shipped(lab, data=images.read("mnist"), model=path)
        for name, path in shipped_models().items()
        if name.startswith("mnist-")
    ]

    def draw(*panels: Axes) -> None:
        for axes, (key, title) in zip(panels, _PANELS.items(), strict=True):
            curves = [(each, "o-", STYLES[family]) for family, each in runs.items()]
            if extras:
                curves.append((extras, "*", {"color": INK, "label": "Shipped, by gradient"}))
            sizes = []
            for each, marks, style in curves:
                sizes += (own := [run.get(key, run["bits"]) / 8192 for run in each])
                axes.plot(own, [run["accuracy"] for run in each], marks, markersize=5, **style)
            mark_quoted(axes.axhline, PAPER_ACCURACY, f"{PAPER_ACCURACY:.1%}, the paper's level")
            scale_axis(axes.xaxis, sizes)
            accuracy_axis(axes)
            axes.set(xlabel=title, ylim=(_LOWEST_SHOWN, 1))

    def size_row(family: str) -> list[str]:
        both = (bits_for(PAPER_ACCURACY, runs[family], key) for key in _PANELS)
        return [NAMES[family], *(kibibytes(b) if b else "outside the sizes tried" for b in both)]

    def ratio_row(larger: str, smaller: str, paper: float) -> list[str]:
        ratio = needed[larger] and needed[smaller] and needed[larger] / needed[smaller]
        cells = [f"{ratio:.1f}x", outcome(ratio >= paper)] if ratio else ["unknown", ""]
        return [f"{NAMES[larger]} over {NAMES[smaller]}", f"{paper}x", *cells]

    sizes = lab.sizes.baseline_dimensions
    own, record = (bits_for(PAPER_ACCURACY, runs[f], "class_bits") for f in (SINGLE_PASS, "record"))
    ahead = "cannot be compared"
    if own and record:
        ahead = "**does not**" if own > record else "does too"
    return compose(
        "StrideHD: accuracy against memory (Fig. 8)",
        prose(f"""
            All of MNIST, with one seed. StrideHD's points are its two presets at other address bits
            and patterns. Its memory is its tables; the taps are wires. The baselines have
            {sizes[0]:,} to {sizes[-1]:,} dimensions and one-bit class vectors. They are retrained
            for {lab.sizes.epochs} epochs, with a margin as `{ITERATIVE}` has, and their settings
            were chosen on MNIST's validation images. The stars are the shipped MNIST models, from
            [gradient training](stridehd-training.md), which is not the paper's method."""),
        figure(lab, "memory", "Accuracy against memory", draw, columns=2),
        table(
            [f"Memory for {PAPER_ACCURACY:.1%}, interpolated", "In all", "Classes alone"],
            map(size_row, NAMES),
        ),
        table(["Ratio", "Paper", "hdforge", "Reached"], [ratio_row(*each) for each in _RATIOS]),
        prose(f"""
            The ratios rest on the item memories, which need not be stored at all:
            [the HD core](hd-core.md) generates them by default. Without them, the paper's single
            pass still beats the record-based encoder; ours {ahead}.

            The paper's total for a baseline, 7.7 MB at 10,000 dimensions, is about eight times what
            its bits take, so only ratios are compared. Those imply that random projection needs
            under a third of the record-based encoder's memory. Where ours needs more, that ratio
            flatters StrideHD."""),
    )
