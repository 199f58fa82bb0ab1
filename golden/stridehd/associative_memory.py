"""Each address selects one entry of its table."""

import numpy as np
from numpy.typing import NDArray


def lookup(addresses: NDArray[np.uint16], tables: NDArray[np.bool_]) -> NDArray[np.bool_]:
    """[N, L, M, P] to [N, L, M, P, V]."""
    patterns, rows, depth, columns = tables.shape
    first_entry = np.arange(patterns * rows).reshape(patterns, rows, 1) * depth
    return tables.reshape(-1, columns).take(first_entry + addresses, axis=0)
