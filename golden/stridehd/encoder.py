"""Images to table addresses: thermometer, OR-pool, taps."""

import numpy as np
from numpy.typing import NDArray


def thermometer(images: NDArray[np.integer], thresholds: NDArray[np.integer]) -> NDArray[np.bool_]:
    """[N, H, W, channels] to [N, planes, H, W]."""
    samples, height, width, _ = images.shape
    by_channel = images.transpose(0, 3, 1, 2)[:, :, None]
    limits = thresholds.astype(images.dtype)[:, :, None, None]
    return (by_channel > limits).reshape(samples, thresholds.size, height, width)


def or_pool(planes: NDArray[np.bool_], pool: tuple[int, int]) -> NDArray[np.bool_]:
    """OR over blocks of `pool` that do not overlap; a block at the edge may be partial."""
    pooled = planes[:, :, :: pool[0], :: pool[1]].copy()
    for dy, dx in np.ndindex(min(pool[0], planes.shape[2]), min(pool[1], planes.shape[3])):
        part = planes[:, :, dy :: pool[0], dx :: pool[1]]
        pooled[:, :, : part.shape[2], : part.shape[3]] |= part
    return pooled


def addresses(
    features: NDArray[np.bool_], taps: NDArray[np.integer], placements: NDArray[np.integer]
) -> NDArray[np.uint16]:
    """[N, planes, H, W] to [N, L, M, P]; the first tap is the most significant bit."""
    # With the samples last, a tap is one contiguous row.
    by_feature = np.ascontiguousarray(np.moveaxis(features, 0, -1))
    result = np.zeros((*taps.shape[:2], len(placements), len(features)), np.uint16)
    dy, dx = placements.T.astype(int)
    for tap in np.moveaxis(taps, 2, 0):
        plane, y, x = np.moveaxis(tap, -1, 0)[..., None]
        result <<= 1
        result |= by_feature[plane, y + dy, x + dx]
    return np.moveaxis(result, -1, 0)
