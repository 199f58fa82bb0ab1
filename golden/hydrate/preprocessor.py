"""Pixels to the backbone's input bytes."""

import numpy as np
from numpy.typing import NDArray


def preprocess(pixels: NDArray[np.uint8], table: NDArray[np.uint8]) -> NDArray[np.uint8]:
    """[..., channels] through a table [channels, 256]."""
    return table[np.arange(len(table)), pixels]
