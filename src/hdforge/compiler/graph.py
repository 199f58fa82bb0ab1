"""A float network in the NNPE's own terms: what the importer gives and the quantiser takes."""

import math
from dataclasses import dataclass, field
from typing import Literal

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.geometry import Margins, Port, Shape, Window

Array = NDArray[np.float32]


@dataclass(frozen=True, eq=False, kw_only=True)
class Fused:
    """output = function(clip(linear part + bias + residual))"""

    name: str
    source: str
    output: str
    window: Window = field(default_factory=Window)
    bias: Array
    residual: str | None = None
    clip: tuple[float, float] = (-math.inf, math.inf)
    function: Literal["sigmoid", "tanh"] | None = None


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatConv(Fused):
    """`weights` is [outputs, kernel height, kernel width, inputs of a group]; padding is zeros."""

    weights: Array
    groups: int = 1


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatPool(Fused):
    """The linear part is `gain` times the window's maximum or average, for each channel.

    A maximum ignores padding. An average divides by `spec.geometry.divisors`.
    """

    reduce: Literal["average", "max"] = "average"
    counted: Margins = field(default_factory=Margins)
    gain: Array


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatConcat:
    name: str
    sources: tuple[str, ...]
    output: str


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatLstm:
    """One direction: [steps, 1, inputs] to each step's output, [steps, 1, H], in the same order.

    The weights are [4H, inputs] and [4H, H], in ONNX's gate order: input, output, forget, cell.
    """

    name: str
    source: str
    output: str
    input_weights: Array
    recurrent_weights: Array
    bias: Array
    initial_output: Array
    initial_cell: Array
    reverse: bool = False


FloatLayer = FloatConv | FloatPool | FloatConcat | FloatLstm


@dataclass(frozen=True, eq=False, kw_only=True)
class FloatGraph:
    """Layers in the order in which they run: at least one, each needed for the output."""

    input: Port
    output: Port
    shapes: dict[str, Shape]
    layers: tuple[FloatLayer, ...]
    # What the user should know, such as a dropped Softmax.
    notices: tuple[str, ...] = ()
