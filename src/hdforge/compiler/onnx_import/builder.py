"""The growing list of layers, one or more to a node and not yet fused."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np

from hdforge.compiler.graph import FloatConcat, FloatLayer, FloatPool
from hdforge.compiler.onnx_import.refusals import (
    MAX_ELEMENTS,
    MAX_WEIGHTS,
    BatchAxisError,
    BatchError,
    accept,
    limit,
)
from hdforge.compiler.onnx_import.view import CHANNEL, COLUMN, ROW, SAMPLE, View, along
from hdforge.spec.geometry import Shape, Window

INPUT = "input"


class Builder:
    """A layer and the tensor that it writes have the same name."""

    def __init__(self, batch: int, input_shape: Shape) -> None:
        self.batch = batch
        self.shapes = {INPUT: input_shape}
        self.layers: dict[str, FloatLayer] = {}
        self.notices: list[str] = []
        # What the Reshape nodes made of a sample: hints on how to lay out the input.
        self.reshapes: list[tuple[int, ...]] = []
        self._weights = 0
        self._repeats: dict[str, int] = {}

    def add(self, kind: type[FloatLayer], name: str, shape: Sequence[int], **fields: Any) -> str:
        limit(math.prod(shape), MAX_ELEMENTS, "elements in a sample of its output")
        self._weights += sum(each.size for each in fields.values() if isinstance(each, np.ndarray))
        limit(self._weights, MAX_WEIGHTS, "weights")
        name = self._fresh(name)
        self.shapes[name] = Shape(*map(int, shape))
        self.layers[name] = kind(name=name, output=name, **fields)
        return name

    def pool(self, name: str, source: str, size: Sequence[int] = (), **fields: Any) -> str:
        """A pool that copies `source`, but for what `fields` say."""
        height, width, channels = self.shapes[source]
        plain = {"gain": np.ones(channels, np.float32), "bias": np.zeros(channels, np.float32)}
        shape = (*(size or (height, width)), channels)
        return self.add(FloatPool, name, shape, source=source, **(plain | fields))

    def concat(self, name: str, sources: Sequence[str]) -> str:
        if len(sources) == 1:
            return sources[0]
        shape = (*self.shapes[sources[0]][:2], sum(self.shapes[each][2] for each in sources))
        return self.add(FloatConcat, name, shape, sources=tuple(sources))

    def whole(self, view: View, name: str) -> View:
        """The same value as all of a tensor, which takes a crop if it was sliced."""
        if view.size == self.batch * math.prod(self.shapes[view.tensor]):
            return view
        used = [view.used(coordinate) for coordinate in range(4)]
        if len(used[SAMPLE]) != self.batch:
            raise BatchError
        first = np.array([each[0] for each in used], np.int32)
        steps = np.array([np.diff(each)[0] if len(each) > 1 else 1 for each in used], np.int32)
        accept(
            view.size == math.prod(map(len, used))
            and all((np.diff(each) == step).all() for each, step in zip(used, steps, strict=True)),
            "it reads a slice that is not an evenly spaced grid",
        )
        tensor = self._part(view.tensor, int(first[CHANNEL]), int(used[CHANNEL][-1]) + 1)
        accept(
            len(used[CHANNEL]) == self.shapes[tensor].channels,
            "it reads a slice of the channels; only rows, columns and steps can be sliced",
        )
        size = (len(used[ROW]), len(used[COLUMN]))
        if size != self.shapes[tensor][:2]:
            window = Window(stride=steps[1:3].tolist(), pad=(-first[1:3]).tolist())
            tensor = self.pool(f"{name}.crop", tensor, size, window=window)
        return View.of(
            tensor, [axis // steps for axis in view.axes], (view.origin - first) // steps
        )

    def check_batch(self, view: View, axis: int) -> None:
        if not np.array_equal(view.axes[axis], along(SAMPLE, self.batch)):
            raise BatchAxisError(f"axis {axis} of its input is not the network's batch axis")

    def _part(self, tensor: str, start: int, stop: int) -> str:
        """The smallest part of a concatenation that holds the channels from `start` to `stop`."""
        layer = self.layers.get(tensor)
        for source in layer.sources if isinstance(layer, FloatConcat) else ():
            channels = self.shapes[source].channels
            if start >= 0 and stop <= channels:
                return self._part(source, start, stop)
            start, stop = start - channels, stop - channels
        return tensor

    def _fresh(self, name: str) -> str:
        name = stem = re.sub(r"[^\w.-]+", ".", name).strip(".")[-100:] or "layer"
        while name in self.shapes:
            self._repeats[stem] = self._repeats.get(stem, 1) + 1
            name = f"{stem}_{self._repeats[stem]}"
        return name
