"""The whole system's hardware parameters and register map."""

import math
from collections.abc import Mapping
from dataclasses import dataclass
from enum import IntEnum, IntFlag
from typing import Any, Self

from hdforge.spec.hd_core import HdCoreSpec, HdHardware
from hdforge.spec.nnpe import DataLayout
from hdforge.spec.nnpe_engine import ENGINE_KEYS, Engine
from hdforge.spec.registers import Identity, kind_id, shape_id
from hdforge.spec.video import Programs, VideoModel

KIND_ID = kind_id("HYDR")
# Of a byte's address within a window: enough for the largest classifier.
WINDOW_BITS = 25
REGISTER_BITS = WINDOW_BITS + 2
# Each of these cores takes `aclk` through a wire NAME_clk, which may be stopped while it is idle.
GATEABLE = ("backbone", "head", "classifier")

# A key of `--set`, or of a manifest's `hardware`, starts with the prefix of its core.
BACKBONE_PREFIX, HEAD_PREFIX, CLASSIFIER_PREFIX = "", "head.", "hd."
_KEYS = {
    BACKBONE_PREFIX: ENGINE_KEYS,
    HEAD_PREFIX: ENGINE_KEYS,
    CLASSIFIER_PREFIX: tuple(HdHardware.model_fields),
}
SYSTEM_KEYS = tuple(prefix + key for prefix, keys in _KEYS.items() for key in keys)


def core_settings(settings: Mapping[str, Any], prefix: str) -> dict[str, Any]:
    """One core's settings, without its prefix."""
    return {
        key.removeprefix(prefix): value
        for key, value in settings.items()
        if prefix == max(filter(key.startswith, _KEYS), key=len)
    }


def classifier_hardware(settings: Mapping[str, Any]) -> HdHardware:
    own = core_settings(settings, CLASSIFIER_PREFIX)
    return HdHardware.parse(own, source=f"--set {CLASSIFIER_PREFIX}")


class Window(IntEnum):
    """The top two address bits. The last three are the cores' own register maps."""

    SYSTEM = 0
    BACKBONE = 1
    HEAD = 2
    CLASSIFIER = 3


class Register(IntEnum):
    KIND = Identity.KIND
    SHAPE = Identity.SHAPE
    # Bits of `Source`: what wants the host, and which of those raise `irq`.
    PENDING = 0x08
    ENABLE = 0x0C
    SOURCE = 0x10
    TARGET = 0x14
    # The byte that pads an image to whole folds.
    PAD = 0x18
    COMMAND = 0x1C
    # Four words of the classifier's last result, and then its flags.
    RESULT = 0x20
    FLAGS = 0x30
    # A word for each channel and pixel value; it can only be written.
    TABLE = 0x1000


class Source(IntFlag):
    STREAMER = 1
    BACKBONE = 2
    HEAD = 4
    CLASSIFIER = 8
    # Comes with STREAMER, and raises no interrupt of its own.
    BUS_ERROR = 16


class Command(IntEnum):
    """Each clears STREAMER and BUS_ERROR; all but the first set STREAMER when they end."""

    ACKNOWLEDGE = 0
    PREPROCESS = 1
    CLASSIFY = 2
    CLASSIFY_NEW_CLIP = 3


@dataclass(frozen=True, eq=False, kw_only=True)
class SystemSpec:
    engine: Engine
    head_engine: Engine
    classifier: HdCoreSpec
    # The backbone's input, which the pre-processor writes, and the head's output.
    image: DataLayout
    vectors: DataLayout

    @classmethod
    def of(cls, model: VideoModel, programs: Programs, hardware: HdHardware) -> Self:
        return cls(
            engine=model.spec.engine,
            head_engine=model.spec.head_engine,
            classifier=HdCoreSpec(model.classifier, hardware),
            image=programs.backbone.input,
            vectors=(programs.per_window or programs.per_frame).output,
        )

    @property
    def pixel_bytes(self) -> int:
        return math.prod(self.image.shape)

    def base(self, window: Window) -> int:
        return window << WINDOW_BITS

    @property
    def shape_id(self) -> int:
        """The cores inside have identities of their own."""
        return shape_id([*self.image.shape, *self.image.stored, *self.vectors.stored])
