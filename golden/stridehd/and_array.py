"""A pattern votes in a column when all of its tables do."""

import numpy as np
from numpy.typing import NDArray


def and_array(entries: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[N, L, M, P, V] to [N, L, P, V]."""
    return np.logical_and.reduce(entries, axis=2)
