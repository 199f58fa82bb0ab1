"""Turns real gains and offsets into the output stage's integers."""

import math

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.network import OutputStage, Tensor
from hdforge.spec.nnpe_numbers import (
    BIASED_BITS,
    FRACTION_BITS,
    MAX_CODE,
    MULTIPLIER_BITS,
    SHIFT_BITS,
)

Reals = NDArray[np.float64]

# The residual multiplier that leaves a byte as it is.
UNIT_RATIO = 1 << FRACTION_BITS
_BIASED_LIMIT = 1 << BIASED_BITS - 1
_MULTIPLIER_LIMIT = (1 << MULTIPLIER_BITS - 1) - 1
# With less, the biased sum would saturate before it could cancel the largest residual.
LEAST_GAIN = 2 * (MAX_CODE + 1) / _BIASED_LIMIT


def residual_multipliers(residual: Tensor, target: Tensor) -> Reals:
    return np.rint(UNIT_RATIO * residual.scale / target.scale).clip(max=MAX_CODE)


def output_stage(
    gain: Reals,
    offset: Reals,
    target: Tensor,
    *,
    largest_sum: Reals | float,
    residual: Tensor | None = None,
    clip: tuple[float, float] = (-math.inf, math.inf),
    table: bool = False,
) -> OutputStage:
    """The stage for `gain * sum + offset + residual`, where the first two are in target steps."""
    offset = offset + target.zero
    ratio = np.zeros(len(gain))
    if residual is not None:
        ratio = residual_multipliers(residual, target)
        offset = offset - ratio / UNIT_RATIO * residual.zero
    gain = np.where(largest_sum == 0, 1 / UNIT_RATIO, gain)
    # Where the biased sum saturates whatever the input, the multiplier alone gives the offset.
    constant = np.abs(offset) >= np.abs(gain) * (_BIASED_LIMIT + largest_sum)
    gain = np.where(constant, offset / _BIASED_LIMIT, gain)

    scaled = np.maximum(np.abs(gain) * UNIT_RATIO, 1e-30)
    shift = np.floor(np.log2(_MULTIPLIER_LIMIT / scaled)).clip(0, (1 << SHIFT_BITS) - 1)
    multiplier = np.rint(gain * UNIT_RATIO * 2**shift).clip(-_MULTIPLIER_LIMIT, _MULTIPLIER_LIMIT)
    real_gain = np.where(multiplier == 0, 1, multiplier) / UNIT_RATIO / 2**shift
    low, high = (np.rint(bound / target.scale) + target.zero for bound in clip)
    return OutputStage(
        bias=np.rint(np.where(constant, _BIASED_LIMIT + largest_sum, offset / real_gain)),
        multiplier=multiplier,
        shift=shift,
        residual_multiplier=ratio.astype(np.uint8),
        low=int(low.max().clip(0, MAX_CODE)),
        high=int(high.min().clip(0, MAX_CODE)),
        table=table,
    )
