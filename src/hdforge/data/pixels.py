"""From users' values, in any range, to the integer pixels of a model."""

import math
from collections.abc import Iterator
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.errors import InputError
from hdforge.spec.image import ImageSpec

_CHUNK_VALUES = 1 << 16
# Test values may stray this share of the model's range outside it, as resampling makes them do...
_MARGIN = 0.1
# ...and this share of them may stray further.
_OUTLIERS = 0.01
# Values that span less than this share of a range are taken to be in other units.
_NARROW = 1 / 16
_MANY_IMAGES = 20


def fit_pixels(images: NDArray[Any], source: str) -> tuple[NDArray[Any], ImageSpec]:
    """Training images [N, H, W, C] as pixels, and the spec that converts later images alike."""
    low, high = float(images.min()), float(images.max())
    if low == high:
        raise InputError(f"{source}: every pixel is {low:g}, so there is nothing to learn")
    if not (math.isfinite(high - low) and math.isfinite(65535 / (high - low))):
        raise InputError(f"{source}: values from {low:g} to {high:g} cannot be scaled to pixels")
    _, height, width, channels = images.shape
    shape = {"height": height, "width": width, "channels": channels}
    spec = ImageSpec(**shape)
    if _is_unit(images, low, high) and not _is_faint(images, high - low):
        return _scaled(images, 0, 255, spec), spec
    whole = _on_grid(images, 0, 1)
    if low >= 0 and high <= 255 and (whole or high - low >= 128):
        return _scaled(images, 0, 1, spec), spec
    if whole and low >= 0 and high <= 65535 and _on_grid(images, 0, 1 / 257):
        return _scaled(images, 0, 1 / 257, spec), spec
    offset, scale, bits = _fit_range(images, low, high, whole=whole)
    spec = ImageSpec(**shape, offset=offset, scale=scale, pixel_bits=bits)
    return _scaled(images, offset, scale, spec), spec


def to_pixels(images: NDArray[Any], spec: ImageSpec, source: str) -> NDArray[Any]:
    """Images [N, H, W, C] as a trained model's pixels; refused if they are in other units."""
    low, high = float(images.min()), float(images.max())
    if (spec.offset, spec.scale) == (0, 1):
        # The model's range is a standard full scale, so other standard scales convert to it.
        if images.dtype == np.uint8:
            return _scaled(images, 0, spec.max_value // 255, spec)
        if _is_unit(images, low, high, margin=2 * _MARGIN) and not _is_faint(images, high - low):
            return _scaled(images, 0, spec.max_value, spec)
        words = spec.pixel_bits == 8 and low >= 0 and high <= 65535 and _on_grid(images, 0, 1)
        if words and (narrow := narrowed(images)) is not None:
            return narrow
    bottom, top = spec.offset, spec.offset + spec.max_value / spec.scale
    if not _in_units_of(images, low, high, bottom, top):
        raise InputError(
            f"{source}: {images.dtype} values from {low:g} to {high:g} do not match the model's "
            f"range of {bottom:g} to {top:g}; scale them as the training images were"
        )
    return _scaled(images, spec.offset, spec.scale, spec)


def check_peak(pixels: NDArray[Any], peak: int | None, source: str) -> None:
    """Refuse 8-bit pixels on another scale than training's, whose brightest pixel was `peak`.

    Small integers are kept as they are, so 0..1, 0..16 and 0..255 all share one ImageSpec.
    """
    high = int(pixels.max())
    if peak is None or pixels.dtype != np.uint8 or not high:
        return
    same_ink = peak == 1 and high == 255 and _on_grid(pixels, 0, 1 / 255)
    # A few dark frames are real input; a whole dark set, or pixels of only 0 and 1, are not.
    too_dark = high < peak / 8 and (high == 1 or len(pixels) >= _MANY_IMAGES)
    if too_dark or (high > peak * 4 and not same_ink):
        raise InputError(
            f"{source}: pixels reach {high}, but the training images' reached {peak}; "
            "scale them as the training images were"
        )


def narrowed(values: NDArray[Any]) -> NDArray[np.uint8] | None:
    """Whole numbers in 0..65535 as 8-bit, or None if they may be 9- to 15-bit data."""
    high = float(values.max())
    if high <= 255:
        return values.astype(np.uint8, order="C")
    if high >= 1 << 15 or _on_grid(values, 0, 1 / 257):
        return (values.astype(np.uint16, copy=False) >> 8).astype(np.uint8, order="C")
    return None


def _fit_range(
    images: NDArray[Any], low: float, high: float, *, whole: bool
) -> tuple[float, float, Literal[8, 16]]:
    """Offset, scale and bits that fill the pixel range, losing nothing where that is possible."""
    offset = 0.0 if whole and 0 <= low <= high / 2 else low
    span = high - offset
    bits: Literal[8, 16]
    if whole and span <= 65535:
        bits = 8 if span <= 255 else 16
        return offset, float(1 << (bits - int(span).bit_length())), bits
    bits = 8 if _on_grid(images, offset, 255 / span, tolerance=0.01) else 16
    return offset, ((1 << bits) - 1) / span, bits


def _in_units_of(images: NDArray[Any], low: float, high: float, bottom: float, top: float) -> bool:
    span = top - bottom
    floor, ceiling = bottom - _MARGIN * span, top + _MARGIN * span
    if low < floor or high > ceiling:
        strays = sum(np.count_nonzero((c < floor) | (c > ceiling)) for c in _chunks(images))
        if strays > _OUTLIERS * images.size or low < bottom - 10 * span or high > top + 10 * span:
            return False
    if low == high:
        return True
    # 0..1 and 0..255 lie inside many other ranges, yet mean black to white.
    if _is_unit(images, low, high):
        return bottom > -0.25 and top < 2
    if low >= 0 and high <= 255 and (bottom < -64 or top > 1000):
        return False
    return high - low >= _NARROW * span


def _is_unit(images: NDArray[Any], low: float, high: float, *, margin: float = 1e-6) -> bool:
    return images.dtype.kind in "bf" and low >= -margin and high <= 1 + margin


def _is_faint(images: NDArray[Any], span: float) -> bool:
    """Whether rounding these values in 0..1 to 8 bits would lose most of their detail."""
    return 0 < span < _NARROW and not _on_grid(images, 0, 255)


def _on_grid(images: NDArray[Any], offset: float, scale: float, *, tolerance: float = 1e-4) -> bool:
    """Whether (v - offset) * scale is a whole number for every value."""
    if images.dtype.kind != "f" and (offset, scale) == (0, 1):
        return True
    mapped = ((chunk - offset) * scale for chunk in _chunks(images))
    return all(np.abs(chunk - np.rint(chunk)).max() <= tolerance for chunk in mapped)


def _scaled(images: NDArray[Any], offset: float, scale: float, spec: ImageSpec) -> NDArray[Any]:
    if images.dtype == spec.dtype and (offset, scale) == (0, 1):
        return np.ascontiguousarray(images)
    pixels = np.empty(images.shape, spec.dtype)
    done = 0
    for chunk in _chunks(images):
        pixels[done : done + len(chunk)] = np.rint((chunk - offset) * scale).clip(0, spec.max_value)
        done += len(chunk)
    return pixels


def _chunks(images: NDArray[Any]) -> Iterator[NDArray[np.float64]]:
    """A few images at a time as float64, so that no copy of the whole set is made."""
    step = max(1, _CHUNK_VALUES // images[0].size)
    for start in range(0, len(images), step):
        yield images[start : start + step].astype(np.float64)
