"""HyDRATE's Figures 4 and 7: a class that the networks never saw, learned from a few clips."""

import numpy as np
from matplotlib.axes import Axes

from benchmarks.common.figures import accuracy_axis, ticks_at
from benchmarks.video import learn_left_out
from results.lab import Lab, Numbers, experiment
from results.page import compose, figure, prose, table
from results.videos import PRESETS, STYLES, Video, open_video

SHOTS = (1, 2, 3, 5, 10, 15)
_PAPER_DROP = 0.4
_TABULATED = (1, 5, 15)


@experiment
def left_out(lab: Lab, *, video: Video, label: int, shots: tuple[int, ...], draws: int) -> Numbers:
    """For each number of shots: the new class's recall, and the points that the others lose."""
    recall, loss, drop = learn_left_out(
        video.model, video.settings, video.training, video.test, label, shots=shots, draws=draws
    )
    return {"recall": recall.tolist(), "loss": (100 * loss).tolist(), "drop": (100 * drop).tolist()}


def _measured(lab: Lab, preset: str) -> dict[str, np.ndarray]:
    """Each key's values, by class and by shots."""
    video = open_video(lab, preset)
    labels = np.linspace(0, len(video.model.spec.hd.classes) - 1, lab.sizes.classes_left_out)
    runs = [
        left_out(lab, video=video, label=round(label), shots=SHOTS, draws=lab.sizes.draws)
        for label in labels
    ]
    return {key: np.array([run[key] for run in runs]) for key in runs[0]}


def section(lab: Lab) -> str:
    found = {preset: _measured(lab, preset) for preset in PRESETS}

    def draw(new: Axes, others: Axes) -> None:
        for preset, each in found.items():
            for axes, key in ((new, "recall"), (others, "loss")):
                axes.plot(SHOTS, each[key].mean(axis=0), "o-", **STYLES[preset])
                span = each[key].min(axis=0), each[key].max(axis=0)
                axes.fill_between(SHOTS, *span, color=STYLES[preset]["color"], alpha=0.12, lw=0)
                axes.set_xlabel("Clips of the new class")
                ticks_at(axes, SHOTS, doubling=True)
        accuracy_axis(new, "Recall of the new class")
        others.set_ylabel("Points that the other classes lose")

    def row(preset: str, shots: int) -> list[str]:
        recall, loss, drop = (
            found[preset][key][:, SHOTS.index(shots)].mean() for key in ("recall", "loss", "drop")
        )
        return [f"`{preset}`", str(shots), f"{recall:.1%}", f"{loss:.1f}", f"{drop:.1f}"]

    return compose(
        "HyDRATE: learning a class from a few clips (Figs. 4 and 7)",
        prose(f"""
            The head and the exemplars are trained without one class, which is then bundled from a
            few of its training clips. Lines are means over {lab.sizes.classes_left_out} evenly
            spaced classes, with {lab.sizes.draws} draws of clips each; bands run from the worst
            class to the best. The class's frames do help to calibrate the backbone, which takes no
            labels."""),
        figure(lab, "shots", "Recall and loss against the number of clips", draw, columns=2),
        table(
            [
                "Model",
                "Clips",
                "New class's recall",
                "Others' loss, points",
                "Overall drop, points",
            ],
            [row(preset, shots) for preset in PRESETS for shots in _TABULATED],
        ),
        prose(f"""
            The paper gives one value: with `two-stream`, a 100th class lowers the overall accuracy
            by {_PAPER_DROP} points. Here the new class is a far larger share of the test clips, so
            the drop cannot be compared."""),
    )
