"""Convolution and pooling on [samples, height, width, channels], for floats and whole numbers."""

import math
from collections.abc import Iterator
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hdforge.spec.geometry import Shape, Window

Tensors = NDArray[Any]

_BATCH_ELEMENTS = 1 << 22


def batches(samples: int, elements_each: int) -> Iterator[slice]:
    """Runs of samples small enough for their working arrays to stay near the cache."""
    step = max(_BATCH_ELEMENTS // elements_each, 1)
    return (slice(start, start + step) for start in range(0, samples, step))


def taps(source: Tensors, window: Window, output: Shape, fill: float = 0) -> Tensors:
    """A view [samples, height, width, kernel height, kernel width, channels]; `fill` outside."""
    spans, crops, pads = [], [], []
    for axis in range(2):
        places = window.positions(axis, output[axis])
        first, end, size = int(places[0, 0]), int(places[-1, -1]) + 1, source.shape[axis + 1]
        inside = range(size)[max(first, 0) : max(end, 0)]
        before = min(max(-first, 0), end - first)
        spans.append(int(places[0, -1]) - first + 1)
        crops.append(slice(inside.start, inside.stop))
        pads.append((before, end - first - before - len(inside)))
    seen = source[:, crops[0], crops[1]]
    if np.any(pads):
        seen = np.pad(seen, [(0, 0), *pads, (0, 0)], constant_values=fill)
    view = sliding_window_view(seen, tuple(spans), axis=(1, 2))
    (down, across), (tap_down, tap_across) = window.stride, window.dilation
    return np.moveaxis(view[:, ::down, ::across, :, ::tap_down, ::tap_across], 3, 5)


def by_group(seen: Tensors, groups: int) -> Tensors:
    """Taps [..., kernel height, kernel width, channels] as [groups, positions, inputs]."""
    height, width, channels = seen.shape[-3:]
    split = seen.reshape(*seen.shape[:-1], groups, channels // groups)
    return np.moveaxis(split, -2, 0).reshape(groups, -1, height * width * channels // groups)


def convolve(
    source: Tensors, weights: Tensors, window: Window, output: Shape, groups: int
) -> Tensors:
    """In the type of `weights` [outputs, kernel height, kernel width, inputs of a group]."""
    sums = np.empty((len(source), *output), weights.dtype)
    filters = weights.reshape(groups, output.channels // groups, -1).transpose(0, 2, 1)
    for batch in batches(len(source), math.prod(output[:2]) * groups * filters.shape[1]):
        seen = taps(source[batch].astype(weights.dtype, copy=False), window, output)
        if groups == source.shape[3] == output.channels:
            kernel = np.ascontiguousarray(weights[..., 0].transpose(1, 2, 0))
            np.einsum("nyxijc,ijc->nyxc", seen, kernel, out=sums[batch])
        else:
            rows = sums[batch].reshape(-1, groups, filters.shape[2]).transpose(1, 0, 2)
            np.matmul(by_group(seen, groups), filters, out=rows)
    return sums


def window_sums(source: Tensors, window: Window, output: Shape) -> Tensors:
    return taps(source, window, output).sum((3, 4), source.dtype)


def window_maxima(source: Tensors, window: Window, output: Shape, least: float) -> Tensors:
    return taps(source, window, output, least).max((3, 4))
