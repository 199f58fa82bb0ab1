"""Each operator against onnxruntime, over random shapes and attributes."""

import contextlib
import math

import numpy as np
import onnx
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from onnx_models import Net, import_and_compare

from hdforge.compiler.float_run import run_float
from hdforge.compiler.graph import FloatConv, FloatPool
from hdforge.compiler.onnx_import import import_onnx
from hdforge.spec.errors import InputError

many = settings(max_examples=100)
sizes = st.integers(1, 4)


@pytest.fixture(scope="module")
def path(tmp_path_factory):
    return tmp_path_factory.mktemp("operators") / "net.onnx"


def numbers(count, low, high):
    return st.lists(st.integers(low, high), min_size=count, max_size=count)


@st.composite
def windows(draw, *, is_pool):
    rank = draw(st.integers(1, 2))
    kernel, strides = draw(numbers(rank, 1, 4)), draw(numbers(rank, 1, 3))
    mode = draw(st.sampled_from(["NOTSET", "NOTSET", "VALID", "SAME_UPPER", "SAME_LOWER"]))
    # onnxruntime has no dilated SAME, and shifts a SAME window that is shorter than its stride.
    is_same = mode.startswith("SAME")
    dilations = draw(numbers(rank, 1, 1 if is_same else 2))
    strides = list(map(min, strides, kernel)) if is_same else strides
    attributes = {"kernel_shape": kernel, "strides": strides, "dilations": dilations}
    if mode == "NOTSET":
        attributes["pads"] = [draw(st.integers(0, k - 1 if is_pool else 4)) for k in kernel * 2]
        if is_pool:
            attributes["ceil_mode"] = draw(st.integers(0, 1))
    size = [(k - 1) * d + draw(st.integers(1, 6)) for k, d in zip(kernel, dilations, strict=True)]
    return size, attributes | {"auto_pad": mode}


@many
@given(windows(is_pool=False), sizes, sizes, sizes, st.booleans())
def test_conv(path, window, groups, inputs, outputs, has_bias):
    size, attributes = window
    net = Net("n", groups * inputs, *size)
    weights = net.random(groups * outputs, inputs, *attributes["kernel_shape"])
    bias = net.random(groups * outputs) if has_bias else None
    net.Conv("x", weights, bias, group=groups, **attributes)
    assert len(import_and_compare(net.save(path)).layers) == 1


@many
@given(windows(is_pool=True), sizes, st.sampled_from([None, 0, 1]))
def test_pools(path, window, channels, counts_padding):
    size, attributes = window
    net = Net("n", channels, *size, opset=22)
    if counts_padding is None:
        net.MaxPool("x", **attributes)
    else:
        net.AveragePool("x", count_include_pad=counts_padding, **attributes)
    import_and_compare(net.save(path))


@given(numbers(2, 1, 5), numbers(3, 0, 1), st.floats(-2, 2, width=32), st.integers(0, 2))
def test_gemm(path, shape, flags, alpha, bias_rank):
    (inputs, outputs), (trans_a, trans_b, weights_first) = shape, flags
    net = Net("n", inputs)
    weights = net.random(inputs, outputs)
    attributes = {"transA": trans_a, "transB": trans_b, "alpha": alpha, "beta": 0.5}
    if weights_first:
        x = "x" if trans_b else net.Transpose("x")
        net.Gemm(weights if trans_a else weights.T, x, net.random(outputs, 1), **attributes)
    else:
        x = net.Transpose("x") if trans_a else "x"
        bias = net.random(*(1, outputs)[2 - bias_rank :])
        net.Gemm(x, weights.T if trans_b else weights, bias, **attributes)
    assert len(import_and_compare(net.save(path), batch_axes=(0, weights_first)).layers) == 1


