"""StrideHD: one file for each block of the paper's Figure 6."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.stridehd import and_array, argmax, associative_memory, encoder, popcount
from hdforge.spec.stridehd import StrideModel

# Bits in the widest stage of one batch: enough to amortise NumPy's overhead, and no more.
_BATCH_BITS = 1 << 22


@dataclass(frozen=True)
class Stages:
    """Every stage's output for N images."""

    thermometer: NDArray[np.bool_]  # [N, planes, H, W]
    pooled: NDArray[np.bool_]  # [N, planes, pooled H, pooled W]
    addresses: NDArray[np.uint16]  # [N, L, M, P]
    entries: NDArray[np.bool_]  # [N, L, M, P, V]
    votes: NDArray[np.bool_]  # [N, L, P, V]
    scores: NDArray[np.int64]  # [N, classes]
    predictions: NDArray[np.int64]  # [N]


def stages(model: StrideModel, images: NDArray[np.integer]) -> Stages:
    """Run `images`, integer pixels of shape [N, H, W, channels], through the whole datapath."""
    thermometer = encoder.thermometer(images, model.thresholds)
    pooled = encoder.or_pool(thermometer, model.spec.pool)
    addresses = encoder.addresses(pooled, model.taps, model.placements)
    entries = associative_memory.lookup(addresses, model.tables)
    votes = and_array.and_array(entries)
    totals = popcount.popcount(votes, model.votes_for, len(model.spec.classes))
    return Stages(thermometer, pooled, addresses, entries, votes, totals, argmax.argmax(totals))


def scores(model: StrideModel, images: NDArray[np.integer]) -> NDArray[np.int64]:
    """[N, classes], in memory that does not grow with N."""
    entry_bits = model.patterns * model.rows * len(model.placements) * model.columns
    plane_bits = math.prod(model.spec.image.shape) * model.levels
    batch = max(1, _BATCH_BITS // max(entry_bits, plane_bits))
    return np.concatenate(
        [stages(model, images[at : at + batch]).scores for at in range(0, len(images), batch)]
    )


def predict(model: StrideModel, images: NDArray[np.integer]) -> NDArray[np.int64]:
    return argmax.argmax(scores(model, images))
