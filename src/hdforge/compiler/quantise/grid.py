"""The grid of signed powers of two: which filters lie on it, and the best step for the others."""

from typing import NamedTuple

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdforge.compiler.graph import Array
from hdforge.compiler.quantise.stages import LEAST_GAIN, Reals
from hdforge.spec.nnpe_numbers import MAX_WEIGHT_BITS, weight_magnitudes

# A few roundings of float32, as folding a batch norm leaves.
_EXACT_TOLERANCE = 1e-5
# Where the grid's top may lie, against the filter's largest weight.
_TOPS = (2 ** np.arange(0.5, -2.6, -1 / 16)).astype(np.float32)


class Exact(NamedTuple):
    values: NDArray[np.int8]
    steps: Reals


def top_of(bits: int) -> int:
    return weight_magnitudes(bits)[-1]


@njit(inline="always")
def power_below(size: np.float32) -> np.float32:
    return np.int32(np.float32(size).view(np.int32) & 0x7F800000).view(np.float32)


@njit(inline="always")
def neighbours(size: np.float32, top: np.float32) -> tuple[np.float32, np.float32]:
    """The grid point at or below `size` (0 to `top`), and the gap to the next."""
    power = power_below(size)
    return (power, power) if size >= 1 else (np.float32(0), np.float32(1))


def exact_filters(weights: Array, bits: int = MAX_WEIGHT_BITS) -> Exact | None:
    """The least whole numbers and a step for each filter, if all lie on a grid of `bits`."""
    values, steps = np.zeros(weights.shape, np.int8), np.ones(len(weights))
    for index, row in enumerate(weights):
        if row.any():
            steps[index] = np.abs(row[row != 0]).min()
            ratios = row / steps[index]
            whole = np.rint(ratios)
            on_grid = np.isin(np.abs(whole), weight_magnitudes(bits)).all()
            if not (on_grid and np.allclose(ratios, whole, rtol=_EXACT_TOLERANCE, atol=0)):
                return None
            values[index] = whole
    return Exact(values, steps)


@njit(cache=True, fastmath=True)
def _rounding_errors(filters: Array, variances: Array, steps: Array, top: np.float32) -> Array:
    errors = np.empty_like(steps)
    for row in range(len(filters)):
        for trial in range(steps.shape[1]):
            inverse, total = np.float32(1) / steps[row, trial], np.float32(0)
            for column in range(filters.shape[1]):
                size = abs(filters[row, column]) * inverse
                below, gap = neighbours(min(size, top), top)
                miss = size - top if size > top else min(size - below, below + gap - size)
                total += miss * miss * variances[column]
            errors[row, trial] = total * steps[row, trial] ** 2
    return errors


def ranked_steps(filters: Array, variances: Array, bits: int) -> tuple[Array, Array]:
    """[filters, trials] of steps, best first for plain rounding; and each filter's least error."""
    top = np.float32(top_of(bits))
    steps = np.maximum(np.abs(filters).max(1)[:, None] / top * _TOPS, np.float32(LEAST_GAIN))
    errors = _rounding_errors(filters, variances, steps, top)
    return np.take_along_axis(steps, errors.argsort(1, kind="stable"), 1), errors.min(1)
