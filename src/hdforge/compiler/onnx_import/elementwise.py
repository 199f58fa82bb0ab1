"""Element-wise operators, each a 1x1 pool until it is fused, and Concat."""

import math

import numpy as np

from hdforge.compiler.graph import Array
from hdforge.compiler.onnx_import.builder import Builder
from hdforge.compiler.onnx_import.node import Handler, Node
from hdforge.compiler.onnx_import.refusals import BatchError, accept, fit
from hdforge.compiler.onnx_import.view import CHANNEL, SAMPLE, View, along, merged, moves


def _per_channel(builder: Builder, view: View, constant: Array, role: str) -> Array:
    """The value that `constant`, broadcast over `view`, has on each channel of the tensor."""
    shape = np.broadcast_shapes(constant.shape, view.shape)
    fit(shape == view.shape, f"input {role} of {list(constant.shape)} enlarges the other input")
    constant = constant.reshape((1,) * (view.ndim - constant.ndim) + constant.shape)
    axes = [
        axis if length > 1 or CHANNEL in moves([axis]) else axis[:1]
        for axis, length in zip(view.axes, constant.shape, strict=True)
    ]
    channels = merged(axes)[:, CHANNEL] + view.origin[CHANNEL]
    spread = np.broadcast_to(constant, [len(axis) for axis in axes]).ravel()
    values = np.zeros(builder.shapes[view.tensor].channels, np.float32)
    values[channels] = spread
    accept(
        np.array_equal(values[channels], spread, equal_nan=True),
        f"input {role} changes within a channel; it must be one value for each channel",
    )
    return values


def affine(builder: Builder, name: str, view: View, role: str, **terms: Array) -> View:
    """`gain * view + bias`"""
    rank = max(term.ndim for term in terms.values())
    view = builder.whole(view, name).reshape((1,) * (rank - view.ndim) + view.shape)
    fields = {key: _per_channel(builder, view, term, role) for key, term in terms.items()}
    return view.on(builder.pool(name, view.tensor, (), **fields))


def batch_norm(builder: Builder, node: Node) -> View:
    node.choice("training_mode", 0)
    node.refuse_output(1, "running_mean")
    node.refuse_output(2, "running_var")
    view = node.view()
    scale, bias, mean, variance = (
        node.floats(index, role).reshape(view.shape[1], *[1] * (view.ndim - 2))
        for index, role in enumerate(("scale", "B", "input_mean", "input_var"), 1)
    )
    gain = scale / np.sqrt(variance + node.attribute("epsilon", 1e-5))
    accept(np.isfinite(gain).all(), "input input_var plus epsilon is not positive")
    return affine(builder, node.name, view, "scale", gain=gain, bias=bias - gain * mean)


def arithmetic(builder: Builder, node: Node) -> View:
    if all(isinstance(each, View) for each in node.inputs):
        return _residual(builder, node)
    is_first = isinstance(node.inputs[0], View)
    role = "B" if is_first else "A"
    view, constant = node.view(0 if is_first else 1), node.floats(1 if is_first else 0, role)
    match node.operator:
        case "Add":
            terms = {"bias": constant}
        case "Sub" if is_first:
            terms = {"bias": -constant}
        case "Sub":
            terms = {"gain": np.array(-1, np.float32), "bias": constant}
        case "Mul":
            terms = {"gain": constant}
        case _:
            accept(is_first and constant.all(), "input B must be a constant without zeros")
            terms = {"gain": np.reciprocal(constant)}
    return affine(builder, node.name, view, role, **terms)


def _residual(builder: Builder, node: Node) -> View:
    accept(node.operator in ("Add", "Sub"), "one of its inputs must be a constant")
    views = [builder.whole(node.view(index), node.name) for index in range(2)]
    rank = max(view.ndim for view in views)
    first, second = (view.reshape((1,) * (rank - view.ndim) + view.shape) for view in views)
    accept(
        first.shape == second.shape,
        f"it broadcasts between tensors of {list(first.shape)} and {list(second.shape)}",
    )
    accept(first.same_layout(second), "its inputs hold their elements in different orders")
    sign = 1 if node.operator == "Add" else -1
    gain = np.full(builder.shapes[first.tensor].channels, sign, np.float32)
    return first.on(builder.pool(node.name, second.tensor, gain=gain, residual=first.tensor))


def clip(builder: Builder, node: Node) -> View:
    """Clip and Relu."""
    low = node.constant(1, "min", 0 if node.operator == "Relu" else -math.inf).item()
    high = node.constant(2, "max", math.inf).item()
    accept(low < math.inf and high > -math.inf, f"min={low} and max={high} leave no number")
    # Exporters write the largest float for "no bound".
    largest = float(np.finfo(np.float32).max)
    bounds = [
        math.copysign(math.inf, bound) if abs(bound) >= largest else float(bound)
        for bound in (min(low, high), high)
    ]
    view = builder.whole(node.view(), node.name)
    return view.on(builder.pool(node.name, view.tensor, clip=tuple(bounds)))


def function(builder: Builder, node: Node) -> View:
    view = builder.whole(node.view(), node.name)
    return view.on(builder.pool(node.name, view.tensor, function=node.operator.lower()))


def softmax(builder: Builder, node: Node) -> View:
    """The importer lets only a trailing one through."""
    view, axis = node.view(), node.attribute("axis", -1)
    classes = view.axes[view.index(axis)]
    if SAMPLE in moves([classes]):
        raise BatchError(f"attribute axis={axis} mixes the samples of a batch")
    accept(len(classes) > 1, f"attribute axis={axis} names an axis of one element")
    builder.notices.append(
        f"dropped the trailing {node.operator} {node.name!r}: the outputs are its input scores"
    )
    return view


def concat(builder: Builder, node: Node) -> View:
    views = [builder.whole(node.view(index), node.name) for index in range(len(node.inputs))]
    first, axis = views[0], views[0].index(node.attribute("axis"))
    fault = f"attribute axis={node.attribute('axis')}"
    if SAMPLE in moves([first.axes[axis]]):
        raise BatchError(f"{fault} joins batches")
    places, channels = [], 0
    for view in views:
        ours, theirs = (
            View.of("", each.axes[:axis] + each.axes[axis + 1 :]) for each in (first, view)
        )
        fit(ours.shape == theirs.shape, "its inputs' shapes do not match")
        shape = builder.shapes[view.tensor]
        accept(
            ours.same_layout(theirs) and shape[:2] == builder.shapes[first.tensor][:2],
            f"{fault} does not join the channels of tensors of one height and width",
        )
        places.append(view.axes[axis] + view.origin + channels * along(CHANNEL, 2)[1])
        channels += shape.channels
    tensor = builder.concat(node.name, [view.tensor for view in views])
    return View.of(tensor, [*first.axes[:axis], np.concatenate(places), *first.axes[axis + 1 :]])


HANDLERS: dict[str, Handler] = {
    "Add": arithmetic,
    "BatchNormalization": batch_norm,
    "Clip": clip,
    "Concat": concat,
    "Div": arithmetic,
    "LogSoftmax": softmax,
    "Mul": arithmetic,
    "Relu": clip,
    "Sigmoid": function,
    "Softmax": softmax,
    "Sub": arithmetic,
    "Tanh": function,
}
