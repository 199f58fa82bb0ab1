"""StrideHD's Figure 4."""

from pathlib import Path

import numpy as np
from matplotlib.axes import Axes

import hdforge
from benchmarks.common import images
from benchmarks.common.figures import mark_quoted
from hdforge.golden import stridehd as golden
from hdforge.golden.hd.batch import unpack
from hdforge.synth.plots import COLOURS
from results import encoders, stridehd_runs
from results.families import STYLES
from results.lab import Lab, Numbers, experiment
from results.page import compose, figure, prose, table
from results.stridehd_runs import SINGLE_PASS

IMAGES = 1000
_EDGES = np.linspace(0, 1.5, 76)
_STYLES = {
    **{name: STYLES[name] for name in (SINGLE_PASS, *encoders.NAMES)},
    "uncentred": {"label": "Random projection, uncentred", "color": COLOURS[5]},
}


def relative_distances(vectors: np.ndarray) -> np.ndarray:
    """Each pair's Hamming distance, over that of random vectors with as many ones."""
    values = vectors.astype(np.float32)
    ones = values.sum(axis=1, dtype=np.float64)
    both = ones[:, None] + ones
    by_chance = both - 2 * np.outer(ones, ones) / values.shape[1]
    return ((both - 2 * (values @ values.T)) / by_chance)[np.triu_indices(len(values), 1)]


@experiment
def orthogonality(lab: Lab, *, data: images.ImageSet, model: Path, dimensions: int) -> Numbers:
    known = data.training.x
    chosen, stride = np.random.default_rng(0).permutation(known)[:IMAGES], hdforge.load_model(model)
    baselines = {name: make(known, dimensions) for name, make in encoders.ENCODERS.items()}
    baselines["uncentred"] = encoders.projection(known, dimensions, centred=False)
    vectors = {name: unpack(each.encode(chosen), dimensions) for name, each in baselines.items()}
    one_hot = golden.stages(stride, chosen).addresses[..., None] == range(1 << stride.address_bits)
    vectors[SINGLE_PASS] = one_hot.reshape(len(chosen), -1)
    numbers = {}
    for name, each in vectors.items():
        distances = relative_distances(each)
        numbers[name] = {
            "bits": each.shape[1],
            "ones": each.mean(),
            "mean": distances.mean(),
            "deviation": distances.std(),
            "shares": (np.histogram(distances, _EDGES)[0] / len(distances)).tolist(),
        }
    return numbers


def section(lab: Lab) -> str:
    data = images.read("mnist")
    model = stridehd_runs.run(lab, data, SINGLE_PASS)["model"]
    found = orthogonality(lab, data=data, model=model, dimensions=lab.sizes.baseline_dimensions[-1])

    gaps = {name: np.hypot(1 - each["mean"], each["deviation"]) for name, each in found.items()}

    def draw(axes: Axes) -> None:
        for name, style in _STYLES.items():
            axes.stairs(100 * np.array(found[name]["shares"]), _EDGES, linewidth=1.4, **style)
        mark_quoted(axes.axvline, 1, "Orthogonal")
        axes.set(xlabel="Hamming distance, over that of random vectors", ylabel="% of pairs")

    def row(name: str) -> list[str]:
        each = found[name]
        spread = f"{each['mean']:.2f} ± {each['deviation']:.2f}"
        return [
            _STYLES[name]["label"],
            f"{each['bits']:,}",
            f"{each['ones']:.1%}",
            spread,
            f"{gaps[name]:.2f}",
        ]

    nearer = [_STYLES[name]["label"].lower() for name in gaps if gaps[name] < gaps[SINGLE_PASS]]
    verdict = f"it is beaten by **{' and '.join(nearer)}**" if nearer else "it is here too"
    return compose(
        "StrideHD: orthogonality (Fig. 4)",
        prose(f"""
            All pairs of {IMAGES:,} random MNIST training images. StrideHD's vector is the one-hot
            addresses of all its tables. It is sparse, so each distance is divided by that of two
            random vectors with as many ones; the paper does not say how it scales them.

            The baselines are the paper's three. The record-based encoder of BinHD is that of
            [the HD classifier](hd-training.md), with stored items and 4 levels. The other two are
            torchhd's: `Projection` with weights of ±1 (SecureHD) and `Sinusoid` with 32-bit weights
            (DUAL). Those two take each image less the mean image, which the paper's equations do
            not; the last row shows what that changes."""),
        figure(lab, "orthogonality", "Distances between encoded images", draw),
        table(
            ["Encoder", "Bits", "Ones", "Mean ± deviation", "RMS distance from 1"],
            map(row, _STYLES),
        ),
        prose(f"In the paper, StrideHD is the most orthogonal. By the last column, {verdict}."),
    )
