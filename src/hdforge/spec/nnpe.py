"""A compiled model, and the program that is laid out from it."""

import math
from dataclasses import dataclass
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt

from hdforge.spec.geometry import Shape
from hdforge.spec.model import Model
from hdforge.spec.network import Network
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import Instruction
from hdforge.spec.params import Params, ceil_div


class Preprocessing(Params):
    """How an image file becomes the network's input: resize, crop, (pixel / 255 - mean) / std."""

    channels_first: bool
    # The shorter side before the centre is cut out. None: just enough to cover the input.
    resize: PositiveInt | None = None
    mean: tuple[float, ...] = (0.0,)
    std: tuple[PositiveFloat, ...] = (1.0,)
    bgr: bool = False

    def image_shape(self, shape: tuple[int, ...]) -> Shape:
        """Of a network's input `shape`; two axes are a grey image."""
        if len(shape) == 2:
            return Shape(shape[0], shape[1], 1)
        return Shape(shape[1], shape[2], shape[0]) if self.channels_first else Shape(*shape)


class NnpeSpec(Params):
    network: Network
    engine: Engine
    # A name for each output, if the user gave any.
    classes: tuple[str, ...] = ()
    # None if the model takes only arrays.
    preprocessing: Preprocessing | None = None
    # How the model was compiled; for the record only.
    settings: dict[str, Any] = Field(default_factory=dict)


@dataclass(frozen=True, eq=False, kw_only=True)
class NnpeModel(Model):
    kind: ClassVar[str] = "nnpe"

    spec: NnpeSpec

    @property
    def classes(self) -> tuple[str, ...]:
        """A single output tells two classes apart."""
        outputs = max(math.prod(self.spec.network.output.shape), 2)
        return self.spec.classes or tuple(map(str, range(outputs)))


@dataclass(frozen=True)
class DataLayout:
    """Where a tensor lies in DATA: rows, then pixels, then channels padded to whole granules.

    With `fold`, a block of that many pixels (rows first) is stored as the channels of one.
    """

    address: int
    shape: Shape
    granule: int
    fold: tuple[int, int] = (1, 1)
    zero: int = 0

    @property
    def stored(self) -> Shape:
        channels = self.shape.channels * math.prod(self.fold)
        height, width = map(ceil_div, self.shape[:2], self.fold)
        return Shape(height, width, channels + -channels % self.granule)

    @property
    def size(self) -> int:
        return math.prod(self.stored)

    def pack(self, codes: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """[samples, height, width, channels] as [samples, bytes]."""
        (tall, wide), (height, width, _), samples = self.fold, self.stored, len(codes)
        extra = ((0, 0), (0, -self.shape.height % tall), (0, -self.shape.width % wide), (0, 0))
        blocks = np.pad(codes, extra, constant_values=self.zero)
        pixels = blocks.reshape(samples, height, tall, width, wide, -1).swapaxes(2, 3)
        pixels = pixels.reshape(samples * height * width, -1)
        return np.pad(pixels, ((0, 0), (0, -pixels.shape[1] % self.granule))).reshape(samples, -1)

    def unpack(self, stored: NDArray[np.uint8]) -> NDArray[np.uint8]:
        """For an output, which is never folded."""
        return stored.reshape(-1, *self.stored)[..., : self.shape.channels].copy()


@dataclass(frozen=True)
class Origin:
    """The layer that an instruction belongs to, and the (y, x, channel) of its first result."""

    layer: str
    corner: tuple[int, int, int] = (0, 0, 0)


@dataclass(frozen=True, eq=False)
class Program:
    engine: Engine
    # What goes at PROGRAM: the instructions, then their streams.
    image: bytes
    instructions: tuple[Instruction, ...]
    origins: tuple[Origin, ...]
    input: DataLayout
    output: DataLayout
    # The room that DATA needs: input, output, and tensors that do not fit on chip.
    data_bytes: int
