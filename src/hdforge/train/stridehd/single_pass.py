"""Single-pass training (the paper's IV-C): count the addresses that each class produces."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdforge.spec.stridehd_training import StrideTraining
from hdforge.train.sampling import rank_in_class

# A class is not divided into parts smaller than this; the subsets share its images instead.
_SMALLEST_PART = 100


@dataclass(frozen=True)
class Subset:
    """The training samples that fill one bank of tables."""

    labels: NDArray[np.int64]  # [N], of the whole training set
    members: NDArray[np.bool_]  # [N]
    # [classes]: this many samples of a class may share an address and still leave its bit at 0.
    rare: NDArray[np.int32]

    def counters(self, addresses: NDArray[np.uint16], address_bits: int) -> NDArray[np.int32]:
        """[M, 2^B, classes] from one pattern's addresses [M, P, N]. A bit is 1 above 0."""
        counters = np.empty((len(addresses), 1 << address_bits, len(self.rare)), np.int32)
        counters[:] = -self.rare * addresses.shape[1]
        _count(counters, addresses, self.labels, np.flatnonzero(self.members))
        return counters


def make_subsets(labels: NDArray[np.int64], classes: int, settings: StrideTraining) -> list[Subset]:
    """Deal each class's samples to the subsets in turn."""
    sizes = np.bincount(labels, minlength=classes)
    parts = np.clip(sizes // _SMALLEST_PART, 1, settings.subsets)
    rare = (sizes // parts * settings.rare_share).astype(np.int32)
    ranks = rank_in_class(labels)
    return [
        Subset(labels, (ranks - bank) % parts[labels] == 0, rare)
        for bank in range(settings.subsets)
    ]


@njit(cache=True)
def _count(
    counters: NDArray[np.int32],
    addresses: NDArray[np.uint16],
    labels: NDArray[np.int64],
    samples: NDArray[np.int64],
) -> None:
    for row in range(addresses.shape[0]):
        for place in range(addresses.shape[1]):
            for sample in samples:
                counters[row, addresses[row, place, sample], labels[sample]] += 1
