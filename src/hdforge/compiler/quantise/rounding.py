"""Rounds filters to the grid so that the errors of their weights cancel on real inputs."""

import numpy as np
from numba import njit

from hdforge.compiler.graph import Array
from hdforge.compiler.quantise.grid import neighbours

_BLOCK = 64


@njit(cache=True, fastmath=True)
def _settle(values: Array, errors: Array, pull: Array, coupling: Array, top: np.float32) -> None:
    change = np.empty(values.shape[1], np.float32)
    for k in range(len(values)):
        inverse = np.float32(1) / coupling[k, k]
        for f in range(len(change)):
            best = values[k, f] - pull[k, f] * inverse
            size = min(abs(best), top)
            below, gap = neighbours(size, top)
            size = below + gap if size - below > np.float32(0.5) * gap else below
            new = size if best > 0 else -size
            change[f] = new - values[k, f]
            values[k, f] = new
            errors[k, f] += change[f]
        for later in range(k + 1, len(values)):
            factor = coupling[later, k]
            for f in range(len(change)):
                pull[later, f] += factor * change[f]


def _sweep(values, errors, matrix, top):
    for start in range(0, len(values), _BLOCK):
        block = slice(start, start + _BLOCK)
        _settle(
            values[block], errors[block], matrix[block] @ errors, matrix[block, block].copy(), top
        )


def round_filters(ideal: Array, covariance: Array, top: int) -> Array:
    """`ideal` is [inputs, filters], in steps."""
    order = np.argsort(-covariance.diagonal() * np.square(ideal).mean(1), kind="stable")
    covariance = covariance[np.ix_(order, order)]
    factor = np.ascontiguousarray(np.linalg.cholesky(covariance[::-1, ::-1]).T[::-1, ::-1])
    values, errors = ideal[order], np.zeros(ideal.shape, np.float32)
    for matrix in (factor, covariance, covariance):
        _sweep(values, errors, matrix, np.float32(top))
    return values[np.argsort(order)]
