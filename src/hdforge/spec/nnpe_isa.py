"""The NNPE's instruction set. docs/nnpe-programs.md says what each instruction does."""

import dataclasses
from dataclasses import dataclass, field
from enum import IntEnum
from typing import Any, Self

import numpy as np

from hdforge.spec.errors import InputError

INSTRUCTION_BYTES = 64
PLACE_BITS = 20

# One channel's settings for the output stage, as they lie in a stream.
CHANNEL = np.dtype(
    [("bias", "<i4"), ("multiplier", "<i2"), ("shift", "u1"), ("residual_multiplier", "u1")]
)


class Opcode(IntEnum):
    """Neither blank nor erased memory is an instruction."""

    CHECK = 1
    END = 2
    LOAD = 3
    STORE = 4
    CONV = 5
    POOL = 6
    CELL = 7


class Plane(IntEnum):
    """The parts of CELL's block, `row` granules each."""

    INPUT_GATE = 0
    OUTPUT_GATE = 1
    FORGET_GATE = 2
    CANDIDATE = 3
    CELL_LOW = 4
    CELL_HIGH = 5
    OUTPUT = 6


@dataclass(frozen=True)
class Encoding:
    bits: int
    # The field holds the value less this, so that a count cannot be 0.
    least: int = 0
    signed: bool = False


def _field(bits: int, *, least: int = 0, signed: bool = False) -> Any:
    return field(default=least, metadata={"encoding": Encoding(bits, least, signed)})


@dataclass(frozen=True, kw_only=True)
class Instruction:
    """The fields in their order from bit 0. Places in the buffers count granules."""

    opcode: int = _field(4)

    # External memory: bytes from PROGRAM, or with `in_data` from DATA. CHECK: the engine's shape.
    external: int = _field(32)
    in_data: int = _field(1)
    beats: int = _field(24, least=1)

    # The source has `extent` granules, in rows of `row`. A granule is read at source + y + x if
    # 0 <= y < extent and 0 <= x < row, and is otherwise filled with `pad`.
    source_buffer: int = _field(2)
    source: int = _field(PLACE_BITS)
    extent: int = _field(PLACE_BITS)
    row: int = _field(PLACE_BITS)
    pad: int = _field(8)
    y_start: int = _field(PLACE_BITS, signed=True)
    y_step: int = _field(PLACE_BITS)
    y_tap_step: int = _field(PLACE_BITS)
    x_start: int = _field(PLACE_BITS, signed=True)
    x_step: int = _field(PLACE_BITS)
    x_tap_step: int = _field(PLACE_BITS)
    x_tile_step: int = _field(12)

    # The loops, outermost first. `words` is the product of the last three.
    tiles: int = _field(14, least=1)
    height: int = _field(13, least=1)
    width: int = _field(13, least=1)
    y_taps: int = _field(10, least=1)
    x_taps: int = _field(10, least=1)
    vectors: int = _field(14, least=1)
    words: int = _field(20, least=1)
    last_tile_granules: int = _field(6, least=1)

    weight_bits: int = _field(2, least=1)
    maximum: int = _field(1)
    pool_shift: int = _field(1)

    target_buffer: int = _field(2)
    target: int = _field(PLACE_BITS)
    target_x_step: int = _field(PLACE_BITS)
    target_y_step: int = _field(PLACE_BITS)
    add_residual: int = _field(1)
    residual_buffer: int = _field(2)
    residual: int = _field(PLACE_BITS)
    residual_x_step: int = _field(PLACE_BITS)
    residual_y_step: int = _field(PLACE_BITS)
    low: int = _field(8)
    high: int = _field(8)
    table: int = _field(1)

    def encode(self) -> bytes:
        word, position = 0, 0
        for name, code in ENCODINGS.items():
            value, half = int(getattr(self, name)) - code.least, code.signed << code.bits - 1
            if not -half <= value < (1 << code.bits) - half:
                raise InputError(f"its {name} of {value + code.least:,} is past the engine's limit")
            word |= value % (1 << code.bits) << position
            position += code.bits
        return word.to_bytes(INSTRUCTION_BYTES, "little")

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        word, values = int.from_bytes(encoded, "little"), {}
        for name, code in ENCODINGS.items():
            word, value = divmod(word, 1 << code.bits)
            half = code.signed << code.bits - 1
            values[name] = (value ^ half) - half + code.least
        return cls(**values)


ENCODINGS: dict[str, Encoding] = {
    each.name: each.metadata["encoding"] for each in dataclasses.fields(Instruction)
}
