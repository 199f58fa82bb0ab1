"""Optical flow, as the bytes that a flow stream takes."""

from collections import deque
from collections.abc import Iterable, Iterator

import cv2
import numpy as np
from numpy.typing import NDArray

# The byte that stands for no movement.
STILL = 128
# OpenCV's DIS refuses pictures that are smaller than its patches.
_LEAST_SIDE = 32


def flow_field(
    before: NDArray[np.uint8], after: NDArray[np.uint8], *, step: float
) -> NDArray[np.uint8]:
    """[height, width, 2]: movement to the right and downwards, less the camera's (the median)."""
    height, width = before.shape[:2]
    margins = [(0, max(_LEAST_SIDE - side, 0)) for side in (height, width)]
    first, second = (np.pad(_grey(picture), margins, mode="edge") for picture in (before, after))
    dis = cv2.DISOpticalFlow.create(cv2.DISOPTICAL_FLOW_PRESET_FAST)
    field = dis.calc(first, second, np.empty(0, np.float32))[:height, :width]
    camera = np.median(field[::4, ::4].reshape(-1, 2), axis=0)
    # Whole rows, as NumPy is slow along an axis of two.
    moved = field.reshape(height, -1) - np.tile(camera, width)
    return (np.rint(moved / step) + STILL).clip(0, 255).astype(np.uint8).reshape(field.shape)


def with_flow(
    pictures: Iterable[NDArray[np.uint8]], *, fields: int, step: float
) -> Iterator[tuple[NDArray[np.uint8], list[NDArray[np.uint8]]]]:
    """Each picture with the fields that lead up to it, oldest first; fewer at the start."""
    recent: deque[NDArray[np.uint8]] = deque(maxlen=fields)
    before = None
    for picture in pictures:
        if before is not None:
            recent.append(flow_field(before, picture, step=step))
        before = picture
        yield picture, list(recent)


def _grey(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return picture[..., 0] if picture.shape[2] == 1 else _luma(picture)


def _luma(picture: NDArray[np.uint8]) -> NDArray[np.uint8]:
    return np.asarray(cv2.cvtColor(picture, cv2.COLOR_RGB2GRAY), np.uint8)
