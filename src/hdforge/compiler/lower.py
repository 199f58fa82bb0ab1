"""Layers to operations that the engine has, on tensors whose channels fill whole granules."""

from dataclasses import dataclass, field, replace
from itertools import groupby, product
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.geometry import Shape, Window, divisors
from hdforge.spec.network import Concat, Conv, Network, OutputStage, Pool, Recurrence, inputs_of
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import Plane
from hdforge.spec.nnpe_numbers import FRACTION_BITS, POOL_SHIFT
from hdforge.spec.params import ceil_div


class View(NamedTuple):
    """A tensor from one of its elements on. `channel` is a multiple of the granule."""

    tensor: str
    y: int = 0
    x: int = 0
    channel: int = 0


@dataclass(frozen=True, eq=False)
class Filters:
    """Weight codes [outputs, kernel height, kernel width, n] for the n inputs from `first` on."""

    codes: NDArray[np.uint8]
    first: NDArray[np.int64]
    bits: int


@dataclass(frozen=True, eq=False, kw_only=True)
class Sweep:
    """A window swept over `source`, to give `shape` results at `target`."""

    layer: str
    source: View
    target: View
    residual: View | None = None
    shape: Shape
    window: Window = field(default_factory=Window)
    # What the source's bytes are measured from.
    zero: int = 0
    reduce: Filters | Literal["sum", "max"]
    stage: OutputStage


@dataclass(frozen=True, eq=False)
class OnChip:
    """Fills an LSTM's block with `contents`, or with None updates its cell."""

    layer: str
    tensor: str
    contents: bytes | None = None


Operation = Sweep | OnChip


