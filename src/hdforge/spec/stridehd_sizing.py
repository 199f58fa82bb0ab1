"""From a model and its hardware settings to a StrideHD core that holds it."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Literal

from pydantic import BeforeValidator, Field

from hdforge.spec.image import MAX_IMAGE_SIDE
from hdforge.spec.model import MAX_CLASSES
from hdforge.spec.params import Params, ceil_div, index_bits, require
from hdforge.spec.stridehd import MAX_ADDRESS_BITS, MAX_LEVELS, MAX_LOOKUPS, MAX_SCORE, StrideModel
from hdforge.spec.stridehd_core import StrideCoreSpec, StrideHardware
from hdforge.spec.stridehd_folded import TAP_LEVEL_AT, Capacity

MAX_TABLE_WORDS = 1 << 24
_DEFAULT_LANES = 4
# What an iCE40 UP5K can spare of its block RAM for copies of the image.
_DEFAULT_FEATURE_BITS = 24 * 4096


def _up_to(most: int) -> object:
    return Field(ge=1, le=most)


# `--set` gives text, which pydantic reads as a number for an int but not for a Literal.
_TYPED = BeforeValidator(lambda v: int(v) if isinstance(v, str) and v.strip().isdecimal() else v)


class FoldedHardware(Params):
    """What `--set` changes. A capacity that is left out is what the model needs."""

    architecture: Literal["folded"] = "folded"
    tables: Literal["loadable"] = "loadable"
    lanes: Annotated[int, _up_to(64)] | None = None
    max_side: Annotated[int, _up_to(MAX_IMAGE_SIDE)] | None = None
    max_channels: Annotated[Literal[1, 3], _TYPED] | None = None
    max_pixel_bits: Annotated[Literal[8, 16], _TYPED] | None = None
    max_features: Annotated[int, _up_to(1 << TAP_LEVEL_AT)] | None = None
    max_levels: Annotated[int, _up_to(MAX_LEVELS)] | None = None
    max_patterns: Annotated[int, _up_to(MAX_LOOKUPS)] | None = None
    max_rows: Annotated[int, _up_to(MAX_LOOKUPS)] | None = None
    max_address_bits: Annotated[int, _up_to(MAX_ADDRESS_BITS)] | None = None
    max_columns: Annotated[int, _up_to(MAX_CLASSES)] | None = None
    max_placements: Annotated[int, _up_to(MAX_SCORE)] | None = None
    max_classes: Annotated[int, _up_to(MAX_CLASSES)] | None = None


def needs(model: StrideModel) -> dict[str, int]:
    """The least value of each capacity that holds `model`."""
    image, (height, width) = model.spec.image, model.spec.pooled
    return {
        "max_side": max(image.height, image.width),
        "max_channels": image.channels,
        "max_pixel_bits": image.pixel_bits,
        "max_features": height * width * image.channels,
        "max_levels": model.levels,
        "max_patterns": model.patterns,
        "max_rows": model.rows,
        "max_address_bits": model.address_bits,
        "max_columns": model.columns,
        "max_placements": len(model.placements),
        "max_classes": len(model.spec.classes),
    }


def capacity_for(model: StrideModel, hardware: FoldedHardware) -> Capacity:
    given = hardware.model_dump(exclude_none=True, exclude={"architecture", "tables"})
    sizes = needs(model) | given
    # Room for larger images or more classes is of little use without these.
    implied = {}
    if given.keys() & {"max_side", "max_channels"}:
        height, width = (ceil_div(sizes["max_side"], pool) for pool in model.spec.pool)
        implied["max_features"] = min(height * width * sizes["max_channels"], 1 << TAP_LEVEL_AT)
    if model.columns == len(model.spec.classes):
        implied["max_columns"] = sizes["max_classes"]
    sizes |= implied | given
    copy_bits = sizes["max_levels"].bit_length() * 2 << index_bits(sizes["max_features"])
    affordable = _DEFAULT_FEATURE_BITS // (sizes["max_address_bits"] * copy_bits)
    sizes.setdefault("lanes", max(min(affordable, _DEFAULT_LANES, sizes["max_patterns"]), 1))
    FoldedHardware.parse(sizes, source="the folded core cannot hold this model")
    capacity = Capacity(**sizes)
    require_room(capacity, model)
    words = capacity.lanes * capacity.slices * capacity.windows["tables"].depth
    require(
        words <= MAX_TABLE_WORDS,
        f"the folded core's tables would take {words:,} words; the limit is {MAX_TABLE_WORDS:,}",
    )
    return capacity


def require_room(capacity: Capacity, model: StrideModel) -> None:
    room = capacity.as_settings
    short = [f"{k}={v} (it has {room[k]})" for k, v in needs(model).items() if v > room[k]]
    require(not short, f"the model does not fit the core, which would need {', '.join(short)}")


@dataclass(frozen=True, eq=False)
class FoldedCoreSpec:
    """A model on a folded core, with what a host needs to know of the streams."""

    model: StrideModel
    capacity: Capacity

    loadable: ClassVar[bool] = True
    beat_bytes: ClassVar[int] = 1

    @property
    def beats(self) -> int:
        image = self.model.spec.image
        return image.pixels * image.channels * image.pixel_bits // 8

    @property
    def result_bytes(self) -> int:
        return self.capacity.result_bytes

    @property
    def shape_id(self) -> int:
        return self.capacity.shape_id

    @property
    def settings(self) -> dict[str, Any]:
        return FoldedHardware.model_validate(self.capacity.as_settings).model_dump()


def stride_hardware(settings: Mapping[str, Any], *, source: str) -> StrideHardware | FoldedHardware:
    # It decides which other keys there are, so a slip in it is reported first.
    named = {key: value for key, value in settings.items() if key == "architecture"}
    is_folded = StrideHardware.parse(named, source=source).architecture == "folded"
    return (FoldedHardware if is_folded else StrideHardware).parse(settings, source=source)


def core_spec(
    model: StrideModel, settings: Mapping[str, Any], *, source: str = "--set"
) -> StrideCoreSpec | FoldedCoreSpec:
    """For the architecture that `settings` name."""
    hardware = stride_hardware(settings, source=source)
    if isinstance(hardware, StrideHardware):
        return StrideCoreSpec(model, hardware)
    return FoldedCoreSpec(model, capacity_for(model, hardware))
