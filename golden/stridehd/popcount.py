"""A class's score is the number of its votes."""

import numpy as np
from numpy.typing import NDArray


def popcount(
    votes: NDArray[np.bool_], votes_for: NDArray[np.integer], classes: int
) -> NDArray[np.int64]:
    """[N, L, P, V] to [N, classes]."""
    scores = np.empty((len(votes), classes), np.int64)
    for label in range(classes):
        pattern, column = np.nonzero(votes_for == label)
        scores[:, label] = votes[:, pattern, :, column].sum(axis=0, dtype=np.int32).sum(axis=1)
    return scores
