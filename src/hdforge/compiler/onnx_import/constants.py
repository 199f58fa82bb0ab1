"""Weights, read when they are needed, and nodes whose inputs are all constants."""

import math
from pathlib import Path
from typing import Any

import numpy as np
import onnx
from numpy.typing import NDArray
from onnx import helper, numpy_helper

from hdforge.compiler.onnx_import.node import Node
from hdforge.compiler.onnx_import.refusals import (
    MAX_ELEMENTS,
    MAX_WEIGHTS,
    RefusedError,
    accept,
    limit,
    one_line,
)

# These are accepted on constants, whether or not the NNPE can run them.
FOLDED = frozenset(
    """Abs Add And Cast CastLike Ceil Clip Concat Constant ConstantOfShape Div Equal Exp Expand
    Flatten Floor Gather Greater Identity Less Log Max Min Mod Mul Neg Not Or Pow Range Reciprocal
    ReduceL2 ReduceMean ReduceProd ReduceSum Relu Reshape Shape Sigmoid Size Slice Split Sqrt
    Squeeze Sub Tanh Tile Transpose Unsqueeze Where""".split()  # noqa: SIM905
)
# Shape inference needs the values of shapes and axes, but not those of weights.
_SHAPE_LENGTH = 64


def read_tensor(tensor: onnx.TensorProto, folder: Path) -> NDArray[Any]:
    limit(math.prod(tensor.dims), MAX_WEIGHTS, f"weights in {tensor.name!r}")
    source = f"constant {tensor.name!r}"
    if onnx.external_data_helper.uses_external_data(tensor):
        location = {entry.key: entry.value for entry in tensor.external_data}.get("location", "")
        source = f"the weight file {location!r}"
        accept((folder / location).exists(), f"{source} is missing; keep it beside the network")
        # Reading stores the bytes in the message, which would keep a second copy alive.
        tensor = onnx.TensorProto.FromString(tensor.SerializeToString())
    try:
        return numpy_helper.to_array(tensor, str(folder))
    except (ValueError, TypeError, KeyError, OSError, onnx.checker.ValidationError) as error:
        raise RefusedError(f"{source} cannot be read: {one_line(error)}") from None


def fold(node: Node, opset: int, folder: Path) -> tuple[NDArray[Any], ...]:
    if node.operator == "Constant" and (value := node.attribute("value")) is not None:
        return (read_tensor(value, folder),)
    if node.operator == "Identity":
        return (node.constant(0, "input"),)
    accept(node.operator in FOLDED, "this operator is not supported on constants alone")
    inputs = {name: node.constant(i, name) for i, name in enumerate(node.proto.input) if name}
    largest = sum(each.size for each in node.inputs if each is not None) + MAX_ELEMENTS
    limit(_output_size(node.proto, inputs, opset), min(largest, MAX_WEIGHTS), "computed constants")
    # Slow to import, and many networks need none of it.
    from onnx.reference import ReferenceEvaluator

    graph = helper.make_graph(
        [node.proto],
        "fold",
        [helper.make_empty_tensor_value_info(name) for name in inputs],
        [helper.make_empty_tensor_value_info(name) for name in node.proto.output],
    )
    return tuple(map(np.asarray, ReferenceEvaluator(graph, opsets={"": opset}).run(None, inputs)))


def _output_size(proto: onnx.NodeProto, inputs: dict[str, NDArray[Any]], opset: int) -> int:
    types = {
        name: helper.make_tensor_type_proto(helper.np_dtype_to_tensor_dtype(each.dtype), each.shape)
        for name, each in inputs.items()
    }
    data = {
        name: numpy_helper.from_array(each)
        for name, each in inputs.items()
        if each.size <= _SHAPE_LENGTH
    }
    outputs = onnx.shape_inference.infer_node_outputs(
        onnx.defs.get_schema(proto.op_type, opset),
        proto,
        types,
        data,
        opset_imports=[helper.make_opsetid("", opset)],
    )
    shapes = [each.tensor_type.shape.dim for each in outputs.values()]
    return sum(math.prod(dim.dim_value for dim in shape) for shape in shapes)
