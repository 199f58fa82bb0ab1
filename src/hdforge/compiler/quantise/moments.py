"""Estimates how a layer's inputs vary together, which says what each weight's error costs."""

import math

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.graph import Array
from hdforge.compiler.quantise.stages import Reals
from hdforge.compiler.reference import Codes

_MOST_POSITIONS = 1 << 15
_MOST_BYTES = 1 << 28
# Wider filters are cut into runs of inputs, taken as independent of each other.
WIDEST_RUN = 4608
_ROWS_AT_ONCE = 8192
ROUNDING_VARIANCE = 1 / 12
# Keeps a covariance positive definite, whatever float32 did to it.
_LEAST_DAMPING = 0.001


def pick_positions(shape: tuple[int, ...], inputs: int) -> tuple[NDArray[np.intp], ...]:
    """Indices into [samples, height, width]: all, or a random choice of them."""
    total = math.prod(shape)
    count = min(total, _MOST_POSITIONS, max(_MOST_BYTES // inputs, 1))
    chosen = np.random.default_rng(0).choice(total, count, replace=False)
    return np.unravel_index(np.sort(chosen), shape)


def covariances(inputs: Codes, wanted: Array) -> tuple[Array, Array]:
    """Of `inputs` [rows, K] with themselves, and with `wanted` [rows, outputs]."""
    mean, wanted_mean = inputs.mean(0).astype(np.float32), wanted.mean(0, float).astype(np.float32)
    own = np.zeros((len(mean), len(mean)), np.float32)
    cross = np.zeros((len(mean), len(wanted_mean)), np.float32)
    for start in range(0, len(inputs), _ROWS_AT_ONCE):
        rows = inputs[start : start + _ROWS_AT_ONCE] - mean
        own += rows.T @ rows
        cross += rows.T @ (wanted[start : start + _ROWS_AT_ONCE] - wanted_mean)
    own /= len(inputs)
    cross /= len(inputs)
    return own, cross


def spread_of(codes: Codes, gains: Reals) -> Array | None:
    """The channels' covariance over all positions, after `gains`."""
    if codes.shape[3] > WIDEST_RUN:
        return None
    rows = codes[pick_positions(codes.shape[:3], codes.shape[3])]
    own, _ = covariances(rows, np.empty((len(rows), 0), np.float32))
    return (own * gains * gains[:, None]).astype(np.float32)


def doubt_in(inputs: int, rows: int) -> float:
    """From 0 to 1: how little `rows` examples say about the covariance of so many `inputs`."""
    return inputs / (inputs + 0.7 * rows)


def steadied(own: Array, doubt: float, filters: Array, spread: Array | None) -> Array:
    """`own` plus what new data may add to it.

    That is `spread`, the patterns that `filters` [inputs, filters] look for, and noise.
    """
    steady = own.copy()
    size = max(float(own.trace()), len(own) * ROUNDING_VARIANCE)
    for guess, share in ((spread, 2 * doubt), (filters @ filters.T, doubt / 2)):
        if guess is not None and guess.shape == own.shape and guess.trace() > 1e-20:
            steady += guess / guess.trace() * np.float32(share * size)
    variances = steady.diagonal()
    noise = (_LEAST_DAMPING + doubt / 2) * (variances + variances.mean()) / 2
    steady[np.diag_indices_from(own)] += noise + ROUNDING_VARIANCE
    return steady
