"""Supervised pruning (the paper's IV-E) of rows, dimension-wise, and of patterns, feature-wise.

Each choice is judged by the softmax loss of the whole model, so two rows that tell the same
classes apart are not both kept. The judges are labelled images, each scored as if it had been
left out of the single pass.
"""

from collections.abc import Sequence

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdforge.progress import track
from hdforge.train.sampling import class_weights, evenly
from hdforge.train.stridehd.features import pattern_addresses
from hdforge.train.stridehd.single_pass import Subset

_MAX_JUDGES = 24_000
_MAX_VOTE_BYTES = 1 << 27
# Rows are chosen this many times, with a share of the patterns dropped in between.
_SWEEPS = 3
_PATTERNS_PER_SCALE_FIT = 32
_SCALES = np.geomspace(0.02, 1, 12)
# An image whose class is this likely has no say in a choice, which saves most of the work.
_SETTLED = 0.995
# Each factor lies between 1/e and e, so this many cannot overflow a float.
_FACTORS_PER_PRODUCT = 512


def count_judges(samples: int, tables: int, classes: int) -> int:
    """As many as fit in memory when each holds a vote from `tables` tables."""
    return min(samples, _MAX_JUDGES, max(4 * classes, _MAX_VOTE_BYTES // (tables * classes)))


def prune(
    features: NDArray[np.bool_],
    drawn: NDArray[np.int32],
    subsets: Sequence[Subset],
    *,
    rows: int,
    patterns: int,
) -> tuple[NDArray[np.int64], NDArray[np.int32]]:
    """The indices and taps of the patterns kept from `drawn` [L, M, B, 3]; one subset for each."""
    if (patterns, rows) == drawn.shape[:2]:
        return np.arange(patterns), drawn
    pruner = _Pruner(features, drawn, subsets, rows)
    for target in np.geomspace(len(drawn), patterns, _SWEEPS).round():
        pruner.drop_patterns(int(target))
        if rows < drawn.shape[1]:
            pruner.choose_rows()
    return pruner.kept, drawn[pruner.kept[:, None], pruner.chosen[pruner.kept]]


class _Pruner:
    def __init__(
        self,
        features: NDArray[np.bool_],
        drawn: NDArray[np.int32],
        subsets: Sequence[Subset],
        rows: int,
    ) -> None:
        self.features, self.drawn, self.subsets = features, drawn, subsets
        labels, classes = subsets[0].labels, len(subsets[0].rare)
        self.judges = evenly(labels, count_judges(len(labels), sum(drawn.shape[:2]), classes))
        self.labels = labels[self.judges]
        self.weights = class_weights(self.labels)
        self.kept = np.arange(len(drawn))
        self.chosen = np.tile(np.arange(rows), (len(drawn), 1))
        self.votes = np.empty((len(drawn), len(self.judges), classes), np.bool_)
        self.everyone = np.arange(len(self.judges))
        for pattern in track(range(len(drawn)), "Single pass"):
            tables = self._fill(pattern, self.chosen[pattern])
            self.votes[pattern] = self._entries(pattern, *tables, self.everyone).all(axis=0)
        self.scores = self.votes.sum(axis=0, dtype=np.int32)
        self._fit_scale()

    def choose_rows(self) -> None:
        """Give each pattern in turn the rows that best add to the votes of all the others."""
        for done, pattern in enumerate(track(self.kept.tolist(), "Pruning rows")):
            if done % _PATTERNS_PER_SCALE_FIT == 0:
                self._fit_scale()
            self.scores -= self.votes[pattern]
            counters, addresses = self._fill(pattern, np.arange(self.drawn.shape[1]))
            unsettled, odds = self._unsettled()
            entries = self._entries(pattern, counters, addresses, unsettled)
            judged = odds, self.labels[unsettled], self.weights
            chosen = self.chosen[pattern]
            for slot in range(len(chosen)):
                losses = _loss_change(entries, *judged, self.scale)
                losses[chosen[:slot]] = np.inf
                chosen[slot] = losses.argmin()
                entries &= entries[chosen[slot]].copy()
            entries = self._entries(pattern, counters[chosen], addresses[chosen], self.everyone)
            self.votes[pattern] = entries.all(axis=0)
            self.scores += self.votes[pattern]

    def drop_patterns(self, target: int) -> None:
        """Drop the patterns that are missed least, a few at a time."""
        while len(self.kept) > target:
            unsettled, odds = self._unsettled()
            votes = np.stack([self.votes[pattern].take(unsettled, axis=0) for pattern in self.kept])
            judged = odds, self.labels[unsettled], self.weights
            losses = _loss_change(votes, *judged, -self.scale)
            count = min(len(self.kept) - target, 1 + len(self.kept) // 50)
            worst = np.argsort(losses, kind="stable")[:count]
            self.scores -= self.votes[self.kept[worst]].sum(axis=0, dtype=np.int32)
            self.kept = np.delete(self.kept, worst)

    def _fill(
        self, pattern: int, rows: NDArray[np.int64]
    ) -> tuple[NDArray[np.int32], NDArray[np.uint16]]:
        addresses = pattern_addresses(self.features, self.drawn[pattern, rows])
        return self.subsets[pattern].counters(addresses, self.drawn.shape[2]), addresses

    def _entries(
        self,
        pattern: int,
        counters: NDArray[np.int32],
        addresses: NDArray[np.uint16],
        judges: NDArray[np.int64],
    ) -> NDArray[np.bool_]:
        subset = self.subsets[pattern]
        return _left_out(counters, addresses, self.judges[judges], subset.labels, subset.members)

    def _unsettled(self) -> tuple[NDArray[np.int64], NDArray[np.float32]]:
        odds = _softmax(self.scores, self.scale)
        own = odds[self.everyone, self.labels]
        # On easy data everything is settled; the hardest tenth still widens the margins.
        unsettled = np.flatnonzero(own <= max(_SETTLED, np.quantile(own, 0.1)))
        return unsettled, odds[unsettled]

    def _fit_scale(self) -> None:
        """How much one vote counts in the softmax."""

        def loss(scale: float) -> float:
            own = _softmax(self.scores, scale)[self.everyone, self.labels]
            return -(self.weights[self.labels] * np.log(own + 1e-9)).sum()

        self.scale = float(min(_SCALES, key=loss))


@njit(cache=True)
def _softmax(scores: NDArray[np.int32], scale: float) -> NDArray[np.float32]:
    powers = np.exp(-scale * np.arange(scores.max() + 1))
    odds = np.empty(scores.shape, np.float32)
    for sample in range(len(scores)):
        best, total = 0, 0.0
        for label in range(scores.shape[1]):
            best = max(best, scores[sample, label])
        for label in range(scores.shape[1]):
            total += powers[best - scores[sample, label]]
        for label in range(scores.shape[1]):
            odds[sample, label] = powers[best - scores[sample, label]] / total
    return odds


@njit(cache=True)
def _left_out(
    counters: NDArray[np.int32],
    addresses: NDArray[np.uint16],
    samples: NDArray[np.int64],
    labels: NDArray[np.int64],
    members: NDArray[np.bool_],
) -> NDArray[np.bool_]:
    """[M, samples, classes]: the bits that each sample would read, had it not been counted."""
    entries = np.empty((len(counters), len(samples), counters.shape[2]), np.bool_)
    for row in range(len(counters)):
        for at, sample in enumerate(samples):
            address, own = addresses[row, 0, sample], labels[sample]
            for label in range(counters.shape[2]):
                entries[row, at, label] = counters[row, address, label] > 0
            entries[row, at, own] = counters[row, address, own] > members[sample]
    return entries


@njit(cache=True)
def _loss_change(
    votes: NDArray[np.bool_],
    odds: NDArray[np.float32],
    labels: NDArray[np.int64],
    weights: NDArray[np.float64],
    step: float,
) -> NDArray[np.float64]:
    """For each candidate in `votes` [K, N, classes], the change in loss if its votes add `step`."""
    changes = np.zeros(len(votes))
    growth, shrink = np.expm1(step), np.exp(-step)
    # A sum of logarithms, taken as the logarithm of each class's product.
    products = np.ones(len(weights))
    for candidate in range(len(votes)):
        for start in range(0, len(labels), _FACTORS_PER_PRODUCT):
            products[:] = 1
            for sample in range(start, min(start + _FACTORS_PER_PRODUCT, len(labels))):
                voted, own = np.float32(0), labels[sample]
                for label in range(odds.shape[1]):
                    voted += odds[sample, label] * np.float32(votes[candidate, sample, label])
                gain = shrink if votes[candidate, sample, own] else 1.0
                products[own] *= (1 + growth * voted) * gain
            changes[candidate] += (weights * np.log(products)).sum()
    return changes
