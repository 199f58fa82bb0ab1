"""One ONNX node with its inputs' values, as the operators' handlers see it."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray

from hdforge.compiler.graph import Array
from hdforge.compiler.onnx_import.refusals import RefusedError, accept
from hdforge.compiler.onnx_import.view import View

Value = View | NDArray[Any]


def label(proto: onnx.NodeProto) -> str:
    """A node need not have a name, but its first output has one."""
    return str(proto.name or next(filter(None, proto.output), proto.op_type))


@dataclass(frozen=True)
class Node:
    proto: onnx.NodeProto
    inputs: Sequence[Value | None]
    # The names of all values on which the network's result depends.
    needed: Collection[str]

    @property
    def name(self) -> str:
        return label(self.proto)

    @property
    def operator(self) -> str:
        return str(self.proto.op_type)

    def attribute(self, name: str, default: Any = None) -> Any:
        for each in self.proto.attribute:
            if each.name == name:
                return _decoded(onnx.helper.get_attribute_value(each))
        return default

    def choice(self, name: str, *allowed: Any) -> Any:
        """An attribute that must be one of `allowed`, of which the first is its default."""
        value = self.attribute(name, allowed[0])
        accept(value in allowed, f"attribute {name}={value!r} is not supported")
        return value

    def has(self, index: int) -> bool:
        return index < len(self.inputs) and self.inputs[index] is not None

    def view(self, index: int = 0) -> View:
        value = self.inputs[index]
        if not isinstance(value, View):
            raise RefusedError(f"input '{self.proto.input[index]}' must not be a constant")
        return value

    def constant(self, index: int, role: str, default: Any = None) -> NDArray[Any]:
        if not self.has(index):
            return np.asarray(default)
        value = self.inputs[index]
        if not isinstance(value, np.ndarray):
            raise RefusedError(f"input {role} must be a constant")
        return value

    def integers(self, index: int, role: str, default: Any = ()) -> list[int]:
        return [int(each) for each in self.constant(index, role, default).ravel()]

    def floats(self, index: int, role: str, default: Any = None) -> Array:
        values = self.constant(index, role, default).astype(np.float32, copy=False)
        accept(np.isfinite(values).all(), f"input {role} holds NaN or infinity")
        return values

    def refuse_output(self, index: int, role: str) -> None:
        is_used = index < len(self.proto.output) and self.proto.output[index] in self.needed
        accept(not is_used, f"output {role} is not supported")


def _decoded(value: Any) -> Any:
    if isinstance(value, list):
        return [_decoded(each) for each in value]
    return value.decode(errors="replace") if isinstance(value, bytes) else value


Handler = Callable[[Any, Node], Value | tuple[Value, ...]]
