"""A quantised network: what a compiled model keeps, whatever engine it is laid out for."""

import math
from typing import Annotated, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveInt, model_validator

from hdforge.spec.arrays import Bytes, Floats, Int16s, Int32s
from hdforge.spec.geometry import Margins, Port, Shape, Window
from hdforge.spec.nnpe_numbers import MAX_CODE, MAX_WEIGHT_BITS, SHIFT_BITS, weight_magnitudes
from hdforge.spec.params import Params, ceil_div

Code = Annotated[int, Field(ge=0, le=MAX_CODE)]

# Weight code to value, and value (from the end, if negative) to code.
WEIGHT_VALUES = np.outer(weight_magnitudes(MAX_WEIGHT_BITS), (1, -1)).ravel().astype(np.int8)
_CODES = np.zeros(256, np.uint8)
_CODES[WEIGHT_VALUES[2:]] = np.arange(2, len(WEIGHT_VALUES))


def _check(condition: object, message: str) -> None:
    if not condition:
        raise ValueError(message)


class Tensor(Params):
    """Byte u of channel c stands for (u - zero) * scale[c]."""

    shape: Shape
    zero: Code
    scale: Floats


class Weights(Params):
    """[outputs, kernel height, kernel width, inputs of a group], as one plane for each bit."""

    shape: tuple[PositiveInt, PositiveInt, PositiveInt, PositiveInt]
    planes: Bytes

    @model_validator(mode="after")
    def _check_planes(self) -> Self:
        size = ceil_div(math.prod(self.shape), 8)
        _check(self.planes.shape in [(2, size), (3, size), (4, size)], "wrong size of weights")
        return self

    @classmethod
    def pack(cls, values: NDArray[np.int8]) -> Self:
        """Signed powers of two up to 64, and zeros, in as few bits as hold them."""
        codes = _CODES[values.astype(np.int8).view(np.uint8)].ravel()
        _check(np.array_equal(WEIGHT_VALUES[codes], values.ravel()), "a weight is no power of two")
        bits = max(int(codes.max()).bit_length(), 2)
        planes = [np.packbits(codes & 1 << bit, bitorder="little") for bit in range(bits)]
        return cls(shape=values.shape, planes=np.array(planes))

    @property
    def bits(self) -> int:
        return len(self.planes)

    @property
    def count(self) -> int:
        return math.prod(self.shape)

    def codes(self) -> NDArray[np.uint8]:
        codes = np.zeros(self.count, np.uint8)
        for bit, plane in enumerate(self.planes):
            codes |= np.unpackbits(plane, count=self.count, bitorder="little") * np.uint8(1 << bit)
        return codes.reshape(self.shape)

    def values(self) -> NDArray[np.int8]:
        return WEIGHT_VALUES[self.codes()]


class OutputStage(Params):
    """Turns each channel's sum into a byte: see `golden.nnpe.output_stage.requantise`.

    The bias also carries the output's zero point and takes away the residual's.
    """

    bias: Int32s
    multiplier: Int16s
    shift: Bytes
    residual_multiplier: Bytes
    low: Code = 0
    high: Code = MAX_CODE
    table: bool = False

    @model_validator(mode="after")
    def _check_channels(self) -> Self:
        arrays = (self.bias, self.multiplier, self.shift, self.residual_multiplier)
        _check({array.shape for array in arrays} == {(self.bias.size,)}, "uneven output stage")
        _check(self.shift.max() < 1 << SHIFT_BITS and self.low <= self.high, "bad output stage")
        return self


class _Layer(Params):
    name: str
    output: str
    # The relative RMS error of `output` against the float network, on the calibration data.
    error: float | None = None


class Conv(_Layer):
    """sum = the weights times (source - its zero), with nothing from outside the source."""

    op: Literal["conv"] = "conv"
    source: str
    residual: str | None = None
    window: Window = Window()
    groups: PositiveInt = 1
    weights: Weights
    stage: OutputStage


