"""HyDRATE's Figure 13."""

import numpy as np
from matplotlib.axes import Axes

from benchmarks.common.figures import accuracy_axis
from benchmarks.video import DATA, Clips, NoisySampling, encode
from hdforge.data.clips import labelled_clips
from hdforge.data.video import Sampling
from hdforge.golden.hd.batch import clip_distances
from hdforge.train.sampling import rank_in_class
from hdforge.train.video.features import Extractor
from hdforge.train.video.windows import spread_windows
from results.lab import Lab, Numbers, experiment
from results.page import compose, figure, prose, table
from results.videos import Video, open_video

PAPER_DECIBELS = 40
DECIBELS = (PAPER_DECIBELS, 30, 20, 10)


def _spread(labels: np.ndarray, count: int) -> np.ndarray:
    """Neighbouring clips are cut from one video, so each class gives clips that lie far apart."""
    part = rank_in_class(labels) * count // np.bincount(labels)[labels]
    return np.unique(labels * count + part, return_index=True)[1]


@experiment
def noisy(lab: Lab, *, video: Video, decibels: int, clips_a_class: int | None) -> Numbers:
    model, spec, data = video.model, video.model.spec, labelled_clips(DATA, "test")
    chosen = _spread(data.y, clips_a_class) if clips_a_class else np.arange(len(data.y))
    labels = data.relabel(spec.hd.classes)[chosen]

    def answers(sampling: Sampling) -> np.ndarray:
        features = Extractor.of(spec, sampling).all(data.x[chosen].tolist())
        clips = Clips(*spread_windows(features, labels, spec.hd.window))
        return clip_distances(model.classifier, encode(model, clips)).argmin(axis=1)

    clean = answers(Sampling.of(spec))
    given = answers(NoisySampling(**vars(Sampling.of(spec)), decibels=decibels))
    return {
        "clips": len(chosen),
        "clean": np.mean(clean == labels),
        "accuracy": np.mean(given == labels),
        "same": np.mean(given == clean),
    }


def section(lab: Lab) -> str:
    video, count = open_video(lab, "lrcn"), lab.sizes.noisy_clips_a_class
    runs = [noisy(lab, video=video, decibels=level, clips_a_class=count) for level in DECIBELS]
    whole = noisy(lab, video=video, decibels=PAPER_DECIBELS, clips_a_class=None)
    levels = ["No noise", *(f"{level} dB" for level in DECIBELS)]
    curves = {
        "Accuracy": [runs[0]["clean"], *(run["accuracy"] for run in runs)],
        "The same answer as without noise": [1, *(run["same"] for run in runs)],
    }

    def draw(axes: Axes) -> None:
        for label, curve in curves.items():
            axes.plot(levels, curve, "o-", label=label)
        accuracy_axis(axes, f"Share of {runs[0]['clips']} clips")
        axes.set(xlabel="Peak signal-to-noise ratio", ylim=(0, 1.05))

    return compose(
        "HyDRATE: image noise (Fig. 13)",
        prose(f"""
            `lrcn`, with Gaussian noise on the resized frames. Each level needs a pass of the
            backbone, so the curve has only **{runs[0]["clips"]} test clips**, {count} of each
            class, and shows no more than a trend. `two-stream` has no curve."""),
        figure(lab, "noise", "Accuracy against image noise", draw),
        table(
            ["", *levels], [[name, *(f"{x:.0%}" for x in each)] for name, each in curves.items()]
        ),
        prose(f"""
            The paper's design tolerates {PAPER_DECIBELS} dB. On all {whole["clips"]} test clips,
            that changes our accuracy by {100 * (whole["accuracy"] - whole["clean"]):+.1f} points,
            and {whole["same"]:.1%} of the answers stay the same. The paper does not say whether its
            ratio is to the peak; if it is to the frame's power, its noise is the weaker."""),
    )
