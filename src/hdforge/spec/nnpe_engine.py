"""The shape of an NNPE, its presets and its registers."""

from collections.abc import Mapping
from enum import IntEnum, IntFlag
from typing import Any, Self

from pydantic import Field, model_validator

from hdforge.spec.nnpe_numbers import MAX_WEIGHT_BITS
from hdforge.spec.params import Params, Size, ceil_div, power_of_two_from, require
from hdforge.spec.registers import Identity, kind_id, shape_id

KIND_ID = kind_id("NNPE")
BUFFERS = 3
MAX_BUFFER_GRANULES = 1 << 18
# Bias, multiplier, shift and residual multiplier.
CHANNEL_BITS = 64
# Bursts end at multiples of this many beats, which keeps them inside AXI4's 4 KiB.
BURST_BEATS = 64
# The two base addresses are multiples of this.
BASE_ALIGNMENT = 64
ADDRESS_BITS = 32
REGISTER_ADDRESS_BITS = 6


class Engine(Params):
    """`arrays` SACC arrays of `lanes` lanes, each cut into `segments` dot products.

    All segments read the same `vector` bytes, and each gives one of a tile's `rows` channels.
    `output_lanes` channels pass the output stage in a cycle; that many bytes are a granule, the
    unit in which the buffers are addressed.
    """

    arrays: int = Field(ge=1, le=64)
    lanes: int = Field(ge=4, le=1024)
    segments: int = Field(ge=1, le=64)
    output_lanes: int = Field(ge=1, le=64)
    buffer_bytes: Size = Field(ge=64)
    weight_words: int = Field(ge=4, le=1 << 14)
    bus_bits: int = Field(ge=32, le=512)

    @model_validator(mode="after")
    def _check(self) -> Self:
        rules = {
            "lanes / segments must be a power of two from 4 to 256": (
                self.lanes % self.segments == 0
                and _is_power(self.vector)
                and 4 <= self.vector <= 256
            ),
            "output_lanes, weight_words and bus_bits must be powers of two": all(
                map(_is_power, (self.output_lanes, self.weight_words, self.bus_bits))
            ),
            "output_lanes must divide arrays * segments, lanes / segments, bus_bits / 8": not any(
                count % self.output_lanes for count in (self.rows, self.vector, self.bus_bytes)
            ),
            "arrays * segments is at most 64 * output_lanes": self.rows <= 64 * self.output_lanes,
            "buffer_bytes must be a multiple of lanes / segments, and at least twice that": (
                self.buffer_bytes % max(self.vector, 1) == 0
                and self.buffer_bytes >= 2 * self.vector
            ),
            f"buffer_bytes is at most {MAX_BUFFER_GRANULES:,} * output_lanes": (
                self.buffer_granules <= MAX_BUFFER_GRANULES
            ),
        }
        for rule, holds in rules.items():
            if not holds:
                raise ValueError(rule)
        return self

    @property
    def rows(self) -> int:
        return self.arrays * self.segments

    @property
    def vector(self) -> int:
        return self.lanes // self.segments

    @property
    def granule(self) -> int:
        return self.output_lanes

    @property
    def vector_granules(self) -> int:
        return self.vector // self.granule

    @property
    def tile_granules(self) -> int:
        return self.rows // self.granule

    @property
    def buffer_granules(self) -> int:
        return self.buffer_bytes // self.granule

    @property
    def bus_bytes(self) -> int:
        return self.bus_bits // 8

    @property
    def bus_granules(self) -> int:
        return self.bus_bytes // self.granule

    @property
    def entry_beats(self) -> int:
        """Bus beats that hold the output stage's settings for one granule of channels."""
        return ceil_div(self.granule * CHANNEL_BITS, self.bus_bits)

    @property
    def channel_entries(self) -> int:
        """Such entries kept on chip."""
        return max(power_of_two_from(4 * self.tile_granules), 32)

    def word_beats(self, bits: int = MAX_WEIGHT_BITS) -> int:
        """Bus beats that hold one weight for every lane."""
        return ceil_div(self.arrays * self.lanes * bits, self.bus_bits)

    def granules(self, channels: int) -> int:
        return ceil_div(channels, self.granule)

    @property
    def shape_id(self) -> int:
        sizes = [self.rows, self.vector, self.granule, self.buffer_bytes, self.weight_words]
        return shape_id([*sizes, self.bus_bits])

    def changed(self, settings: Mapping[str, Any]) -> "Engine":
        """With `--set`'s keys applied; `preset` among them replaces all the rest first."""
        settings = dict(settings)
        base = preset(settings.pop("preset")) if "preset" in settings else self
        return Engine.parse(base.model_dump() | settings, source="--set")


# What `Engine.changed` takes.
ENGINE_KEYS = ("preset", *Engine.model_fields)


def _is_power(count: int) -> bool:
    return count.bit_count() == 1


_KEYS = ("arrays", "lanes", "segments", "output_lanes", "buffer_bytes", "weight_words", "bus_bits")
_PRESETS = {
    # A buffer holds ResNet50's largest tensor, 56 x 56 x 256.
    "hydrate": (8, 256, 4, 16, 802_816, 256, 256),
    "lstm": (1, 160, 5, 1, 32_768, 256, 256),
    "small": (2, 64, 4, 4, 49_152, 512, 64),
}


def preset(name: str) -> Engine:
    require(name in _PRESETS, f"no engine preset '{name}'; the presets are {', '.join(_PRESETS)}")
    return Engine(**dict(zip(_KEYS, _PRESETS[name], strict=True)))


class Register(IntEnum):
    KIND = Identity.KIND
    SHAPE = Identity.SHAPE
    CONTROL = 0x08
    STATUS = 0x0C
    PROGRAM = 0x10
    DATA = 0x14
    # Where the instruction that ran last lies, in bytes from PROGRAM.
    COUNTER = 0x18
    CYCLES = 0x1C
    STALLS = 0x20


class Control(IntFlag):
    START = 1
    ACKNOWLEDGE = 2


class Status(IntEnum):
    """From DONE on, `irq` is high until the host acknowledges or starts again."""

    IDLE = 0
    BUSY = 1
    DONE = 2
    BUS_ERROR = 3
    ILLEGAL_INSTRUCTION = 4
    WRONG_ENGINE = 5
