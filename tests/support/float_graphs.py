"""Small random float graphs, for tests of the quantiser and of what follows it."""

import math

import numpy as np

from hdforge.compiler.graph import FloatConcat, FloatConv, FloatGraph, FloatLstm, FloatPool
from hdforge.spec.geometry import Port, Shape, Window

RELU = (0.0, math.inf)


def channel_first(name, shape):
    sizes = (shape.channels, shape.height, shape.width)
    return Port(tensor=name, shape=sizes, view=sizes, axes=(1, 2, 0))


class GraphBuilder:
    """Each method adds a layer, by default on the last tensor, and returns its output's name."""

    def __init__(self, height, width, channels, *, seed=0):
        self.random = np.random.default_rng(seed)
        self.shapes = {"input": Shape(height, width, channels)}
        self.layers = []
        self.last = "input"

    def normal(self, *shape, deviation=1.0):
        return self.random.normal(0, deviation, shape).astype(np.float32)

    def samples(self, count):
        return self.normal(count, *channel_first("input", self.shapes["input"]).shape)

    def conv(self, outputs, kernel=1, *, source=None, stride=1, groups=1, **fields):
        source = source or self.last
        shape = (outputs, kernel, kernel, self.shapes[source].channels // groups)
        fields.setdefault("weights", self.normal(*shape, deviation=math.prod(shape[1:]) ** -0.5))
        fields.setdefault("bias", self.normal(outputs, deviation=0.2))
        window = Window(kernel=(kernel,) * 2, stride=(stride,) * 2, pad=(kernel // 2,) * 2)
        return self._slide(FloatConv, source, window, outputs, groups=groups, **fields)

    def pool(self, kernel=1, *, source=None, stride=1, pad=0, **fields):
        source = source or self.last
        channels = self.shapes[source].channels
        fields.setdefault("gain", np.ones(channels, np.float32))
        fields.setdefault("bias", np.zeros(channels, np.float32))
        window = Window(kernel=(kernel,) * 2, stride=(stride,) * 2, pad=(pad,) * 2)
        return self._slide(FloatPool, source, window, channels, **fields)

    def concat(self, *sources):
        channels = sum(self.shapes[name].channels for name in sources)
        shape = self.shapes[sources[0]]._replace(channels=channels)
        return self._add(FloatConcat, shape, sources=sources)

    def lstm(self, size, *, source=None, reverse=False):
        source = source or self.last
        steps, _, inputs = self.shapes[source]
        return self._add(
            FloatLstm,
            Shape(steps, 1, size),
            source=source,
            input_weights=self.normal(4 * size, inputs, deviation=inputs**-0.5),
            recurrent_weights=self.normal(4 * size, size, deviation=size**-0.5),
            bias=self.normal(4 * size, deviation=0.5),
            initial_output=np.tanh(self.normal(size)),
            initial_cell=self.normal(size),
            reverse=reverse,
        )

    def graph(self):
        return FloatGraph(
            input=channel_first("input", self.shapes["input"]),
            output=channel_first(self.last, self.shapes[self.last]),
            shapes=dict(self.shapes),
            layers=tuple(self.layers),
        )

    def _slide(self, kind, source, window, channels, **fields):
        sizes = [
            (size + 2 * window.pad[axis] - window.kernel[axis]) // window.stride[axis] + 1
            for axis, size in enumerate(self.shapes[source][:2])
        ]
        return self._add(kind, Shape(*sizes, channels), source=source, window=window, **fields)

    def _add(self, kind, shape, **fields):
        self.last = f"t{len(self.layers)}"
        self.shapes[self.last] = shape
        self.layers.append(kind(name=f"layer{len(self.layers)}", output=self.last, **fields))
        return self.last


def residual_network(seed=0):
    net = GraphBuilder(16, 16, 3, seed=seed)
    net.conv(16, 3, clip=RELU)
    skip = net.pool(3, stride=2, pad=1, reduce="max")
    net.conv(16, 3, clip=RELU)
    block = net.conv(16, 3, residual=skip, clip=RELU)
    skip = net.conv(32, stride=2)
    net.conv(32, 3, source=block, stride=2, clip=RELU)
    net.conv(32, 3, residual=skip, clip=RELU)
    net.pool(4)
    net.conv(10)
    return net


def depthwise_network(seed=0):
    net = GraphBuilder(8, 8, 4, seed=seed)
    skip = net.conv(12, 3, groups=2)
    net.conv(24, clip=(0.0, 1.5))
    net.conv(24, 3, groups=24, clip=(0.0, 6.0))
    net.conv(12, residual=skip)
    net.conv(24, 3, groups=12, stride=2)
    return net


def branching_network(seed=0):
    net = GraphBuilder(7, 6, 5, seed=seed)
    branches = [
        net.conv(6, 3, clip=RELU),
        net.conv(4, source="input", function="sigmoid"),
        net.pool(source="input", function="tanh"),
        net.pool(3, source="input", pad=1, gain=net.normal(5), residual="input", clip=(-1.0, 2.0)),
    ]
    net.concat(*branches, "input")
    net.conv(8, 3)
    return net


def recurrent_network(seed=0):
    net = GraphBuilder(9, 1, 12, seed=seed)
    net.concat(net.lstm(16), net.lstm(8, source="input", reverse=True))
    net.conv(5)
    return net


NETWORKS = (residual_network, depthwise_network, branching_network, recurrent_network)
