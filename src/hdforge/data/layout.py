"""Bringing arrays of images into the order [N, H, W, C]."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.errors import InputError
from hdforge.spec.image import MAX_IMAGE_SIDE, ImageSpec


def channels_last(values: NDArray[Any], source: str) -> NDArray[Any]:
    """[N, H, W], [N, H, W, C] or [N, C, H, W] as [N, H, W, C], with 1 or 3 channels."""
    if values.ndim == 3:
        images = values[..., None]
    elif values.ndim == 4 and values.shape[3] in (1, 3):
        images = values
    elif values.ndim == 4 and values.shape[1] in (1, 3):
        images = values.transpose(0, 2, 3, 1)
    elif values.ndim == 4 and values.shape[3] == 4:
        images = without_alpha(values, source)
    else:
        raise InputError(
            f"{source}: an array of shape {list(values.shape)} is not a set of images; "
            "reshape it to [N, H, W], [N, H, W, C] or [N, C, H, W], with 1 or 3 channels"
        )
    check_sides(images.shape[1], images.shape[2], source)
    return images


def with_batch_axis(values: NDArray[Any], spec: ImageSpec) -> NDArray[Any]:
    """`values` as a set of one, if it is a single image of the model's size."""
    size = spec.height, spec.width
    single = [size, (*size, 1), (*size, 3), (*size, 4)]
    # Three planes are one colour image only to a colour model.
    if spec.channels == 3:
        single.append((3, *size))
    return values[None] if values.shape in single else values


def shaped_for(values: NDArray[Any], spec: ImageSpec, source: str) -> NDArray[Any]:
    """A set of images in the model's shape, if no information is lost on the way."""
    if values.shape[1:] == (spec.pixels,) and spec.channels == 1:
        values = values.reshape(-1, *spec.shape)
    images = channels_last(values, source)
    if images.shape[1:3] != spec.shape[:2]:
        raise InputError(
            f"{source}: images are {describe(images.shape[1:])}, "
            f"but the model takes {describe(spec.shape)}"
        )
    if images.shape[3] == spec.channels:
        return images
    if not is_grey(images):
        raise InputError(f"{source}: has colour, but the model takes grey images")
    return np.broadcast_to(images[..., :1], (len(images), *spec.shape))


def without_alpha(values: NDArray[Any], source: str) -> NDArray[Any]:
    if values.shape[-1] != 4:
        return values
    alpha = values[..., 3]
    opaque = (255,) if values.dtype == np.uint8 else (1, 255, 65535)
    if alpha.min() != alpha.max() or alpha.max().item() not in opaque:
        raise InputError(
            f"{source}: has transparent pixels, whose values depend on the background; "
            "flatten it onto the background you mean"
        )
    return values[..., :3]


def is_grey(values: NDArray[Any]) -> bool:
    return all(np.array_equal(values[..., 0], values[..., c]) for c in range(1, values.shape[-1]))


def check_sides(height: int, width: int, source: str) -> None:
    if max(height, width) > MAX_IMAGE_SIDE:
        raise InputError(
            f"{source}: {describe((height, width))} is past the limit of {MAX_IMAGE_SIDE} a side"
        )


def describe(shape: tuple[int, ...]) -> str:
    return f"{shape[0]} high by {shape[1]} wide"
