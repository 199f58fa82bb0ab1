"""Chooses the calibration samples: as many as memory allows, with copies where there are few."""

import math

import numpy as np

from hdforge.compiler.float_run import last_uses
from hdforge.compiler.graph import Array, FloatGraph
from hdforge.progress import log
from hdforge.spec.params import require
from hdforge.spec.quantisation import Quantisation

# Each live element is a float and a byte.
_LIVE_ELEMENTS = 480_000_000
_ENOUGH_IMAGES = 256
_MOST_COPIES = 8
_LEAST_IMAGE_SIDE = 16


def _peak_elements(graph: FloatGraph) -> int:
    last_use = last_uses(graph.layers)
    live, peak = {graph.input.tensor}, 0
    for layer in graph.layers:
        live.add(layer.output)
        peak = max(peak, sum(math.prod(graph.shapes[name]) for name in live))
        live = {name for name in live if last_use.get(name) is not layer}
    return peak


def _with_copies(images: Array, total: int) -> Array:
    """Copies are shifted, so that strided layers see new patches, and mirrored on either axis."""
    random = np.random.default_rng(0)
    height, width = images.shape[1:3]
    filled = np.resize(images, (total, *images.shape[1:]))
    for index in range(len(images), total):
        copy = index // len(images)
        image = filled[index, :: -1 if copy & 2 else 1, :: -1 if copy & 1 else 1]
        down, across = height // 8, width // 8
        padded = np.pad(image, [(down, down), (across, across), (0, 0)], mode="reflect")
        top, left = random.integers(0, (2 * down + 1, 2 * across + 1))
        filled[index] = padded[top : top + height, left : left + width]
    return filled


def choose_samples(
    graph: FloatGraph, calibration: Array, settings: Quantisation
) -> tuple[Array, int]:
    """[samples, height, width, channels], and how many of them, at the front, are not copies."""
    require(len(calibration), "calibration: there are no samples")
    require(
        calibration.shape[1:] == graph.input.shape,
        f"calibration: a sample has shape {calibration.shape[1:]}, "
        f"but the network takes {graph.input.shape}",
    )
    room = min(settings.samples, max(_LIVE_ELEMENTS // _peak_elements(graph), 1))
    if len(calibration) > room:
        log.info("Calibrating on %d of the %d samples", room, len(calibration))
        chosen = np.random.default_rng(0).choice(len(calibration), room, replace=False)
        calibration = calibration[np.sort(chosen)]
    shape = graph.shapes[graph.input.tensor]
    samples = graph.input.to_tensor(np.asarray(calibration, np.float32), shape)
    require(np.isfinite(samples).all(), "calibration: a sample holds NaN or infinity")
    total = min(room, _ENOUGH_IMAGES, _MOST_COPIES * len(samples))
    if settings.augment and min(shape[:2]) >= _LEAST_IMAGE_SIDE and total > len(samples):
        return _with_copies(samples, total), len(samples)
    return np.ascontiguousarray(samples), len(samples)
