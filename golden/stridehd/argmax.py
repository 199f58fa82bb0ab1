"""The class with the most votes."""

import numpy as np
from numpy.typing import NDArray


def argmax(scores: NDArray[np.integer]) -> NDArray[np.int64]:
    """[N, classes] to [N]; a tie goes to the lowest index."""
    return scores.argmax(axis=1)
