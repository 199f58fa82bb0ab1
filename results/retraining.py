"""StrideHD's Figure 9."""

from matplotlib.axes import Axes

from benchmarks.common import images
from benchmarks.common.figures import accuracy_axis, ticks_at
from results import encoders, stridehd_runs
from results.families import NAMES, STYLES, largest_baseline
from results.lab import Lab
from results.page import compose, figure, prose, table
from results.stridehd_runs import ITERATIVE

_EPOCHS = (0, 1, 2, 3, 5, 10)
_NEAR = 0.01


def _curves(lab: Lab, name: str) -> dict[str, dict[int, float]]:
    """Accuracy by epoch."""
    data, last = images.read(name), lab.sizes.epochs
    like = stridehd_runs.run(lab, data, ITERATIVE)["model"]
    own = {
        epochs: stridehd_runs.run(lab, data, ITERATIVE, like=like, epochs=epochs)["accuracy"]
        for epochs in (*(each for each in _EPOCHS if each < last), last)
    }
    others = {e: dict(enumerate(largest_baseline(lab, name, e)["curve"])) for e in encoders.NAMES}
    return {ITERATIVE: own, **others}


def section(lab: Lab) -> str:
    curves = {title: _curves(lab, name) for name, title in images.TITLES.items()}

    def draw(*panels: Axes) -> None:
        for axes, (title, families) in zip(panels, curves.items(), strict=True):
            for family, curve in families.items():
                axes.plot(list(curve), list(curve.values()), ".-", **STYLES[family])
            accuracy_axis(axes)
            ticks_at(axes, range(0, lab.sizes.epochs + 1, 5))
            axes.set_xlabel(f"{title}: epochs")

    def settled(families: dict[str, dict[int, float]], family: str) -> int:
        curve = families[family]
        return min(e for e in families[ITERATIVE] if curve[e] >= curve[lab.sizes.epochs] - _NEAR)

    epochs = {
        f: [settled(each, f) for each in curves.values()] for f in (ITERATIVE, *encoders.NAMES)
    }
    soonest = sum(own < min(others) for own, *others in zip(*epochs.values(), strict=True))
    return compose(
        "StrideHD: retraining (Fig. 9)",
        prose(f"""
            All training images, one seed, and {lab.sizes.baseline_dimensions[-1]:,} dimensions for
            the baselines. A point is the model that training would keep if it stopped there: the
            best so far on the validation images. That hides the swings which the paper remarks on.
            StrideHD's points fill the tables of `{ITERATIVE}` anew, as `train --like` does."""),
        figure(lab, "retraining", "Accuracy by epoch", draw, rows=2, columns=2),
        table(
            ["Epochs to within a point of the last", *curves],
            [[NAMES[family], *map(str, each)] for family, each in epochs.items()],
        ),
        prose(f"""
            Only the epochs at which StrideHD has a point count. The paper says that StrideHD needs
            far fewer epochs; here it settles before all three baselines on **{soonest} of the
            {len(curves)} sets**."""),
    )
