"""Iterative retraining (the paper's IV-F), for any placements and vote lists."""

from dataclasses import dataclass

import numpy as np
from numba import njit
from numpy.typing import NDArray

from hdforge.progress import track
from hdforge.spec.stridehd import StrideModel
from hdforge.spec.stridehd_training import StrideTraining
from hdforge.train.sampling import balanced_epoch, class_weights

# Fewer validation images than this would pick an epoch by luck, so the last one is kept.
_FEWEST_TO_PICK_AN_EPOCH = 200


@dataclass(frozen=True)
class Addressed:
    addresses: NDArray[np.uint16]  # [N, L, M, P]
    labels: NDArray[np.int64]  # [N]


def retrain(
    model: StrideModel,
    counters: NDArray[np.int16],
    training: Addressed,
    validation: Addressed,
    settings: StrideTraining,
    rng: np.random.Generator,
) -> NDArray[np.bool_]:
    """Update `counters` [L, M, 2^B, V] in place, and return the tables of the best epoch."""
    votes_for = model.votes_for.astype(np.uint8)
    classes = len(model.spec.classes)
    margin = int(np.ceil(settings.margin * model.max_score))
    weights = class_weights(validation.labels)[validation.labels]

    def quality() -> float:
        if len(weights) < _FEWEST_TO_PICK_AN_EPOCH:
            return 0
        predictions = _predict(counters, votes_for, classes, validation.addresses)
        return weights[predictions == validation.labels].sum()

    tables, best = counters > 0, quality() if settings.epochs else 0
    for _ in track(range(settings.epochs), "Retraining"):
        order = balanced_epoch(training.labels, rng)
        samples = training.addresses, training.labels, order
        updates = _epoch(counters, votes_for, classes, *samples, margin, settings.counter_limit)
        if (now := quality()) >= best:
            tables, best = counters > 0, now
        if not updates:
            break
    return tables


@njit(cache=True)
def _scores(
    counters: NDArray[np.int16],
    votes_for: NDArray[np.uint8],
    classes: int,
    addresses: NDArray[np.uint16],
) -> NDArray[np.int32]:
    scores = np.zeros(classes, np.int32)
    patterns, rows, places = addresses.shape
    for pattern in range(patterns):
        for place in range(places):
            first = addresses[pattern, 0, place]
            for column in range(counters.shape[3]):
                least = counters[pattern, 0, first, column]
                for row in range(1, rows):
                    address = addresses[pattern, row, place]
                    least = min(least, counters[pattern, row, address, column])
                scores[votes_for[pattern, column]] += least > 0
    return scores


@njit(cache=True)
def _predict(
    counters: NDArray[np.int16],
    votes_for: NDArray[np.uint8],
    classes: int,
    addresses: NDArray[np.uint16],
) -> NDArray[np.int64]:
    predictions = np.empty(len(addresses), np.int64)
    for sample in range(len(addresses)):
        predictions[sample] = _scores(counters, votes_for, classes, addresses[sample]).argmax()
    return predictions


@njit(cache=True)
def _epoch(
    counters: NDArray[np.int16],
    votes_for: NDArray[np.uint8],
    classes: int,
    addresses: NDArray[np.uint16],
    labels: NDArray[np.int64],
    order: NDArray[np.int64],
    margin: int,
    limit: int,
) -> int:
    """Equation 8 for each sample whose class does not win by `margin`; returns how many."""
    updates = 0
    for sample in order:
        label = labels[sample]
        scores = _scores(counters, votes_for, classes, addresses[sample])
        scores[label] -= margin
        rival = scores.argmax()
        if rival == label:
            continue
        updates += 1
        for pattern in range(votes_for.shape[0]):
            for column in range(votes_for.shape[1]):
                voted = votes_for[pattern, column]
                if voted != label and voted != rival:
                    continue
                step = 1 if voted == label else -1
                for row in range(addresses.shape[2]):
                    for place in range(addresses.shape[3]):
                        cell = pattern, row, addresses[sample, pattern, row, place], column
                        counters[cell] = min(limit, max(-limit, counters[cell] + step))
    return updates
