"""A video model: HyDRATE's networks and its HD classifier, and the engines that run them."""

import math
from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, PositiveFloat, PositiveInt, model_validator

from hdforge.spec.arrays import Int16s
from hdforge.spec.geometry import Shape
from hdforge.spec.hd import HdModel, HdSpec
from hdforge.spec.model import Model
from hdforge.spec.network import Network, Recurrence, input_of, output_of
from hdforge.spec.nnpe import Preprocessing, Program
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_numbers import MAX_CODE
from hdforge.spec.params import Params, require


class FlowStream(Params):
    """A second backbone, on the optical flow of the `fields` source frames up to a sampled one."""

    network: Network
    fields: PositiveInt = 10
    # The flow, in pixels of the network's input, that one step of an input byte stands for.
    step: PositiveFloat


class VideoSpec(Params):
    """A frame's features are the backbone's output bytes, and then the flow stream's.

    `head` takes the features as they are. With a `Recurrence` as its last layer, it takes the last
    `hd.window` frames [window, 1, features], and the classifier gets all its outputs as one clip.
    Otherwise it takes one frame [1, 1, features], and the classifier slides its own window.
    """

    backbone: Network
    preprocessing: Preprocessing
    flow: FlowStream | None = None
    head: Network
    hd: HdSpec
    counters: Int16s
    # Every this many frames of a video, one is used.
    frame_stride: PositiveInt
    engine: Engine
    head_engine: Engine
    # How the model was trained; for the record only.
    training: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check(self) -> Self:
        streams = [self.backbone, *([self.flow.network] if self.flow else [])]
        features = sum(math.prod(output_of(network).shape) for network in streams)
        steps = self.hd.window if self.recurrent else 1
        if (input_of(self.head).shape, output_of(self.head).shape) != (
            (steps, 1, features),
            (steps, 1, self.hd.features),
        ):
            raise ValueError("the head does not fit the backbone and the classifier")
        if self.image.channels not in (1, 3) or self.hd.items != "generated":
            raise ValueError(
                "a video model takes grey or RGB frames, and generates its item vectors"
            )
        if self.engine.bus_bits != self.head_engine.bus_bits:
            raise ValueError("the two engines share a bus, so their bus_bits must agree")
        return self

    def check_frame(self, frame: "Frame") -> None:
        wanted = {"pixels": self.image, "flow": self.flow and input_of(self.flow.network).shape}
        for name, shape in wanted.items():
            given = getattr(frame, name)
            require(
                given is None
                if shape is None
                else getattr(given, "dtype", None) == np.uint8 and given.shape == shape,
                f"a frame's {name} must be {f'bytes of shape {list(shape)}' if shape else None}",
            )

    @property
    def recurrent(self) -> bool:
        return isinstance(self.head.layers[-1], Recurrence)

    @property
    def image(self) -> Shape:
        return input_of(self.backbone).shape

    @property
    def pixel_table(self) -> NDArray[np.uint8]:
        """[channels, 256]: a pixel's value to the backbone's input byte."""
        tensor, how = input_of(self.backbone), self.preprocessing
        values = (np.arange(MAX_CODE + 1)[:, None] / MAX_CODE - how.mean) / how.std
        return (np.rint(values / tensor.scale) + tensor.zero).clip(0, MAX_CODE).astype(np.uint8).T


@dataclass(frozen=True, eq=False, kw_only=True)
class VideoModel(Model):
    kind: ClassVar[str] = "video"

    spec: VideoSpec

    def __post_init__(self) -> None:
        _ = self.classifier

    @cached_property
    def classifier(self) -> HdModel:
        """It takes the head's bytes unscaled."""
        zeros = np.zeros(self.spec.hd.features)
        return HdModel(
            spec=self.spec.hd, offset=zeros, scale=zeros + 1, counters=self.spec.counters
        )

    def with_classifier(self, classifier: HdModel) -> "VideoModel":
        changes = {"hd": classifier.spec, "counters": classifier.counters}
        return VideoModel(spec=self.spec.model_copy(update=changes))


class Frame(NamedTuple):
    """One sampled frame, at the networks' size."""

    # [height, width, channels], in the backbone's channel order.
    pixels: NDArray[np.uint8]
    # The flow stream's input bytes [height, width, 2 * fields].
    flow: NDArray[np.uint8] | None = None
    clip_start: bool = False


@dataclass(frozen=True, eq=False)
class Programs:
    """`per_frame` is the part of the head that runs once a frame, `per_window` the rest."""

    backbone: Program
    flow: Program | None
    per_frame: Program
    per_window: Program | None

    @property
    def by_name(self) -> dict[str, Program]:
        """Those that the model has."""
        return {name: program for name, program in vars(self).items() if program}
