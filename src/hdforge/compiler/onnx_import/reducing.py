"""Operators that take in whole axes: Gemm, MatMul, global pools and reductions."""

from collections.abc import Collection

import numpy as np

from hdforge.compiler.graph import Array, FloatConv
from hdforge.compiler.onnx_import.builder import Builder
from hdforge.compiler.onnx_import.elementwise import affine
from hdforge.compiler.onnx_import.node import Handler, Node
from hdforge.compiler.onnx_import.refusals import BatchError, accept, fit, laid_out
from hdforge.compiler.onnx_import.view import CHANNEL, COLUMN, ROW, SAMPLE, Axis, View, along, moves
from hdforge.spec.geometry import Window


def _span(
    builder: Builder, view: View, axes: Collection[int], fault: str
) -> tuple[Window, tuple[int, int], Axis]:
    """The window that covers `axes`, the output's height and width, and the output's origin."""
    covered = moves(view.axes[axis] for axis in axes)
    if SAMPLE in covered:
        raise BatchError(f"{fault} mixes the samples of a batch")
    kept = moves(each for axis, each in enumerate(view.axes) if axis not in axes)
    laid_out(not covered & kept, f"{fault} covers only a part of the rows, columns or channels")
    height, width, _ = builder.shapes[view.tensor]
    kernel = (height if ROW in covered else 1, width if COLUMN in covered else 1)
    origin = view.origin.copy()
    origin[list(covered)] = 0
    return Window(kernel=kernel), (height // kernel[0], width // kernel[1]), origin


def _dense(builder: Builder, name: str, view: View, axis: int, matrix: Array) -> View:
    """Replace `axis` by its product with `matrix`, which is [outputs, inputs]."""
    view = builder.whole(view, name)
    fit(
        matrix.size and matrix.shape[1] == view.shape[axis],
        f"weights for {matrix.shape[1]} inputs do not fit an input of {list(view.shape)}",
    )
    window, size, origin = _span(builder, view, [axis], "the product")
    others = view.axes[:axis] + view.axes[axis + 1 :]
    laid_out(CHANNEL not in moves(others), "the product does not run over its input's channels")
    kernel = (*window.kernel, builder.shapes[view.tensor].channels)
    places = view.axes[axis] + view.origin - origin
    order = np.argsort(np.ravel_multi_index(tuple(places[:, ROW:].T), kernel))
    outputs = len(matrix)
    tensor = builder.add(
        FloatConv,
        name,
        (*size, outputs),
        source=view.tensor,
        window=window,
        weights=matrix.take(order, axis=1).reshape(outputs, *kernel),
        bias=np.zeros(outputs, np.float32),
    )
    return View.of(tensor, [*others[:axis], along(CHANNEL, outputs), *others[axis:]], origin)


def product(builder: Builder, node: Node) -> View:
    """Gemm and MatMul, with the weights on either side."""
    is_first = isinstance(node.inputs[0], View)
    ours, theirs = ("A", "B") if is_first else ("B", "A")
    view, matrix = node.view(0 if is_first else 1), node.floats(1 if is_first else 0, theirs)
    accept(matrix.ndim in (1, 2), f"input {theirs} of {list(matrix.shape)} must be a matrix")
    if node.attribute(f"trans{ours}", 0):
        view = view.transpose((1, 0))
    if bool(node.attribute(f"trans{theirs}", 0)) != is_first:
        matrix = matrix.T
    if (alpha := node.attribute("alpha", 1.0)) != 1:
        matrix = matrix * alpha
    axis = view.index(-1 if is_first or view.ndim == 1 else -2)
    view = _dense(builder, node.name, view, axis, np.atleast_2d(matrix))
    if matrix.ndim == 1:
        view = view.reshape(view.shape[:axis] + view.shape[axis + 1 :])
    if node.has(2):
        bias = node.floats(2, "C") * node.attribute("beta", 1.0)
        view = affine(builder, f"{node.name}.bias", view, "C", bias=bias)
    return view


def reduction(builder: Builder, node: Node) -> View:
    view = builder.whole(node.view(), node.name)
    if node.operator.startswith("Global"):
        given = list(range(2, view.ndim))
    else:
        given = node.attribute("axes") or node.integers(1, "axes")
        if not given and not node.attribute("noop_with_empty_axes", 0):
            given = list(range(view.ndim))
    axes = {view.index(axis) for axis in given}
    window, size, origin = _span(builder, view, axes, f"axes={given}")
    laid_out(
        CHANNEL not in moves(view.axes[axis] for axis in axes),
        f"axes={given} covers channels; only rows, columns and steps can be pooled",
    )
    reduce = "max" if "Max" in node.operator else "average"
    tensor = builder.pool(node.name, view.tensor, size, window=window, reduce=reduce)
    kept = [
        each[:1] if axis in axes else each
        for axis, each in enumerate(view.axes)
        if axis not in axes or node.attribute("keepdims", 1)
    ]
    return View.of(tensor, kept, origin)


HANDLERS: dict[str, Handler] = {
    "Gemm": product,
    "GlobalAveragePool": reduction,
    "GlobalMaxPool": reduction,
    "MatMul": product,
    "ReduceMax": reduction,
    "ReduceMean": reduction,
}
