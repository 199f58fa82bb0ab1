"""Small ONNX networks with random weights. Each builder writes `path` and returns it."""

import numpy as np
import onnx
import onnxruntime
from onnx import TensorProto, helper, numpy_helper

from hdforge.compiler.float_run import run_float
from hdforge.compiler.onnx_import import import_onnx


class Net:
    """`net.Relu(x)` adds a node and returns its output's name. The input is named "x".

    An operand is a name, None, an array, a float, or whole numbers (which become int64).
    """

    def __init__(self, *shape, seed=0, opset=19):
        self.shape, self.opset = shape, opset
        self.rng = np.random.default_rng(seed)
        self.nodes, self.constants = [], []

    def __getattr__(self, operator):
        def add(*operands, outputs=1, **attributes):
            name = f"{operator.lower()}{len(self.nodes)}"
            names = [name, *(f"{name}.{index}" for index in range(1, outputs))]
            inputs = [self._name(operand) for operand in operands]
            self.nodes.append(helper.make_node(operator, inputs, names, name, **attributes))
            return names if outputs > 1 else name

        return add

    def _name(self, operand):
        if operand is None or isinstance(operand, str):
            return operand or ""
        array = np.asarray(operand)
        array = array.astype(np.float32) if array.dtype.kind == "f" else array
        self.constants.append(numpy_helper.from_array(array, f"c{len(self.constants)}"))
        return self.constants[-1].name

    def random(self, *shape, scale=1.0):
        return self.rng.normal(0, scale, shape)

    def conv(self, x, inputs, outputs, kernel=3, *, stride=1, group=1):
        scale = (2 * group / inputs) ** 0.5 / kernel
        weights = self.random(outputs, inputs // group, kernel, kernel, scale=scale)
        bias = self.random(outputs, scale=0.1)
        return self.Conv(
            x, weights, bias, strides=[stride] * 2, pads=[kernel // 2] * 4, group=group
        )

    def norm(self, x, channels):
        scale, variance = self.rng.uniform(0.5, 1.5, (2, channels))
        return self.BatchNormalization(x, scale, *self.random(2, channels, scale=0.1), variance)

    def dense(self, x, inputs, outputs):
        weights = self.random(outputs, inputs, scale=inputs**-0.5)
        return self.Gemm(x, weights, self.random(outputs, scale=0.1), transB=1)

    def lstm(self, x, inputs, hidden, *more, direction="forward", **attributes):
        """Returns Y, Y_h and Y_c."""
        gates = (1 + (direction == "bidirectional"), 4 * hidden)
        terms = [self.random(*gates, size, scale=size**-0.5) for size in (inputs, hidden)]
        bias = self.random(gates[0], 8 * hidden, scale=0.1)
        attributes |= {"hidden_size": hidden, "direction": direction}
        return self.LSTM(x, *terms, bias, *more, outputs=3, **attributes)

    def save(self, path, *outputs, **options):
        """The last node gives the output, unless `outputs` are named."""
        graph = helper.make_graph(
            self.nodes,
            "net",
            [helper.make_tensor_value_info("x", TensorProto.FLOAT, self.shape)],
            [
                helper.make_tensor_value_info(name, TensorProto.FLOAT, None)
                for name in outputs or self.nodes[-1].output[:1]
            ],
            self.constants,
        )
        opsets = [helper.make_opsetid("", self.opset)]
        onnx.save(helper.make_model_gen_version(graph, opset_imports=opsets), path, **options)
        return path


def run_onnx(path, samples):
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads, options.log_severity_level = 1, 4
    options.graph_optimization_level = onnxruntime.GraphOptimizationLevel.ORT_DISABLE_ALL
    session = onnxruntime.InferenceSession(path, options)
    return session.run(None, {session.get_inputs()[0].name: samples})[0]


def import_and_compare(path, *, batch=3, batch_axes=(0, 0), **options):
    """`batch_axes` are those of the file's input and output."""
    graph = import_onnx(path, **options)
    samples = np.random.default_rng(1).normal(size=(batch, *graph.input.shape)).astype(np.float32)
    expected = run_onnx(path, np.ascontiguousarray(np.moveaxis(samples, 0, batch_axes[0])))
    expected, actual = np.moveaxis(expected, batch_axes[1], 0), run_float(graph, samples)
    assert actual.shape == expected.shape
    np.testing.assert_allclose(actual, expected, rtol=1e-4, atol=1e-4)
    return graph


def residual_cnn(path, *, channels=3, size=16, classes=10, seed=0):
    net = Net("batch", channels, size, size, seed=seed)
    x = net.Relu(net.norm(net.conv("x", channels, 8), 8))
    x = net.MaxPool(x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    y = net.Relu(net.norm(net.conv(x, 8, 8), 8))
    x = net.Relu(net.Add(net.norm(net.conv(y, 8, 8), 8), x))
    y = net.conv(net.Relu(net.conv(x, 8, 16, stride=2)), 16, 16)
    x = net.Relu(net.Add(y, net.conv(x, 8, 16, 1, stride=2)))
    net.dense(net.Flatten(net.GlobalAveragePool(x)), 16, classes)
    return net.save(path)


def depthwise_cnn(path, *, channels=3, size=16, classes=10, seed=0):
    net = Net("batch", channels, size, size, seed=seed)
    x = net.Clip(net.conv("x", channels, 8, stride=2), 0.0, 6.0)
    x = net.Clip(net.norm(net.conv(x, 8, 8, group=8), 8), 0.0, 6.0)
    x = net.Clip(net.conv(x, 8, 16, 1), 0.0, 6.0)
    net.dense(net.ReduceMean(x, [2, 3], keepdims=0), 16, classes)
    return net.save(path)


def concat_cnn(path, *, channels=3, size=16, classes=10, seed=0):
    net = Net("batch", channels, size, size, seed=seed)
    x = net.Relu(net.conv("x", channels, 6))
    x = net.Concat(net.Relu(net.conv(x, 6, 5, 1)), net.Tanh(net.conv(x, 6, 3)), x, axis=1)
    x = net.AveragePool(x, kernel_shape=[4, 4], strides=[4, 4])
    net.dense(net.Flatten(x), 14 * (size // 4) ** 2, classes)
    return net.save(path)


def lstm_classifier(path, *, steps=6, features=8, hidden=8, classes=4, bidirectional=False, seed=0):
    net = Net("batch", steps, features, seed=seed)
    direction = "bidirectional" if bidirectional else "forward"
    _, last, _ = net.lstm(net.Transpose("x", perm=[1, 0, 2]), features, hidden, direction=direction)
    x = net.Flatten(net.Transpose(last, perm=[1, 0, 2]))
    net.dense(x, hidden * (1 + bidirectional), classes)
    return net.save(path)
