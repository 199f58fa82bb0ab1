"""One training run of a baseline: BinHD's binary class vectors, behind any of the encoders."""

from collections.abc import Iterator

import numpy as np
from numpy.typing import NDArray

import hdforge
from benchmarks.common.images import ImageSet
from hdforge.golden.hd.batch import batches, unpack
from hdforge.golden.hd.search import distances, pack
from hdforge.spec.params import Params
from hdforge.train.sampling import balanced_epoch, class_weights, split
from results.encoders import ENCODERS
from results.lab import Lab, Numbers, experiment
from results.stridehd_runs import ITERATIVE, settings_of

Vectors, Labels = NDArray[np.uint64], NDArray[np.int64]

_BATCH = 128


class Training(Params):
    encoder: str
    dimensions: int
    epochs: int
    # The lead that the right class needs, in units of the root of `dimensions`.
    margin: float
    # The single pass weighs as much as this many corrections.
    first_weight: float


def run(lab: Lab, data: ImageSet, encoder: str, dimensions: int) -> Numbers:
    """`curve` has the test accuracy of the best epoch so far, starting with the single pass."""
    settings = Training(
        encoder=encoder, dimensions=dimensions, epochs=lab.sizes.epochs, margin=1, first_weight=300
    )
    numbers = baseline(lab, data=data, settings=settings)
    return numbers | {"accuracy": numbers["curve"][-1], "model": lab.cache / numbers["model"]}


@experiment
def baseline(lab: Lab, *, data: ImageSet, settings: Training) -> Numbers:
    rng, labels = np.random.default_rng(0), data.training.y
    # The same images are held out as for StrideHD.
    learn, held_out = split(labels, settings_of(ITERATIVE).validation_share, rng)
    encoder = ENCODERS[settings.encoder](data.training.x, settings.dimensions)
    vectors, test = encoder.encode(data.training.x), encoder.encode(data.test.x)
    weights = class_weights(labels[held_out])[labels[held_out]]

    best, quality, curve = None, -1, []
    for exemplars in _epochs(vectors[learn], labels[learn], settings, rng):
        right = _nearest(vectors[held_out], exemplars) == labels[held_out]
        if weights[right].sum() > quality:
            best, quality, validation = exemplars, weights[right].sum(), right.mean()
            accuracy = np.mean(_nearest(test, best) == data.test_labels)
        curve.append(accuracy)

    kept = lab.place("baseline", {"data": data, "settings": settings}, ".hdm")
    if encoder.model:
        counters = np.where(best, 1, -1).astype(np.int16)
        hdforge.save_model(encoder.model.with_classes(data.training.classes, counters), kept)
    return {
        "curve": curve,
        "validation": validation,
        "class_bits": best.size,
        "bits": best.size + encoder.item_bits,
        "model": str(kept.relative_to(lab.cache)),
    }


def _epochs(
    vectors: Vectors, labels: Labels, settings: Training, rng: np.random.Generator
) -> Iterator[NDArray[np.bool_]]:
    """The class vectors after the single pass, and after each epoch."""
    dimensions, one_hot = settings.dimensions, np.eye(labels.max() + 1, dtype=np.float32)
    margin = round(settings.margin * dimensions**0.5)
    ones = [unpack(vectors[labels == c], dimensions).mean(0, "f4") for c in range(len(one_hot))]
    counters = settings.first_weight * (2 * np.stack(ones) - 1)
    yield counters > 0
    for _ in range(settings.epochs):
        order = balanced_epoch(labels, rng)
        for part in batches(len(order), _BATCH):
            batch, right = vectors[order[part]], labels[order[part]]
            rival = (distances(batch, pack(counters > 0)) + margin * one_hot[right]).argmin(axis=1)
            wrong = rival != right
            steps = (one_hot[right[wrong]] - one_hot[rival[wrong]]).T
            counters += 2 * steps @ unpack(batch[wrong], dimensions) - steps.sum(1, keepdims=True)
        yield counters > 0


def _nearest(vectors: Vectors, exemplars: NDArray[np.bool_]) -> Labels:
    packed, parts = pack(exemplars), batches(len(vectors), _BATCH)
    return np.concatenate([distances(vectors[part], packed).argmin(axis=1) for part in parts])