@given(st.lists(sizes, min_size=1, max_size=3), sizes)
def test_matmul_and_bias(path, shape, outputs):
    net = Net("n", *shape)
    net.Add(net.MatMul("x", net.random(shape[-1], outputs)), net.random(outputs))
    assert len(import_and_compare(net.save(path)).layers) == 1


@given(numbers(3, 1, 4), st.permutations([1, 2, 3]), st.booleans())
def test_flatten_in_any_order_costs_nothing(path, shape, order, by_reshape):
    net = Net("n", 2, *shape[1:])
    x = net.Transpose(net.conv("x", 2, shape[0]), perm=[0, *order])
    net.dense(net.Reshape(x, [0, -1]) if by_reshape else net.Flatten(x), math.prod(shape), 3)
    assert len(import_and_compare(net.save(path)).layers) == 2


@given(numbers(3, 1, 4), st.sampled_from([[2, 3], [-1, -2], [2], [3]]), numbers(3, 0, 1))
def test_reductions(path, shape, axes, flags):
    keepdims, is_old, is_max = flags
    net = Net("n", *shape, opset=13 if is_old else 18)
    x, reduce = net.conv("x", shape[0], 3), net.ReduceMax if is_max else net.ReduceMean
    reduce(x, axes=axes, keepdims=keepdims) if is_old else reduce(x, axes, keepdims=keepdims)
    import_and_compare(net.save(path))


@given(st.lists(sizes, min_size=2, max_size=3), st.sampled_from(["Average", "Max"]))
def test_global_pools(path, shape, kind):
    net = Net("n", *shape)
    getattr(net, f"Global{kind}Pool")("x")
    import_and_compare(net.save(path))


@many
@given(numbers(3, 1, 4), st.sampled_from(["forward", "reverse", "bidirectional"]), numbers(4, 0, 1))
def test_lstm(path, shape, direction, flags):
    (steps, inputs, hidden), (output, has_state, is_reversed, layout) = shape, flags

    def build(layout):
        net = Net(3, steps, inputs)
        x = net.Slice("x", [-1], [-99], [1], [-1]) if is_reversed else "x"
        states = net.random(2, 1 + (direction == "bidirectional"), 1, hidden).repeat(3, axis=2)
        states = (states.swapaxes(1, 2) if layout else states)[: 2 * has_state]
        x = x if layout else net.Transpose(x, perm=[1, 0, 2])
        y = net.lstm(x, inputs, hidden, None, *states, direction=direction, layout=layout)[output]
        y = y if layout else net.Transpose(y, perm=[1, 0, 2] if output else [2, 0, 1, 3])
        return net, net.Slice(y, [-1], [-99], [1], [-1]) if is_reversed and not output else y

    net, y = build(0)
    graph = import_and_compare(net.save(path, y))
    if layout:
        # onnxruntime has no layout=1, which must mean the same as the transposes above.
        net, y = build(1)
        other, x = import_onnx(net.save(path, y)), net.random(3, steps, inputs).astype(np.float32)
        np.testing.assert_array_equal(run_float(other, x), run_float(graph, x))


STEPS = {
    "conv": lambda net, x, other: net.conv(x, 4, 4),
    "pointwise": lambda net, x, other: net.conv(x, 4, 4, 1, group=2),
    "norm": lambda net, x, other: net.norm(x, 4),
    "scale": lambda net, x, other: net.Mul(net.random(4, 1, 1), x),
    "divide": lambda net, x, other: net.Div(x, -2.0),
    "subtract": lambda net, x, other: net.Sub(x, net.random(1, 4, 1, 1)),
    "subtract from": lambda net, x, other: net.Sub(1.0, x),
    "relu": lambda net, x, other: net.Relu(x),
    "clip": lambda net, x, other: net.Clip(x, *net.random(2)),
    "cap": lambda net, x, other: net.Clip(x, None, 0.5),
    "tanh": lambda net, x, other: net.Tanh(x),
    "sigmoid": lambda net, x, other: net.Sigmoid(x),
    "add": lambda net, x, other: net.Add(x, other),
    "difference": lambda net, x, other: net.Sub(other, x),
    "concat": lambda net, x, other: net.conv(net.Concat(x, other, axis=-3), 8, 4, 1),
    "max": lambda net, x, other: net.MaxPool(net.Pad(x, [0, 0, 1, 0] * 2), kernel_shape=[3, 1]),
    "mean": lambda net, x, other: net.AveragePool(
        net.Pad(x, [0, 0, 0, 1, 0, 0, 0, 0]), kernel_shape=[1, 3], pads=[0, 0, 0, 1]
    ),
    "padded": lambda net, x, other: net.Conv(
        net.Pad(x, [1, 0, 0, 1], None, [2, 3]), net.random(4, 4, 2, 2, scale=0.3)
    ),
}


