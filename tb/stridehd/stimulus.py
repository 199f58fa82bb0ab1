"""What StrideHD's benches share: the core under test, and images that reach the corners."""

import numpy as np
from numpy.typing import NDArray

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
