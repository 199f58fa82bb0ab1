"""What both ways of training share: their result, and their limit."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from hdforge.data.dataset import Labelled
from hdforge.golden import stridehd as golden
from hdforge.spec.params import require
from hdforge.spec.stridehd import StrideModel
from hdforge.spec.stridehd_training import MAX_TRAINING_BYTES


@dataclass(frozen=True)
class Trained:
    model: StrideModel
    # None when no image was held out.
    validation_accuracy: float | None
    # By name, for the classes of which an image was held out.
    validation_recall: dict[str, float]


def validated(model: StrideModel, data: Labelled, held_out: NDArray[np.int64]) -> Trained:
    if not len(held_out):
        return Trained(model, None, {})
    labels = data.y[held_out]
    right = golden.predict(model, data.x[held_out]) == labels
    recall = {data.classes[c]: float(right[labels == c].mean()) for c in np.unique(labels)}
    return Trained(model, float(right.mean()), recall)


def require_memory(needed: int, remedy: str) -> None:
    require(
        needed <= MAX_TRAINING_BYTES,
        f"training would take {needed / 2**30:,.1f} GiB of memory; the limit is "
        f"{MAX_TRAINING_BYTES >> 30} GiB, so {remedy}",
    )
