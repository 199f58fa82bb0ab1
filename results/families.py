"""The five classifiers of the StrideHD paper's comparisons, at several sizes on MNIST."""

from benchmarks.common import images
from hdforge.synth.plots import COLOURS
from results import baseline_runs, encoders, stridehd_runs
from results.lab import Lab, Numbers
from results.stridehd_runs import ITERATIVE, SINGLE_PASS

NAMES = stridehd_runs.NAMES | encoders.NAMES
STYLES = {
    family: {"label": name, "color": colour}
    for (family, name), colour in zip(NAMES.items(), COLOURS, strict=False)
}
PAPER_ACCURACY = 0.948
# Address bits and patterns kept.
_SHAPES = {
    SINGLE_PASS: [(7, 48), (8, 64), (9, 64), (9, 128), (11, 256)],
    ITERATIVE: [(4, 32), (5, 40), (5, 80), (6, 100), (8, 192)],
}


def by_size(lab: Lab, family: str) -> list[Numbers]:
    """From the smallest model to the largest."""
    data = images.read("mnist")
    if family in _SHAPES:
        return [
            stridehd_runs.run(lab, data, family, address_bits=bits, patterns_kept=patterns)
            for bits, patterns in _SHAPES[family]
        ]
    return [baseline_runs.run(lab, data, family, size) for size in lab.sizes.baseline_dimensions]


def largest_baseline(lab: Lab, data_set: str, encoder: str) -> Numbers:
    return baseline_runs.run(lab, images.read(data_set), encoder, lab.sizes.baseline_dimensions[-1])
