"""NumPy arrays as fields of `Params`. A model file keeps them beside its JSON, by name."""

from typing import Annotated, Any

import numpy as np
from numpy.typing import DTypeLike, NDArray
from pydantic import PlainSerializer, PlainValidator, SerializationInfo, ValidationInfo


def _store(array: NDArray[Any], info: SerializationInfo) -> object:
    if info.context is None:
        return array
    name = f"array_{len(info.context)}"
    info.context[name] = array
    return name


def _holding(dtype: DTypeLike) -> PlainValidator:
    def check(value: object, info: ValidationInfo) -> NDArray[Any]:
        given = np.asarray(info.context(value) if info.context else value)
        converted = given.astype(dtype, copy=False)
        if not (converted is given or np.array_equal(converted, given)):
            raise ValueError(f"its values do not fit {np.dtype(dtype)}")
        if converted.dtype.kind == "f" and not np.isfinite(converted).all():
            raise ValueError("its values are not all finite")
        return converted

    return PlainValidator(check)


_STORED = PlainSerializer(_store)

Bytes = Annotated[NDArray[np.uint8], _holding(np.uint8), _STORED]
Int16s = Annotated[NDArray[np.int16], _holding(np.int16), _STORED]
Int32s = Annotated[NDArray[np.int32], _holding(np.int32), _STORED]
Floats = Annotated[NDArray[np.float64], _holding(np.float64), _STORED]
