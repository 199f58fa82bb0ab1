"""Where each element of an ONNX value lies in one of our tensors.

Transposes, reshapes and slices only change this map. A layer reads from the map what its input
really is, so a layout is either handled exactly or refused.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from functools import reduce
from typing import Self

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.onnx_import.refusals import MAX_ELEMENTS, accept, fit, limit

SAMPLE, ROW, COLUMN, CHANNEL = range(4)

# [length, 4]: a sample, row, column and channel for each index of an axis.
Axis = NDArray[np.int32]


def along(coordinate: int, length: int) -> Axis:
    axis = np.zeros((length, 4), np.int32)
    axis[:, coordinate] = np.arange(length)
    return axis


def merged(axes: Sequence[Axis]) -> Axis:
    """The one axis that flattening `axes` gives."""
    limit(math.prod(map(len, axes)), MAX_ELEMENTS, "elements on one axis")
    return reduce(lambda outer, inner: (outer[:, None] + inner).reshape(-1, 4), axes, along(0, 1))


def moves(axes: Iterable[Axis]) -> set[int]:
    """The coordinates that change along any of `axes`."""
    return {int(each) for axis in axes for each in np.flatnonzero((axis != axis[0]).any(0))}


def _split(axis: Axis, lengths: Sequence[int]) -> list[Axis]:
    """The first part keeps the offset of `axis`."""
    parts = []
    for length in lengths[:0:-1]:
        grid = axis.reshape(-1, length, 4)
        axis, inner = grid[:, 0], grid[0] - grid[0, 0]
        accept(
            np.array_equal(grid, axis[:, None] + inner),
            "the new shape cuts across the rows, columns or channels of its input",
        )
        parts.append(inner)
    return [axis, *reversed(parts)]


@dataclass(frozen=True, eq=False)
class View:
    """Element [i, j, ...] is at `origin + axes[0][i] + axes[1][j] + ...` of `tensor`.

    Every axis starts at zero, and no two elements lie at the same place.
    """

    tensor: str
    axes: tuple[Axis, ...]
    origin: Axis

    @classmethod
    def of(cls, tensor: str, axes: Sequence[Axis], origin: Axis | int = 0) -> Self:
        start = sum((axis[0] for axis in axes), np.zeros(4, np.int32)) + origin
        return cls(tensor, tuple(axis - axis[0] for axis in axes), start)

    @property
    def shape(self) -> tuple[int, ...]:
        return tuple(map(len, self.axes))

    @property
    def ndim(self) -> int:
        return len(self.axes)

    @property
    def size(self) -> int:
        return math.prod(self.shape)

    def index(self, axis: int) -> int:
        fit(-self.ndim <= axis < self.ndim, f"axis {axis} is not one of the input's {self.ndim}")
        return int(axis) % self.ndim

    def on(self, tensor: str) -> Self:
        return replace(self, tensor=tensor)

    def transpose(self, order: Sequence[int]) -> Self:
        fit(sorted(order) == list(range(self.ndim)), f"perm={list(order)} does not fit the input")
        return replace(self, axes=tuple(self.axes[axis] for axis in order))

    def take(self, axis: int, indices: NDArray[np.int64]) -> Self:
        axes = list(self.axes)
        axes[axis] = axes[axis][indices]
        return self.of(self.tensor, axes, self.origin)

    def reshape(self, shape: Sequence[int]) -> Self:
        fit(
            math.prod(shape) == self.size and min(shape, default=1) > 0,
            f"shape {list(shape)} does not fit an input of {list(self.shape)}",
        )
        old, axes, lengths = list(self.axes), [], []
        group: list[Axis] = []
        for length in shape:
            lengths.append(length)
            while math.prod(map(len, group)) < math.prod(lengths):
                group.append(old.pop(0))
            if math.prod(map(len, group)) == math.prod(lengths):
                axes += _split(merged(group), lengths)
                group, lengths = [], []
        return replace(self, axes=tuple(axes))

    def used(self, coordinate: int) -> NDArray[np.int32]:
        """The values that `coordinate` takes, in rising order."""
        values = self.origin[coordinate, None]
        for axis in self.axes:
            values = np.unique(values[:, None] + np.unique(axis[:, coordinate]))
        return values

    def same_layout(self, other: "View") -> bool:
        pairs = zip((self.origin, *self.axes), (other.origin, *other.axes), strict=True)
        return self.shape == other.shape and all(np.array_equal(*pair) for pair in pairs)
