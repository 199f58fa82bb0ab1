"""Operators that only change how a tensor is seen, and cost nothing."""

import math

import numpy as np
from numpy.typing import NDArray
from onnx import TensorProto

from hdforge.compiler.onnx_import.builder import Builder
from hdforge.compiler.onnx_import.node import Handler, Node, Value
from hdforge.compiler.onnx_import.refusals import accept, fit
from hdforge.compiler.onnx_import.view import View


def identity(builder: Builder, node: Node) -> View:
    return node.view()


def dropout(builder: Builder, node: Node) -> View:
    node.refuse_output(1, "mask")
    is_training = node.constant(2, "training_mode", False).any()
    accept(not is_training, "training_mode is set; export the network in evaluation mode")
    return node.view()


def cast(builder: Builder, node: Node) -> View:
    node.choice("to", TensorProto.FLOAT, TensorProto.DOUBLE)
    return node.view()


def transpose(builder: Builder, node: Node) -> View:
    view = node.view()
    return view.transpose(node.attribute("perm", range(view.ndim)[::-1]))


def flatten(builder: Builder, node: Node) -> View:
    view, axis = node.view(), node.attribute("axis", 1)
    fit(abs(axis) <= view.ndim, f"attribute axis={axis} does not fit the input")
    return view.reshape([math.prod(view.shape[:axis]), math.prod(view.shape[axis:])])


def reshape(builder: Builder, node: Node) -> View:
    view, shape = node.view(), node.integers(1, "shape")
    if not node.attribute("allowzero", 0):
        shape = [length or view.shape[axis] for axis, length in enumerate(shape)]
    if shape.count(-1) == 1 and 0 not in shape:
        shape[shape.index(-1)] = view.size // -math.prod(shape)
    builder.reshapes.append(tuple(shape[1:]))
    return view.reshape(shape)


def squeeze(builder: Builder, node: Node) -> View:
    view = node.view()
    ones = [axis for axis, length in enumerate(view.shape) if length == 1]
    axes = {view.index(axis) for axis in node.integers(1, "axes") or ones}
    return view.reshape([length for axis, length in enumerate(view.shape) if axis not in axes])


def unsqueeze(builder: Builder, node: Node) -> View:
    view = node.view()
    stand_in = np.broadcast_to(False, view.shape)
    return view.reshape(np.expand_dims(stand_in, node.integers(1, "axes")).shape)


def gather(builder: Builder, node: Node) -> View:
    indices, view = node.constant(1, "indices"), node.view()
    axis = view.index(node.attribute("axis", 0))
    view = _take(view, axis, np.arange(view.shape[axis])[indices.ravel()])
    return view.reshape([*view.shape[:axis], *indices.shape, *view.shape[axis + 1 :]])


def slice_(builder: Builder, node: Node) -> View:
    view, starts, ends = node.view(), node.integers(1, "starts"), node.integers(2, "ends")
    axes = node.integers(3, "axes", range(len(starts)))
    steps = node.integers(4, "steps", [1] * len(starts))
    for axis, start, end, step in zip(map(view.index, axes), starts, ends, steps, strict=True):
        length = view.shape[axis]
        # Unlike Python, ONNX starts a backward slice at 0 if it is told to start before that.
        view = _take(view, axis, np.arange(length)[max(start, -length) : end : step])
    return view


def _take(view: View, axis: int, indices: NDArray[np.int64]) -> View:
    accept(0 < len(indices) == len(np.unique(indices)), "its indices are empty or repeat")
    return view.take(axis, indices)


def shape(builder: Builder, node: Node) -> Value:
    lengths = node.view().shape[node.attribute("start", 0) : node.attribute("end")]
    return np.array(lengths, np.int64)


HANDLERS: dict[str, Handler] = {
    "Cast": cast,
    "Dropout": dropout,
    "Flatten": flatten,
    "Gather": gather,
    "Identity": identity,
    "Reshape": reshape,
    "Shape": shape,
    "Slice": slice_,
    "Squeeze": squeeze,
    "Transpose": transpose,
    "Unsqueeze": unsqueeze,
}
