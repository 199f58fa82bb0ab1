"""What the importer tells users: refusals, notices and the options that they name."""

import contextlib

import numpy as np
import onnx
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from onnx_models import Net, import_and_compare, lstm_classifier, residual_cnn

from hdforge.compiler.onnx_import import import_onnx
from hdforge.spec.errors import InputError


@pytest.fixture
def path(tmp_path):
    return tmp_path / "net.onnx"


def refusal(path, **options):
    with pytest.raises(InputError) as caught:
        import_onnx(path, **options)
    message = str(caught.value)
    assert str(path) in message and "\n" not in message
    return message


def sequence(net, x):
    return net.Transpose(net.ReduceMean(x, [3], keepdims=0), perm=[2, 0, 1])


@pytest.mark.parametrize(
    ("operator", "cause", "build"),
    [
        ("LeakyRelu", "not supported", lambda n, x: n.LeakyRelu(x)),
        ("Exp", "only on constants", lambda n, x: n.Exp(x)),
        ("Relu", "slope", lambda n, x: n.Relu(x, slope=1)),
        ("Mul", "constant", lambda n, x: n.Mul(x, x)),
        ("Add", "each channel", lambda n, x: n.Add(x, n.random(4, 4))),
        ("Add", "orders", lambda n, x: n.Add(x, n.Transpose(x, perm=[0, 1, 3, 2]))),
        ("Add", "broadcasts", lambda n, x: n.Add(x, n.GlobalAveragePool(x))),
        ("Concat", "axis=2", lambda n, x: n.Concat(x, n.Pad(x, [0, 0, 1, 0] * 2), axis=2)),
        ("Pad", "mode='reflect'", lambda n, x: n.Pad(x, [0, 0, 1, 1] * 2, mode="reflect")),
        ("Pad", "limit", lambda n, x: n.Pad(x, [0, 0, 10**5, 10**5] * 2)),
        ("Conv", "NaN", lambda n, x: n.Conv(x, np.full((1, 4, 1, 1), np.nan))),
        ("Conv", "group=3", lambda n, x: n.Conv(x, n.random(3, 1, 1, 1), group=3)),
        ("Conv", "strides", lambda n, x: n.Conv(x, n.random(3, 4, 1, 1), strides=[0, 1])),
        (
            "MaxPool",
            "Indices",
            lambda n, x: n.Cast(n.MaxPool(x, kernel_shape=[1, 1], outputs=2)[1], to=1),
        ),
        ("ReduceMean", "axes=[1]", lambda n, x: n.ReduceMean(x, [1])),
        ("ReduceMean", "batch", lambda n, x: n.ReduceMean(x, [0])),
        ("Softmax", "last operator", lambda n, x: n.Relu(n.Softmax(x))),
        ("LSTM", "clip=1.0", lambda n, x: n.lstm(sequence(n, x), 4, 2, clip=1.0)),
        (
            "LSTM",
            "activations",
            lambda n, x: n.lstm(sequence(n, x), 4, 2, activations=["Relu"] * 3),
        ),
        ("LSTM", "Y_c", lambda n, x: n.Relu(n.lstm(sequence(n, x), 4, 2)[2])),
        ("ConstantOfShape", "limit", lambda n, x: n.Add(x, n.ConstantOfShape([10**6, 10**6]))),
    ],
)
def test_refusal_names_the_node_and_the_cause(path, operator, cause, build):
    net = Net("n", 2, 4, 4)
    build(net, net.conv("x", 2, 4))
    message = refusal(net.save(path))
    assert f"node '{operator.lower()}" in message and f"({operator})" in message
    assert cause in message


@pytest.mark.parametrize("operator", ["Softmax", "LogSoftmax"])
def test_trailing_softmax_is_dropped_with_a_notice(path, operator):
    net = Net("n", 4)
    net.Identity(getattr(net, operator)(net.dense("x", 4, 3)))
    graph = import_onnx(net.save(path))
    assert len(graph.layers) == 1 and operator in graph.notices[0]


def test_dynamic_axes_need_a_shape(path):
    net = Net("n", 2, "height", "width")
    net.conv("x", 2, 3)
    assert "--input-shape" in refusal(net.save(path))
    assert "does not fit" in refusal(path, input_shape=[3, 4, 5])
    for shape in ([2, 4, 5], [1, 2, 4, 5]):
        assert import_and_compare(path, input_shape=shape).input.shape == (2, 4, 5)


@pytest.mark.parametrize("batch", [1, 4, "batch"])
def test_dynamic_steps_of_a_sequence_first_input(path, batch):
    net = Net("steps", batch, 3)
    net.lstm("x", 3, 2)
    assert "--input-shape" in refusal(net.save(path))
    assert import_onnx(path, input_shape=[5, 3]).input.shape == (5, 3)


def test_several_outputs(path):
    net = Net("n", 4)
    features = net.dense("x", 4, 3)
    first, second = net.dense(features, 3, 2), net.dense(features, 3, 5)
    assert import_onnx(net.save(path, features, first)).output.shape == (2,)
    message = refusal(net.save(path, first, second))
    assert "--output" in message and first in message and second in message
    assert import_onnx(path, output=second).output.shape == (5,)
    assert first in refusal(path, output="absent")


def test_inputs_and_opset(path):
    net = Net("n", 4)
    net.Add("x", "y")
    model = onnx.load(net.save(path))
    model.graph.input.append(onnx.helper.make_tensor_value_info("y", 1, ["n", 4]))
    onnx.save(model, path)
    assert "'x', 'y'" in refusal(path)
    model = onnx.load(residual_cnn(path))
    model.graph.input[0].type.tensor_type.elem_type = onnx.TensorProto.UINT8
    onnx.save(model, path)
    assert "floats" in refusal(path)
    model.opset_import[0].version = 11
    onnx.save(model, path)
    assert "opset 11" in refusal(path)


def test_external_weights(path):
    net = Net("n", 40)
    net.dense("x", 40, 30)
    import_and_compare(net.save(path, save_as_external_data=True, location="net.data"))
    path.with_name("net.data").write_bytes(b"short")
    assert "'net.data' cannot be read" in refusal(path)
    path.with_name("net.data").unlink()
    assert "'net.data' is missing" in refusal(path)


def test_files_that_are_no_network(path):
    assert "No such file" in refusal(path)
    for content in (b"", b"some text", residual_cnn(path).read_bytes()[:5000]):
        path.write_bytes(content)
        assert "damaged" in refusal(path)


@settings(max_examples=200)
@given(st.booleans(), st.integers(-100, 900), st.integers(0, 255))
def test_a_damaged_byte_gives_a_graph_or_a_message(tmp_path_factory, is_lstm, place, value):
    path = (lstm_classifier if is_lstm else residual_cnn)(tmp_path_factory.getbasetemp() / "d.onnx")
    content = bytearray(path.read_bytes())
    content[place] = value
    path.write_bytes(content)
    with contextlib.suppress(InputError):
        assert import_onnx(path).layers
