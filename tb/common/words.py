"""Numbers for ports, and random ones that follow cocotb's seed."""

import random

import numpy as np
from numpy.typing import NDArray


def as_number(bits: NDArray[np.bool_]) -> int:
    """The first bit is the least significant."""
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def generator() -> np.random.Generator:
    return np.random.default_rng(random.getrandbits(32))