class Lowering:
    """`operations` on `shapes`; `fold` is how the host must store the input."""

    def __init__(self, network: Network, engine: Engine) -> None:
        self._network, self._engine = network, engine
        self.shapes = {name: tensor.shape for name, tensor in network.tensors.items()}
        self.operations: list[Operation] = []
        self.fold = (1, 1)
        for layer in network.layers:
            getattr(self, f"_{layer.op}")(layer)

    def _scratch(self, shape: Shape) -> str:
        name = next(
            n for count in range(len(self.shapes) + 1) if (n := f"#{count}") not in self.shapes
        )
        self.shapes[name] = shape
        return name

    def _padded(self, channels: int) -> int:
        return self._engine.granules(channels) * self._engine.granule

    def _sweep(
        self, layer: Conv | Pool, reduce: Filters | Literal["sum", "max"], stage: OutputStage
    ) -> Sweep:
        residual = layer.residual
        if residual == layer.source:
            # A buffer has one read port.
            residual = self._scratch(self.shapes[layer.source])
            self._copy(layer.name, View(layer.source), View(residual), self.shapes[residual])
        return Sweep(
            layer=layer.name,
            source=View(layer.source),
            target=View(layer.output),
            residual=None if residual is None else View(residual),
            shape=self.shapes[layer.output],
            window=layer.window,
            zero=self._network.tensors[layer.source].zero,
            reduce=reduce,
            stage=stage,
        )

    def _conv(self, layer: Conv) -> None:
        outputs, _, _, inputs = layer.weights.shape
        first = np.arange(outputs) // (outputs // layer.groups) * inputs
        filters = Filters(layer.weights.codes(), first, layer.weights.bits)
        sweep = self._sweep(layer, filters, layer.stage)
        readers = [each for each in self._network.layers if layer.source in inputs_of(each)]
        folds = (
            layer.source == self._network.input.tensor
            and (len(readers), layer.groups, layer.window.dilation) == (1, 1, (1, 1))
            and layer.residual != layer.source
            and 2 * inputs <= self._engine.granule
        )
        self.operations.append(self._folded(sweep, filters) if folds else sweep)

    def _folded(self, sweep: Sweep, filters: Filters) -> Sweep:
        """A strided first layer on few channels would leave most lanes idle.

        With each block of stride x stride pixels stored as one, it has stride 1 and many channels.
        """
        window, source = sweep.window, self.shapes[sweep.source.tensor]
        (tall, wide) = self.fold = window.stride
        before = [-pad % step for pad, step in zip(window.pad, window.stride, strict=True)]
        extra = [
            (b, -(b + k) % s) for b, k, s in zip(before, window.kernel, self.fold, strict=True)
        ]
        codes = np.pad(filters.codes, ((0, 0), *extra, (0, 0)))
        outputs, height, width = len(codes), codes.shape[1] // tall, codes.shape[2] // wide
        blocks = codes.reshape(outputs, height, tall, width, wide, -1).swapaxes(2, 3)
        self.shapes[sweep.source.tensor] = Shape(
            ceil_div(source.height, tall),
            ceil_div(source.width, wide),
            source.channels * tall * wide,
        )
        return replace(
            sweep,
            window=Window(
                kernel=(height, width),
                pad=(ceil_div(window.pad[0], tall), ceil_div(window.pad[1], wide)),
            ),
            reduce=replace(filters, codes=blocks.reshape(outputs, height, width, -1)),
        )

    def _pool(self, layer: Pool) -> None:
        whole = self._sweep(layer, layer.reduce, layer.stages[0])
        if layer.counted is None:
            self.operations.append(whole)
            return
        # Each rectangle of outputs that share a divisor has its own output stage.
        counts = divisors(layer.window, layer.counted, self.shapes[layer.source], whole.shape)
        stage_of = dict(zip(np.unique(counts).tolist(), layer.stages, strict=True))
        for (y, height), (x, width) in product(_runs(counts.max(1)), _runs(counts.max(0))):
            (top, left), (down, across) = layer.window.pad, layer.window.stride
            part = replace(
                whole,
                target=whole.target._replace(y=y, x=x),
                residual=whole.residual and whole.residual._replace(y=y, x=x),
                shape=Shape(height, width, whole.shape.channels),
                window=layer.window.model_copy(update={"pad": (top - y * down, left - x * across)}),
                stage=stage_of[counts[y, x]],
            )
            self.operations.append(part)

    def _concat(self, layer: Concat) -> None:
        sizes = [self.shapes[source].channels for source in layer.sources]
        starts = np.cumsum([0, *map(self._padded, sizes)]).tolist()
        places = np.concatenate(
            [start + np.arange(size) for start, size in zip(starts, sizes, strict=False)]
        )
        joined = layer.output
        if places[-1] != len(places) - 1:
            joined = self._scratch(self.shapes[layer.output]._replace(channels=starts[-1]))
        for source, start in zip(layer.sources, starts, strict=False):
            self._copy(layer.name, View(source), View(joined, channel=start), self.shapes[source])
        if joined != layer.output:
            self._gather(layer.name, joined, layer.output, places)

    def _recurrence(self, layer: Recurrence) -> None:
        steps, _, size = self.shapes[layer.output]
        plane = self._padded(size)
        # Each gate starts on a granule. The channels in between repeat a real one, and are unused.
        rows = (np.arange(4)[:, None] * size + np.arange(plane).clip(max=size - 1)).ravel()
        projection = layer.source
        if plane != size:
            projection = self._scratch(Shape(steps, 1, len(rows)))
            self._gather(layer.name, layer.source, projection, rows)

        block = self._scratch(Shape(1, 1, len(Plane) * plane))
        initial = np.zeros((len(Plane), plane), np.uint8)
        cell_bytes = layer.initial_cell.astype("<i2").view(np.uint8).reshape(size, 2).T
        initial[Plane.CELL_LOW :, :size] = [*cell_bytes, layer.initial_output]
        self.operations.append(OnChip(layer.name, block, initial[Plane.CELL_LOW :].tobytes()))

        arrays = {k: v[rows] for k, v in layer.stage if isinstance(v, np.ndarray)}
        state = View(block, channel=Plane.OUTPUT * plane)
        gates = Sweep(
            layer=layer.name,
            source=state,
            target=View(block),
            shape=Shape(1, 1, len(rows)),
            zero=self._network.tensors[layer.output].zero,
            reduce=Filters(layer.weights.codes()[rows], 0 * rows, layer.weights.bits),
            stage=layer.stage.model_copy(update=arrays),
        )
        keep = self._copy_of(layer.name, state, View(layer.output), Shape(1, 1, size))
        for step in reversed(range(steps)) if layer.reverse else range(steps):
            self.operations += [
                replace(gates, residual=View(projection, y=step)),
                OnChip(layer.name, block),
                replace(keep, target=View(layer.output, y=step)),
            ]

    def _copy_of(self, layer: str, source: View, target: View, shape: Shape) -> Sweep:
        stage = _identity(shape.channels, sum_shift=POOL_SHIFT)
        return Sweep(
            layer=layer, source=source, target=target, shape=shape, reduce="sum", stage=stage
        )

    def _copy(self, layer: str, source: View, target: View, shape: Shape) -> None:
        self.operations.append(self._copy_of(layer, source, target, shape))

    def _gather(self, layer: str, source: str, target: str, channels: NDArray[np.int64]) -> None:
        """Moves channels by less than a granule, which only the arrays can."""
        plus_one = np.full((len(channels), 1, 1, 1), 0b10, np.uint8)
        copy = self._copy_of(layer, View(source), View(target), self.shapes[target])
        stage = _identity(len(channels), sum_shift=0)
        self.operations.append(replace(copy, reduce=Filters(plus_one, channels, 2), stage=stage))


def _identity(channels: int, *, sum_shift: int) -> OutputStage:
    zeros = np.zeros(channels, np.uint8)
    multiplier = np.full(channels, 1 << FRACTION_BITS - sum_shift)
    return OutputStage(
        bias=zeros.astype(np.int32), multiplier=multiplier, shift=zeros, residual_multiplier=zeros
    )


def _runs(values: NDArray[np.int64]) -> list[tuple[int, int]]:
    """(start, length) of each run of equal values."""
    lengths = [len(list(run)) for _, run in groupby(values.tolist())]
    return [(sum(lengths[:index]), length) for index, length in enumerate(lengths)]
