"""Rounds filters to the grid so that the errors of their weights cancel on real inputs.

Arrays here are [inputs, filters], so that the innermost loops run along memory.
"""

import numpy as np
from numba import njit

from hdforge.compiler.graph import Array
from hdforge.compiler.quantise.grid import neighbours

_BLOCK = 64
_MOST_TRIALS = 16
_SWEEPS = (12, 200)
_HARD = 1e12
# What a sweep costs besides its matrix product, in multiplications: each weight, and each block.
_WEIGHT_COST, _BLOCK_COST = 200, 500_000


@njit(cache=True, fastmath=True, error_model="numpy")
def _settle(
    values: Array, errors: Array, pull: Array, coupling: Array, hardness: Array, top: np.float32
) -> None:
    """Move each weight in turn to its best value, and from there towards the nearest grid point."""
    zero, half, one = np.float32(0), np.float32(0.5), np.float32(1)
    change = np.empty(values.shape[1], np.float32)
    for k in range(len(values)):
        inverse, hard = one / coupling[k, k], hardness[k]
        for f in range(len(change)):
            best = values[k, f] - pull[k, f] * inverse
            size = min(abs(best), top)
            below, gap = neighbours(size, top)
            place = ((size - below) / gap - half) * (one + gap * gap * hard)
            place = one if place >= zero and hard >= _HARD else place + half
            size = below + gap * min(max(place, zero), one)
            new = size if best > 0 else -size
            change[f] = new - values[k, f]
            values[k, f] = new
            errors[k, f] += change[f]
        for later in range(k + 1, len(values)):
            factor = coupling[later, k]
            for f in range(len(change)):
                pull[later, f] += factor * change[f]


class Rounder:
    """Rounds under one covariance of the inputs. `filters` only say which inputs matter most."""

    def __init__(self, covariance: Array, filters: Array) -> None:
        harm = covariance.diagonal() * np.square(filters).mean(1)
        # The inputs that matter most go first, which leaves the most others to make up for them.
        self._order = np.argsort(-harm, kind="stable")
        self._unorder = np.argsort(self._order)
        self._covariance = covariance[self._order].take(self._order, 1)
        # Lower triangular, with covariance = factor.T @ factor.
        reverse = np.linalg.cholesky(self._covariance[::-1, ::-1])
        self._factor = np.ascontiguousarray(reverse.T[::-1, ::-1])
        self._blocks = [slice(start, start + _BLOCK) for start in range(0, len(harm), _BLOCK)]

    def solve(self, known: Array) -> Array:
        """The x with covariance @ x = known."""
        known = known[self._order]
        for matrix, blocks in ((self._factor.T, self._blocks[::-1]), (self._factor, self._blocks)):
            found = np.zeros_like(known)
            for block in blocks:
                rest = known[block] - matrix[block] @ found
                found[block] = np.linalg.inv(matrix[block, block]) @ rest
            known = found
        return known[self._unorder]

    def round(self, ideal: Array, steps: Array, top: int, effort: float) -> Array:
        """Grid points for `ideal` in one of each filter's `steps` [filters, trials], best first.

        The search spends about `effort` multiplications, so small layers get a wider one.
        """
        ideal = ideal[self._order]
        cost = ideal.size * (len(ideal) + _WEIGHT_COST) + len(self._blocks) * _BLOCK_COST
        steps = steps[:, : int(np.clip(effort / cost / 8, 1, _MOST_TRIALS))]
        trials = ideal[:, :, None] / steps
        greedy = self._greedy(trials.reshape(len(ideal), -1), top).reshape(trials.shape)
        best = self._best(greedy, ideal)
        sweeps = int(np.clip(effort / cost, *_SWEEPS))
        annealed = self._annealed(np.ascontiguousarray(trials[:, *best]), top, sweeps)
        both = np.stack([greedy[:, *best], annealed], 2)
        return both[:, *self._best(both, ideal)][self._unorder]

    def _best(self, trials: Array, ideal: Array) -> tuple[np.ndarray, np.ndarray]:
        """For each filter, the trial [inputs, filters, trials] at the least angle to `ideal`."""
        pulled = (self._covariance @ trials.reshape(len(ideal), -1)).reshape(trials.shape)
        along = np.einsum("kft,kf->ft", pulled, ideal, dtype=float)
        power = np.einsum("kft,kft->ft", pulled, trials, dtype=float)
        return np.arange(len(power)), np.argmax(along / np.sqrt(power.clip(1e-30)), 1)

    def _sweep(self, values: Array, errors: Array, matrix: Array, hard: Array, top: int) -> None:
        for block in self._blocks:
            pull, coupling = matrix[block] @ errors, matrix[block, block].copy()
            _settle(values[block], errors[block], pull, coupling, hard[block], np.float32(top))

    def _finish(self, values: Array, errors: Array, first: Array, top: int) -> Array:
        hard = np.full(len(values), 2 * _HARD, np.float32)
        for matrix in (first, self._covariance):
            self._sweep(values, errors, matrix, hard, top)
        return values

    def _greedy(self, ideal: Array, top: int) -> Array:
        """Round one input at a time, passing its error on to those still to come."""
        return self._finish(ideal.copy(), np.zeros(ideal.shape, np.float32), self._factor, top)

    def _annealed(self, ideal: Array, top: int, sweeps: int) -> Array:
        """Harden the grid slowly: large weights settle first, and the small ones make up for it."""
        values, errors = ideal.copy(), np.zeros(ideal.shape, np.float32)
        variances = self._covariance.diagonal() / self._covariance.diagonal().mean()
        for soft_gap in np.geomspace(1.5 * top, top / 16, sweeps, dtype=np.float32):
            self._sweep(values, errors, self._covariance, variances / soft_gap**2, top)
        return self._finish(values, errors, self._covariance, top)
