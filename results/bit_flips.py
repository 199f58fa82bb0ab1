"""HyDRATE's Figure 14."""

import numpy as np
from matplotlib.axes import Axes

from benchmarks.common.figures import accuracy_axis, mark_quoted
from benchmarks.video import encode, right
from hdforge.golden.hd.search import pack
from results.lab import Lab, Numbers, experiment
from results.page import compose, figure, prose, table
from results.videos import PRESETS, STYLES, Video, open_video

PERCENTS = (0, 10, 20, 30, 40, 45, 48, 50)
_PAPER_PERCENT = 30


@experiment
def flipped(lab: Lab, *, video: Video, percents: tuple[int, ...], draws: int) -> Numbers:
    model, labels, rng = video.model, video.test.labels, np.random.default_rng(0)
    vectors, scores = encode(model, video.test), []
    for _ in range(draws):
        luck = rng.integers(0, 100, (*vectors.shape[:2], model.spec.hd.dimensions), np.uint8)
        scores.append([right(model.classifier, vectors ^ pack(luck < p), labels) for p in percents])
    return {"accuracy": np.mean(scores, axis=(0, 2)).tolist()}


def section(lab: Lab) -> str:
    settings = {"percents": PERCENTS, "draws": lab.sizes.draws}
    curves = {p: flipped(lab, video=open_video(lab, p), **settings)["accuracy"] for p in PRESETS}

    def draw(axes: Axes) -> None:
        for preset, curve in curves.items():
            axes.plot(PERCENTS, curve, "o-", **STYLES[preset])
        mark_quoted(axes.axvline, _PAPER_PERCENT, "The paper's limit")
        accuracy_axis(axes)
        axes.set_xlabel("Bits flipped, %")

    loss = max(curve[0] - curve[PERCENTS.index(_PAPER_PERCENT)] for curve in curves.values())
    return compose(
        "HyDRATE: bit flips (Fig. 14)",
        prose(f"""
            Bits of each encoded frame are flipped at random, on all test clips, in
            {lab.sizes.draws} draws. The exemplars are left whole."""),
        figure(lab, "bit_flips", "Accuracy against flipped bits", draw),
        table(
            ["Flipped", *(f"{percent}%" for percent in PERCENTS)],
            [[f"`{preset}`", *(f"{x:.1%}" for x in curve)] for preset, curve in curves.items()],
        ),
        prose(f"""
            The paper's design tolerates {_PAPER_PERCENT}%. That costs ours at most
            {max(100 * loss, 0):.1f} points."""),
    )
