"""What StrideHD's benches share: the core under test, and images that reach the corners."""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.stridehd import stages
from hdforge.spec.stridehd import StrideModel
from hdforge.spec.stridehd_core import StrideCoreSpec, StrideHardware
from hdforge.tb.common.words import generator
from hdforge.tb.job import Job


def load_spec() -> tuple[StrideCoreSpec, int]:
    """The core's spec, and the latency that the block under test claims."""
    job = Job.load()
    return StrideCoreSpec(job.model, StrideHardware(**job.settings["set"])), job.settings["latency"]


def corner_images(model: StrideModel, count: int) -> NDArray[np.integer]:
    """All zeros, all ones, then sparse and dense images with many pixels right at a threshold."""
    image, rng = model.spec.image, generator()
    shape = (count, *image.shape)
    level = rng.integers(0, model.levels, shape)
    at_threshold = model.thresholds[np.arange(image.channels), level] + rng.integers(0, 2, shape)
    anywhere = rng.integers(0, image.max_value + 1, shape)
    pixels = np.where(rng.random(shape) < 0.5, at_threshold, anywhere).clip(0, image.max_value)
    pixels *= rng.random(shape) < rng.uniform(0.1, 1.2, (count, 1, 1, 1))
    pixels[0], pixels[1] = 0, image.max_value
    return pixels.astype(image.dtype)


def threshold_images(model: StrideModel) -> NDArray[np.integer]:
    """Flat images: for each level, one at its thresholds and one just above."""
    image = model.spec.image
    colours = np.concatenate([model.thresholds.T, model.thresholds.T.astype(int) + 1])
    flat = np.broadcast_to(colours[:, None, None], (len(colours), *image.shape))
    return flat.clip(0, image.max_value).astype(image.dtype)


def entry_images(model: StrideModel, *, tries: int) -> NDArray[np.integer]:
    """Of `tries` random images, each that is the first to read some entry at some placement."""
    images = corner_images(model, tries)
    addresses = stages(model, images).addresses.reshape(tries, -1)
    firsts = [np.unique(read, return_index=True)[1] for read in addresses.T]
    return images[np.unique(np.concatenate(firsts))]


def climbing_images(model: StrideModel, *, steps: int) -> NDArray[np.integer]:
    """For each class, images of ever higher score. Random ones leave a count's top bits at 0."""
    rng, found = generator(), []
    for label in range(len(model.spec.classes)):
        best, record = corner_images(model, 3)[2], -1
        for _ in range(steps):
            others = corner_images(model, 64)
            rivals = np.where(rng.random(others.shape) < 4 / best.size, others, best)
            scores = stages(model, rivals).scores[:, label]
            if scores.max() >= record:
                best = rivals[scores.argmax()]
                found += [best] * int(scores.max() > record)
                record = scores.max()
    return np.array(found)
