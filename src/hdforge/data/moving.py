"""Clips made from still images, for checks that need no video files."""

import numpy as np
from numpy.typing import NDArray


def moving_clip(image: NDArray[np.uint8], *, frames: int, seed: int) -> NDArray[np.uint8]:
    """A grey image [height, width] that wanders a little, as [frames, height, width, 1]."""
    reach = max(min(image.shape) // 24, 1)
    steps = np.random.default_rng(seed).integers(-1, 2, (frames, 2))
    corners = steps.cumsum(axis=0).clip(-reach, reach) + reach
    padded, (height, width) = np.pad(image, reach), image.shape
    return np.array([padded[y : y + height, x : x + width, None] for y, x in corners])
