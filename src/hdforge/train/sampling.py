"""Ways to pick samples that treat every class alike."""

import numpy as np
from numpy.typing import NDArray

# A small class is repeated at most this often in an epoch; more would only learn it by heart.
_MAX_REPEATS = 8


def rank_in_class(labels: NDArray[np.integer]) -> NDArray[np.int64]:
    """For each sample, how many earlier samples have its label."""
    order = np.argsort(labels, kind="stable")
    ranks = np.empty(len(labels), np.int64)
    ranks[order] = np.arange(len(labels)) - np.searchsorted(labels[order], labels[order])
    return ranks


def split(
    labels: NDArray[np.integer], share: float, rng: np.random.Generator
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Shuffled training and validation indices. Each class gives up `share`, rounded down."""
    order = rng.permutation(len(labels))
    quota = (np.bincount(labels) * share).astype(int)
    held_out = rank_in_class(labels[order]) < quota[labels[order]]
    return order[~held_out], order[held_out]


def evenly(labels: NDArray[np.integer], count: int) -> NDArray[np.int64]:
    """Indices of up to `count` samples, taken from each class in turn."""
    return np.sort(np.argsort(rank_in_class(labels), kind="stable")[:count])


def balanced_epoch(labels: NDArray[np.integer], rng: np.random.Generator) -> NDArray[np.int64]:
    """Every sample in random order, with small classes repeated to match the largest."""
    sizes = np.bincount(labels)
    repeats = np.minimum(np.rint(sizes.max() / sizes[labels]), _MAX_REPEATS).astype(int)
    return rng.permutation(np.repeat(np.arange(len(labels)), repeats))


def class_weights(labels: NDArray[np.integer]) -> NDArray[np.float64]:
    """For each class, the weight of one of its samples when all classes count the same."""
    return 1 / np.bincount(labels).clip(1)
