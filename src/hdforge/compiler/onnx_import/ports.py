"""The network's input and output: which axis is the batch, and how a sample lies in a tensor."""

import math
from collections.abc import Iterator, Sequence

import numpy as np
import onnx
from onnx import TensorProto

from hdforge.compiler.onnx_import.builder import INPUT, Builder
from hdforge.compiler.onnx_import.refusals import (
    MAX_BATCH,
    MAX_ELEMENTS,
    BatchError,
    accept,
    limit,
)
from hdforge.compiler.onnx_import.view import ROW, SAMPLE, View, along, merged, moves
from hdforge.spec.geometry import Port, Shape

# For 1, 2 or 3 axes longer than 1: which of them could be the rows, columns and channels.
_ROLES: dict[int, list[tuple[int | None, ...]]] = {
    1: [(0, None, None)],
    2: [(0, None, 1), (1, None, 0), (0, 1, None), (1, 0, None)],
    3: [(1, 2, 0), (0, 1, 2), (0, 2, 1)],
}


def declared_shape(info: onnx.ValueInfoProto, given: Sequence[int] | None) -> list[int | str]:
    """The input's lengths, with a name for each dynamic one."""
    kind = info.type.tensor_type
    accept(
        kind.elem_type in (TensorProto.FLOAT, TensorProto.DOUBLE, TensorProto.FLOAT16),
        f"input {info.name!r} is not a tensor of floats",
    )
    if not kind.HasField("shape"):
        accept(given, f"input {info.name!r} has no shape; give one sample's with --input-shape")
        return ["?"] * (len(given or ()) + 1)
    shape = [dim.dim_value if dim.dim_value > 0 else dim.dim_param or "?" for dim in kind.shape.dim]
    accept(len(shape) >= 2, f"input {info.name!r} of {shape} needs a batch axis and one more")
    return shape


def sample_shape(
    declared: list[int | str], given: Sequence[int] | None, batch_axis: int
) -> tuple[int, ...]:
    """`given` may have the batch axis or not."""
    lengths = declared[:batch_axis] + declared[batch_axis + 1 :]
    if given is None:
        if any(isinstance(length, str) for length in lengths):
            raise BatchError(
                f"the input of {declared} has a dynamic axis besides the batch; "
                "give one sample's shape with --input-shape"
            )
        shape = [int(length) for length in lengths]
    else:
        shape = list(given)
        if len(shape) == len(declared):
            del shape[batch_axis]
        if len(shape) != len(lengths) or any(
            ours < 1 or (isinstance(theirs, int) and ours != theirs)
            for ours, theirs in zip(shape, lengths, strict=True)
        ):
            raise BatchError(f"--input-shape {list(given)} does not fit the input of {declared}")
    limit(math.prod(shape), MAX_ELEMENTS, "elements in a sample of the input")
    return tuple(shape)


def input_layouts(
    shape: tuple[int, ...], reshapes: Sequence[tuple[int, ...]]
) -> Iterator[tuple[Port, Shape]]:
    """Ways to hold a sample. A wrong one is refused by the first layer that minds.

    `reshapes` is read only after the first way has been tried.
    """
    size = math.prod(shape)
    yield Port(tensor=INPUT, shape=shape, view=(size,), axes=(0,)), Shape(1, 1, size)
    shapes = [
        each for each in (shape, *reshapes) if math.prod(each) == size and min(each, default=0) > 0
    ]
    views = dict.fromkeys(tuple(length for length in each if length > 1) for each in shapes)
    for view in list(views)[:4]:
        for roles in _ROLES.get(len(view), []):
            axes = tuple(axis for axis in roles if axis is not None)
            tensor = Shape(*(1 if axis is None else view[axis] for axis in roles))
            yield Port(tensor=INPUT, shape=shape, view=view, axes=axes), tensor


def input_view(port: Port, tensor: Shape, batch: int, batch_axis: int) -> View:
    limit(batch, MAX_BATCH, "samples in a batch")
    sample = View.of(INPUT, [along(ROW + axis, length) for axis, length in enumerate(tensor)])
    sample = sample.reshape([port.view[axis] for axis in port.axes])
    axes = list(sample.transpose(np.argsort(port.axes).tolist()).reshape(port.shape).axes)
    axes.insert(batch_axis, along(SAMPLE, batch))
    return View.of(INPUT, axes)


def output_port(builder: Builder, view: View) -> Port:
    view = builder.whole(view, "output")
    if view.tensor == INPUT:
        view = view.on(builder.pool("output", INPUT))
    axes, samples = list(view.axes), along(SAMPLE, builder.batch)
    batch_axes = [index for index, axis in enumerate(axes) if np.array_equal(axis, samples)]
    if batch_axes:
        del axes[batch_axes[0]]
    if SAMPLE in moves(axes):
        raise BatchError("the output has no batch axis of its own")
    places = merged(axes) + view.origin
    order = np.ravel_multi_index(tuple(places[:, ROW:].T), builder.shapes[view.tensor])
    # Peel off the innermost run of equal steps, until one element is left.
    lengths, strides, rest = [1], [0], order
    while len(rest) > 1:
        steps = np.diff(rest)
        length = int(np.argmax(np.append(steps != steps[0], True))) + 1
        lengths.insert(0, length)
        strides.insert(0, int(steps[0]))
        rest = rest[::length]
    if len(lengths) > 1:
        del lengths[-1], strides[-1]
    fault = "the output's elements are in an order that no transpose gives"
    accept(math.prod(lengths) == len(order), fault)
    port = Port(
        tensor=view.tensor,
        shape=tuple(map(len, axes)) or (1,),
        view=tuple(lengths),
        axes=tuple(np.argsort(strides)[::-1].tolist()),
    )
    accept(np.array_equal(port.to_samples(np.arange(len(order))).ravel(), order), fault)
    return port
