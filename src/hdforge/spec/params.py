"""The base of every parameter object, and the one place where users' settings are checked."""

import difflib
import re
import reprlib
from collections.abc import Iterable, Mapping, Sequence
from typing import Annotated, Any, Self

from pydantic import (
    BaseModel,
    BeforeValidator,
    ByteSize,
    ConfigDict,
    PositiveInt,
    TypeAdapter,
    ValidationError,
    model_validator,
)

from hdforge.spec.errors import InputError


def _both_axes(value: object) -> object:
    if isinstance(value, str) and "x" in value.lower():
        return value.lower().split("x")
    return value if isinstance(value, list | tuple) else (value, value)


# (height, width); users may write `5`, `[5, 7]` or `5x7`.
Extent = Annotated[tuple[PositiveInt, PositiveInt], BeforeValidator(_both_axes)]


def _bytes(value: object) -> object:
    if not isinstance(value, str):
        return value
    # pydantic alone stops at the comma, and takes "1,5 KiB" for one byte.
    if not re.fullmatch(r"\s*\d*\.?\d+\s*[A-Za-z]*\s*", value):
        raise ValueError("write a size as 8192, 8 KiB or 1.5 MiB, with no commas")
    if re.search(r"[KMG]i?b\s*$", value):
        raise ValueError("write B for bytes, as in 8 KiB, or bit for bits, as in 64 Kibit")
    return int(TypeAdapter(ByteSize).validate_python(value))


# Bytes; users may write `8192` or `8 KiB`.
Size = Annotated[int, BeforeValidator(_bytes)]

# YAML's aliases can nest a short text into an enormous value.
_SHORT = reprlib.Repr()
_SHORT.maxlevel, _SHORT.maxstring, _SHORT.maxlist, _SHORT.maxtuple = 2, 200, 12, 12


class Params(BaseModel):
    """Frozen parameters that refuse unknown keys."""

    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    @model_validator(mode="before")
    @classmethod
    def _refuse_yes_and_no(cls, values: object) -> object:
        # pydantic would take True for 1.
        for key, value in values.items() if isinstance(values, dict) else ():
            field = cls.model_fields.get(key)
            if isinstance(value, bool) and field and field.annotation not in (bool, bool | None):
                raise ValueError(f"{key} is {value}: yes or no makes no sense here")
        return values

    @classmethod
    def parse(cls, values: Mapping[str, Any], *, source: str, context: object = None) -> Self:
        """Validate `values`; an error names `source`, the key and what is wrong with it."""
        try:
            return cls.model_validate(values, context=context)
        except ValidationError as error:
            raise InputError(f"{source}: {cls._explain(error)}") from None

    @classmethod
    def _explain(cls, error: ValidationError) -> str:
        # A misspelt key also makes the real one missing; the spelling is the cause.
        fault = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
        key = ".".join(part for part in fault["loc"] if isinstance(part, str))
        if fault["type"] == "extra_forbidden":
            return _unknown(key, list(cls.model_fields))
        reason = fault["msg"].removeprefix("Value error, ")
        if not key or fault["type"] == "missing":
            return f"{key}: {reason}".removeprefix(": ")
        return f"{key} is {_SHORT.repr(fault['input'])}: {reason[0].lower()}{reason[1:]}"


def require(condition: object, message: str) -> None:
    if not condition:
        raise InputError(message)


def require_known(keys: Iterable[str], known: Sequence[str], *, source: str) -> None:
    for key in keys:
        require(key in known, f"{source}: {_unknown(key, known)}")


def _unknown(key: str, known: Sequence[str]) -> str:
    close = difflib.get_close_matches(key, known, n=1)
    hint = f"did you mean '{close[0]}'?" if close else f"the keys are {', '.join(known)}"
    return f"unknown key '{key}'; {hint}"


def ceil_div(dividend: int, divisor: int) -> int:
    return -(-dividend // divisor)


def index_bits(count: int) -> int:
    """Bits that tell `count` things apart."""
    return (count - 1).bit_length()


def field_bits(count: int) -> int:
    """As `index_bits`, but never 0: Verilog has no empty signals."""
    return max(index_bits(count), 1)


def power_of_two_from(least: int) -> int:
    return 1 << index_bits(least)
