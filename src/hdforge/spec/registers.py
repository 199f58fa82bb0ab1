"""What every AXI4-Lite port has in common."""

import hashlib
from enum import IntEnum

import numpy as np
from numpy.typing import ArrayLike

WORD_BITS = 32
WORD_BYTES = 4


class Identity(IntEnum):
    """The first two registers of every core, by which a driver refuses the wrong one."""

    KIND = 0x00
    SHAPE = 0x04


def kind_id(tag: str) -> int:
    """Four ASCII letters, the first in the top byte."""
    return int.from_bytes(tag.encode("ascii"), "big")


def shape_id(*parts: ArrayLike) -> int:
    """A 32-bit digest of the integers that a core has built in."""
    digest = hashlib.sha256()
    for part in parts:
        array = np.asarray(part).astype("<i8")
        digest.update(repr(array.shape).encode() + array.tobytes())
    return int.from_bytes(digest.digest()[:WORD_BYTES], "big")
