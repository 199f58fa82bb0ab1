"""A trained StrideHD model.

The paper's model is the case with one placement, in which every pattern votes for every class.
"""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, ClassVar

import numpy as np
from numpy.typing import NDArray
from pydantic import Field

from hdforge.spec.image import ImageSpec
from hdforge.spec.model import ClassNames, Model
from hdforge.spec.params import Extent, Params, ceil_div, index_bits, require

MAX_ADDRESS_BITS = 16
MAX_TABLE_BITS = 64 * 8 << 20
MAX_LEVELS = 255
MAX_SCORE = 65535
# Table reads for one image: the hardware has a read port for each.
MAX_LOOKUPS = 1 << 18


class StrideSpec(Params):
    image: ImageSpec
    classes: ClassNames = Field(min_length=2)
    pool: Extent = (1, 1)
    # How the model was trained; for the record only.
    training: dict[str, Any] = Field(default_factory=dict)

    @property
    def pooled(self) -> tuple[int, int]:
        """Height and width after pooling; a partial pool at the edge counts."""
        return ceil_div(self.image.height, self.pool[0]), ceil_div(self.image.width, self.pool[1])


def require_table_size(bits: int) -> None:
    require(
        bits <= MAX_TABLE_BITS,
        f"the tables would take {bits / 2**23:,.1f} MiB; the limit is {MAX_TABLE_BITS >> 23} MiB",
    )


@dataclass(frozen=True, eq=False, kw_only=True)
class StrideModel(Model):
    """L patterns, each of M tables with B address bits and V one-bit columns.

    thresholds  [channels, levels]  plane `channel * levels + level` is `pixel > threshold`
    taps        [L, M, B, 3]        (plane, y, x) in the pooled planes, address MSB first
    placements  [P, 2]              (dy, dx) added to every tap; a pattern votes at each
    tables      [L, M, 2^B, V]      bool
    votes_for   [L, V]              the class of each column
    """

    kind: ClassVar[str] = "stridehd"

    spec: StrideSpec
    thresholds: NDArray[np.integer]
    taps: NDArray[np.integer]
    placements: NDArray[np.integer]
    tables: NDArray[np.bool_]
    votes_for: NDArray[np.integer]

    def __post_init__(self) -> None:
        self._check_shapes()
        require(
            self.address_bits <= MAX_ADDRESS_BITS,
            f"a table has at most {MAX_ADDRESS_BITS} address bits",
        )
        require(self.levels <= MAX_LEVELS, f"a model has at most {MAX_LEVELS} levels")
        require_table_size(self.table_bits)
        lookups = self.patterns * self.rows * len(self.placements)
        require(lookups <= MAX_LOOKUPS, f"{lookups:,} table reads; the limit is {MAX_LOOKUPS:,}")
        self._check_ranges()

    def _check_shapes(self) -> None:
        ranks = {"thresholds": 2, "taps": 4, "placements": 2, "tables": 4, "votes_for": 2}
        for name, rank in ranks.items():
            array = getattr(self, name)
            kinds = "b" if name == "tables" else "iu"
            require(
                array.ndim == rank and array.size and array.dtype.kind in kinds,
                f"array '{name}' has the wrong shape or type",
            )
        require(
            len(self.thresholds) == self.spec.image.channels
            and self.taps.shape[3] == 3
            and self.placements.shape[1] == 2
            and self.tables.shape[:3] == (self.patterns, self.rows, 1 << self.address_bits)
            and self.votes_for.shape == (self.patterns, self.columns),
            "the shapes of the model's arrays disagree",
        )

    def _check_ranges(self) -> None:
        require(
            self.thresholds.min() >= 0 and self.thresholds.max() <= self.spec.image.max_value,
            "a threshold lies outside the pixel range",
        )
        reach = self.taps.reshape(-1, 3).max(0).astype(int) + np.r_[0, self.placements.max(0)]
        require(
            min(self.taps.min(), self.placements.min()) >= 0 and (reach < self.feature_shape).all(),
            "a tap lies outside the pooled image",
        )
        require(
            self.votes_for.min() >= 0 and self.votes_for.max() < len(self.spec.classes),
            "a table votes for an unknown class",
        )
        require(self.max_score <= MAX_SCORE, f"a class has at most {MAX_SCORE:,} voters")

    @property
    def levels(self) -> int:
        return self.thresholds.shape[1]

    @property
    def feature_shape(self) -> tuple[int, int, int]:
        return self.thresholds.size, *self.spec.pooled

    @property
    def patterns(self) -> int:
        return self.taps.shape[0]

    @property
    def rows(self) -> int:
        return self.taps.shape[1]

    @property
    def address_bits(self) -> int:
        return self.taps.shape[2]

    @property
    def columns(self) -> int:
        return self.tables.shape[3]

    @cached_property
    def max_score(self) -> int:
        return int(np.bincount(self.votes_for.ravel().astype(int)).max()) * len(self.placements)

    @property
    def score_bits(self) -> int:
        return self.max_score.bit_length()

    @property
    def table_bits(self) -> int:
        return self.tables.size

    @property
    def model_bits(self) -> int:
        """Tables, thresholds, taps, placements and vote lists, each field at its least width."""
        planes, height, width = self.feature_shape
        classes = len(self.spec.classes)
        votes_for_all = self.columns == classes and (self.votes_for == np.arange(classes)).all()
        return (
            self.table_bits
            + self.thresholds.size * self.spec.image.pixel_bits
            + self.taps[..., 0].size * index_bits(planes * height * width)
            + len(self.placements) * index_bits(height * width)
            + (0 if votes_for_all else self.votes_for.size * index_bits(classes))
        )
