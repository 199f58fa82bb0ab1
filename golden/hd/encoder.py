"""Features to a hypervector: the majority, over the features, of position XOR level."""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.hd.item_memory import item_vectors
from hdforge.spec.hd import FEATURE_BITS, HdModel


class Encoder:
    def __init__(self, model: HdModel) -> None:
        self._positions, self._levels = item_vectors(model)
        self._shift = FEATURE_BITS - model.spec.level_bits

    def __call__(self, frames: NDArray[np.uint8]) -> NDArray[np.bool_]:
        """[N, K] to [N, D]; a tie gives 0."""
        ones = [(self._positions ^ self._levels[f >> self._shift]).sum(axis=0) for f in frames]
        return 2 * np.array(ones) > len(self._positions)
