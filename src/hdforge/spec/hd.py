"""A trained HD classifier, and what it says of a frame."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from typing import Any, ClassVar, Literal, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import Field, model_validator

from hdforge.spec.model import ClassNames, Model
from hdforge.spec.params import Params, ceil_div, index_bits, require

MAX_FEATURES = 2048
MIN_DIMENSIONS, MAX_DIMENSIONS = 256, 16384
MAX_WINDOW = 256
FEATURE_BITS = 8
# Generated level vectors change in blocks of this many dimensions, which share their comparators.
BLOCK = 16


@dataclass(frozen=True)
class Lfsr:
    """The bits s[i + 31] = s[i + tap] ^ s[i]; bit i of `state` is s[i]."""

    DEGREE: ClassVar[int] = 31

    tap: int
    state: int

    @classmethod
    def seeded(cls, seed: int, *, tap: int) -> Self:
        digest = hashlib.sha256(f"{seed} {tap}".encode()).digest()
        return cls(tap, 1 + int.from_bytes(digest, "big") % ((1 << cls.DEGREE) - 1))


class HdShape(Params):
    """What the hardware has built in."""

    dimensions: int = Field(default=4096, ge=MIN_DIMENSIONS, le=MAX_DIMENSIONS)
    window: int = Field(default=1, ge=1, le=MAX_WINDOW)
    levels: int = Field(default=16, ge=2, le=1 << FEATURE_BITS)
    counter_bits: int = Field(default=16, ge=2, le=16)
    items: Literal["generated", "stored"] = "generated"
    seed: int = Field(default=0, ge=0)

    @model_validator(mode="after")
    def _check_levels(self) -> Self:
        if self.levels.bit_count() != 1 or self.levels > self.blocks:
            raise ValueError(
                f"levels is {self.levels}; it must be a power of two, at most dimensions / {BLOCK}"
            )
        return self

    @property
    def blocks(self) -> int:
        return ceil_div(self.dimensions, BLOCK)

    @property
    def level_bits(self) -> int:
        """A feature's level is this many of its top bits."""
        return index_bits(self.levels)

    @property
    def counter_range(self) -> tuple[int, int]:
        half = 1 << self.counter_bits - 1
        return -half, half - 1

    # Position k at dimension d is shifts[k + d] ^ signs[k]. Both polynomials are primitive, and
    # they differ so that the XOR is not a shift of either sequence.
    @property
    def shifts(self) -> Lfsr:
        return Lfsr.seeded(self.seed, tap=3)

    @property
    def signs(self) -> Lfsr:
        return Lfsr.seeded(self.seed, tap=6)


class HdSpec(HdShape):
    features: int = Field(ge=1, le=MAX_FEATURES)
    classes: ClassNames
    # If it was trained on a table: the features' names in its header, and its label column.
    columns: tuple[str, ...] = ()
    label_column: int | str | None = None
    # How the model was trained; for the record only.
    training: dict[str, Any] = Field(default_factory=dict)

    @model_validator(mode="after")
    def _check_columns(self) -> Self:
        if len(self.columns) not in (0, self.features):
            raise ValueError(f"{len(self.columns)} column names for {self.features} features")
        return self


def _no_items() -> NDArray[np.bool_]:
    return np.zeros((0, 0), bool)


@dataclass(frozen=True, eq=False, kw_only=True)
class HdModel(Model):
    """K features, D dimensions.

    offset, scale  [K]           a value v becomes round((v - offset) * scale), clipped to 8 bits
    counters       [classes, D]  a class's exemplar is `counters > 0`
    positions      [K, D]        bool; empty unless the items are stored
    level_vectors  [levels, D]   likewise
    """

    kind: ClassVar[str] = "hd"

    spec: HdSpec
    offset: NDArray[np.float64]
    scale: NDArray[np.float64]
    counters: NDArray[np.int16]
    positions: NDArray[np.bool_] = field(default_factory=_no_items)
    level_vectors: NDArray[np.bool_] = field(default_factory=_no_items)

    def __post_init__(self) -> None:
        spec, stored = self.spec, self.spec.items == "stored"
        expected = {
            "offset": ((spec.features,), np.float64),
            "scale": ((spec.features,), np.float64),
            "counters": ((len(spec.classes), spec.dimensions), np.int16),
            "positions": ((spec.features, spec.dimensions) if stored else (0, 0), np.bool_),
            "level_vectors": ((spec.levels, spec.dimensions) if stored else (0, 0), np.bool_),
        }
        for name, form in expected.items():
            array = getattr(self, name)
            require(
                (array.shape, array.dtype) == form, f"array '{name}' has the wrong shape or type"
            )
        require(np.isfinite([self.offset, self.scale]).all(), "the feature scaling is not finite")
        low, high = spec.counter_range
        require(
            ((low <= self.counters) & (self.counters <= high)).all(),
            f"a counter does not fit {spec.counter_bits} bits",
        )

    def with_classes(self, classes: Sequence[str], counters: NDArray[np.int16]) -> Self:
        spec = HdSpec.parse(self.spec.model_dump() | {"classes": classes}, source="the model")
        return replace(self, spec=spec, counters=counters)

    @property
    def table_bits(self) -> int:
        """The exemplars."""
        return self.counters.size

    @property
    def model_bits(self) -> int:
        """What inference needs: the exemplars, and the stored items or the generators' states."""
        return self.table_bits + (self.positions.size + self.level_vectors.size or 2 * Lfsr.DEGREE)


@dataclass(frozen=True, kw_only=True)
class Match:
    """Distances are sums over the window. A class is None where the model has too few."""

    label: int | None
    distance: int | None
    runner_up: int | None
    runner_up_distance: int | None
    # Frames in the window, this one included.
    frames: int
    full: bool
    # The frame was bundled into a class, or caused a correction.
    learned: bool
