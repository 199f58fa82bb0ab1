"""Sums to bytes: bias, scale, residual add, round, clip, table."""

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdforge.spec.network import OutputStage
from hdforge.spec.nnpe_numbers import BIASED_BITS, FRACTION_BITS, SCALED_BITS, SIGMOID

TABLE = np.array(SIGMOID, np.uint8)


@njit(inline="always")
def _saturate(value: int, bits: int) -> int:
    return min(max(value, -(1 << bits - 1)), (1 << bits - 1) - 1)


@njit(cache=True)
def _scale(
    sums: NDArray[np.number],
    residual: NDArray[np.uint8],
    channels: NDArray[np.int64],
    low: int,
    high: int,
) -> NDArray[np.uint8]:
    bias, multiplier, shift, residual_multiplier = (
        channels[0],
        channels[1],
        channels[2],
        channels[3],
    )
    codes = np.empty(sums.shape, np.uint8)
    for row in range(sums.shape[0]):
        for c in range(sums.shape[1]):
            biased = _saturate(int(sums[row, c]) + bias[c], BIASED_BITS)
            scaled = _saturate(biased * multiplier[c] >> shift[c], SCALED_BITS)
            total = scaled + residual[row, c] * residual_multiplier[c]
            rounded = total + (1 << FRACTION_BITS - 1) >> FRACTION_BITS
            codes[row, c] = min(max(rounded, low), high)
    return codes


def requantise(
    sums: NDArray[np.number], stage: OutputStage, residual: NDArray[np.uint8] | None = None
) -> NDArray[np.uint8]:
    """[..., channels] of whole numbers. The shift rounds down; the last step rounds halves up."""
    rows = np.ascontiguousarray(sums).reshape(-1, sums.shape[-1])
    added = np.zeros(rows.shape, np.uint8) if residual is None else np.ascontiguousarray(residual)
    channels = [stage.bias, stage.multiplier, stage.shift, stage.residual_multiplier]
    codes = _scale(
        rows, added.reshape(rows.shape), np.array(channels, np.int64), stage.low, stage.high
    )
    return (TABLE[codes] if stage.table else codes).reshape(sums.shape)
