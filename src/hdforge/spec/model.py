"""What every kind of model has in common."""

from dataclasses import dataclass
from typing import Annotated, ClassVar

from pydantic import AfterValidator, Field

MAX_CLASSES = 256


def _distinct(names: tuple[str, ...]) -> tuple[str, ...]:
    if len(set(names)) != len(names):
        raise ValueError("class names must differ")
    return names


ClassNames = Annotated[tuple[str, ...], Field(max_length=MAX_CLASSES), AfterValidator(_distinct)]


@dataclass(frozen=True, eq=False, kw_only=True)
class Model:
    """A subclass has one `Params` field called `spec`; its other fields are NumPy arrays."""

    kind: ClassVar[str]
