"""Each class's distance, summed over the last F frames of a clip."""

import numpy as np
from numpy.typing import NDArray


def window_sums(distances: NDArray[np.int64], window: int) -> NDArray[np.int64]:
    """[..., frames, classes] to the same; the first F - 1 windows are not full."""
    totals = distances.cumsum(axis=-2)
    totals[..., window:, :] -= totals[..., :-window, :].copy()
    return totals


def clip_totals(sums: NDArray[np.int64], window: int) -> NDArray[np.int64]:
    """[..., frames, classes] to [..., classes]: over the full windows, or else the last one."""
    return sums[..., min(window, sums.shape[-2]) - 1 :, :].sum(axis=-2)
