"""A class's counters: one for each dimension, counting ones up and zeros down."""

import numpy as np
from numpy.typing import NDArray


def bundle(
    counters: NDArray[np.int16], vector: NDArray[np.bool_], limits: tuple[int, int]
) -> NDArray[np.int16]:
    """Add `vector`, saturating. To take a vector away, add its inverse."""
    low, high = limits
    return counters + (vector & (counters < high)) - (~vector & (counters > low))


def exemplar(counters: NDArray[np.int16]) -> NDArray[np.bool_]:
    """The majority; a tie gives 0."""
    return counters > 0
