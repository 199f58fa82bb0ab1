"""Features to a hypervector: the majority, over the features, of position XOR level.

    vector[d] = 2 * sum(positions[k, d] ^ levels[level of feature k, d] for k in range(K)) > K

With bits as +1 and -1, XOR is a product. Dimensions whose level bits are the same then share
one matrix product, and similar neighbouring levels leave few such groups.
"""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.hd.item_memory import item_vectors
from hdforge.spec.hd import FEATURE_BITS, HdModel

_BATCH = 256


def _signs(bits: NDArray[np.bool_]) -> NDArray[np.float32]:
    """Sums of these are exact: float32 holds every whole number up to 2**24."""
    return np.where(bits, np.float32(-1), np.float32(1))


class Encoder:
    def __init__(self, model: HdModel) -> None:
        positions, levels = item_vectors(model)
        # Inverting a dimension in both changes no XOR, and halves the number of groups.
        positions, levels = positions ^ levels[0], levels ^ levels[0]
        columns, group, sizes = np.unique(levels.T, axis=0, return_inverse=True, return_counts=True)
        order = np.argsort(group, kind="stable")
        grouped = np.split(_signs(positions.T[order]), sizes.cumsum()[:-1])
        self._groups = list(zip(_signs(columns), grouped, strict=True))
        self._places = np.argsort(order)
        self._shift = FEATURE_BITS - model.spec.level_bits

    def __call__(self, frames: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """[N, K] to [N, D]; a tie gives 0."""
        vectors = np.empty((len(frames), len(self._places)), bool)
        for start in range(0, len(frames), _BATCH):
            level = (frames[start : start + _BATCH].T >> self._shift).astype(np.intp, order="C")
            majority = [positions @ column.take(level) < 0 for column, positions in self._groups]
            vectors[start : start + _BATCH] = np.concatenate(majority)[self._places].T
        return vectors