@settings(max_examples=200)
@given(st.lists(st.tuples(st.sampled_from(list(STEPS)), sizes, sizes), min_size=2, max_size=9))
def test_fusion_keeps_the_meaning_and_the_hardware_limit(path, steps):
    net, values = Net("n", 4, 3, 5), ["x"]
    for step, back, other in steps:
        recent = values[::-1] * 4
        values.append(STEPS[step](net, recent[back // 4], recent[other - 1]))
    for layer in import_and_compare(net.save(path)).layers:
        if isinstance(layer, FloatConv | FloatPool) and layer.function:
            assert layer.residual is None and layer.clip == (-math.inf, math.inf)


@settings(max_examples=200)
@given(st.data())
def test_any_rearrangement_is_exact_or_refused(path, data):
    net, shape = Net("n", 2, 4, 6), [4, 4, 6]
    x = net.conv("x", 2, 4)
    for move in data.draw(st.lists(st.sampled_from("TRS"), min_size=1, max_size=3)):
        if move == "T":
            order = data.draw(st.permutations(range(3)))
            x, shape = net.Transpose(x, perm=[0, *np.add(order, 1)]), [shape[i] for i in order]
        elif move == "R":
            shape = data.draw(st.permutations([shape[0] * shape[1], shape[2], 1]) | st.just(shape))
            shape = data.draw(st.permutations(shape))
            x = net.Reshape(x, [-1, *shape])
        else:
            axis, step = data.draw(st.integers(0, 2)), data.draw(st.sampled_from([1, 2, -1]))
            start, end = (-1, -99) if step < 0 else (shape[axis] // 3, 99)
            x = net.Slice(x, [start], [end], [axis + 1], [step])
            shape = [len(range(n)[start:end:step]) if i == axis else n for i, n in enumerate(shape)]
    data.draw(
        st.sampled_from(
            [
                lambda: net.Relu(x),
                lambda: net.conv(x, shape[0], 2),
                lambda: net.norm(x, shape[0]),
                lambda: net.GlobalAveragePool(x),
                lambda: net.MaxPool(x, kernel_shape=[2, 2], pads=[1, 0, 0, 1]),
                lambda: net.MatMul(x, net.random(shape[2], 2)),
                lambda: net.dense(net.Flatten(x), math.prod(shape), 2),
                lambda: net.Concat(x, net.Relu(x), axis=data.draw(st.integers(1, 3))),
            ]
        )
    )()
    graph = None
    with contextlib.suppress(InputError):
        graph = import_and_compare(net.save(path))
    assume(graph)


@pytest.mark.parametrize("opset", [13, 18, 22])
def test_opsets(path, opset):
    net = Net("n", 2, 4, 4, opset=opset)
    net.dense(net.Flatten(net.Dropout(net.Relu(net.norm(net.conv("x", 2, 3), 3)))), 48, 2)
    import_and_compare(net.save(path))
    model = onnx.load(path)
    model.opset_import[0].version = onnx.defs.onnx_opset_version()
    onnx.save(model, path)
    assert len(import_onnx(path).layers) == 2