class Pool(_Layer):
    """sum = the window's sum or maximum of (source - its zero), times 2^pool_shift(taps).

    With a 1x1 window this is any operation on single elements: add, scale, clip, sigmoid, crop.
    `stages` has one entry, or with `counted` one for each of the distinct `divisors`, least first.
    """

    op: Literal["pool"] = "pool"
    source: str
    residual: str | None = None
    window: Window = Window()
    reduce: Literal["sum", "max"] = "sum"
    counted: Margins | None = None
    stages: tuple[OutputStage, ...] = Field(min_length=1)


class Concat(_Layer):
    """Joins channels, byte for byte; so its sources and its output share one zero point."""

    op: Literal["concat"] = "concat"
    sources: tuple[str, ...] = Field(min_length=1)


class Recurrence(_Layer):
    """An LSTM after its input projection, which is a `Conv` that gives `source` [steps, 1, 4H].

    In each step, `weights` [4H, 1, 1, H] times the last output, with that step of `source` as the
    residual, goes through `stage` and the table. That gives the gates in ONNX's order (input,
    output, forget, cell) for `golden.nnpe.cell.update_cell`. `output` is [steps, 1, H].
    """

    op: Literal["recurrence"] = "recurrence"
    source: str
    weights: Weights
    stage: OutputStage
    initial_output: Bytes
    initial_cell: Int16s
    reverse: bool = False


Layer = Annotated[Conv | Pool | Concat | Recurrence, Field(discriminator="op")]


def inputs_of(layer: Layer) -> list[str]:
    if isinstance(layer, Concat):
        return list(layer.sources)
    residual = None if isinstance(layer, Recurrence) else layer.residual
    return [layer.source] if residual is None else [layer.source, residual]


class Network(Params):
    """Layers in the order in which they run; each makes one tensor."""

    input: Port
    output: Port
    tensors: dict[str, Tensor]
    layers: tuple[Layer, ...] = Field(min_length=1)
    # What the host takes from each channel of the input before it encodes it; empty for nothing.
    input_offset: tuple[float, ...] = ()

    @model_validator(mode="after")
    def _check_layers(self) -> Self:
        made = {self.input.tensor}
        for layer in self.layers:
            _check(set(inputs_of(layer)) <= made, f"layer {layer.name} runs before its input")
            _check(layer.output not in made, f"tensor {layer.output} is made twice")
            made.add(layer.output)
        _check(made == set(self.tensors) and self.output.tensor in made, "a tensor is missing")
        for name, tensor in self.tensors.items():
            _check(tensor.scale.shape == (tensor.shape.channels,), f"wrong scales for {name}")
        for layer in self.layers:
            _check(self._fits(layer), f"the shapes in layer {layer.name} disagree")
        return self

    def _fits(self, layer: Layer) -> bool:
        made, sources = self.tensors[layer.output], [self.tensors[n] for n in inputs_of(layer)]
        out, given = made.shape, sources[0].shape
        if isinstance(layer, Concat):
            alike = all((s.shape[:2], s.zero) == (out[:2], made.zero) for s in sources)
            return alike and sum(s.shape.channels for s in sources) == out.channels
        if isinstance(layer, Recurrence):
            gates = 4 * out.channels
            return (
                (given, out.width, len(layer.stage.bias)) == ((out.height, 1, gates), 1, gates)
                and layer.weights.shape == (gates, 1, 1, out.channels)
                and layer.initial_output.shape == layer.initial_cell.shape == (out.channels,)
            )
        stages = layer.stages if isinstance(layer, Pool) else (layer.stage,)
        if any(len(s.bias) != out.channels for s in stages):
            return False
        if layer.residual is not None and sources[1].shape != out:
            return False
        if isinstance(layer, Pool):
            return given.channels == out.channels
        expected = (out.channels, *layer.window.kernel, given.channels / layer.groups)
        return layer.weights.shape == expected and out.channels % layer.groups == 0


def input_of(network: Network) -> Tensor:
    return network.tensors[network.input.tensor]


def output_of(network: Network) -> Tensor:
    return network.tensors[network.output.tensor]
