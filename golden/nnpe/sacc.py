"""The shift-accumulate arrays: a stream's weights, and their sums."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.network import WEIGHT_VALUES
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_numbers import MAX_CODE, PRODUCT_BITS


@dataclass(frozen=True)
class Rows:
    """sums = activations @ `weights`.T + `inversions`, one for each row of each tile.

    A lane gives its byte shifted left, and for a negative weight all those bits inverted.
    """

    # Floats hold these whole numbers and all their sums exactly, and have fast matrix products.
    weights: NDArray[np.floating]
    inversions: NDArray[np.int64]


def unpack_weights(words: NDArray[np.uint8], bits: int, engine: Engine) -> Rows:
    """From [tiles, words, bytes]."""
    tiles, count, _ = words.shape
    lanes = engine.rows * engine.vector
    planes = np.unpackbits(words, axis=2, count=bits * lanes, bitorder="little")
    planes = planes.reshape(tiles, count, bits, engine.rows, engine.vector).transpose(2, 0, 3, 1, 4)
    codes = planes[0].copy()
    for bit in range(1, bits):
        codes += planes[bit] * np.uint8(1 << bit)
    codes = codes.reshape(tiles * engine.rows, -1)
    weights = WEIGHT_VALUES[codes]
    one_sign = (np.abs(weights).sum(axis=1) + np.abs(weights.sum(axis=1))).max() // 2
    exact = np.float32 if MAX_CODE * one_sign < 1 << 24 else np.float64
    negatives = np.count_nonzero(codes & 1, axis=1)
    return Rows(weights.astype(exact), negatives * ((1 << PRODUCT_BITS) - 1))
