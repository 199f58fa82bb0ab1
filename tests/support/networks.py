"""Random quantised networks and engines that reach the compiler's and the RTL's corners."""

import math

import numpy as np

from hdforge.compiler.reference import run_layer
from hdforge.spec.geometry import Margins, Port, Shape, Window, divisors
from hdforge.spec.network import (
    Concat,
    Conv,
    Network,
    OutputStage,
    Pool,
    Recurrence,
    Tensor,
    Weights,
)
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_numbers import pool_shift, weight_magnitudes

KINDS = ("conv", "conv", "residual", "depthwise", "grouped", "max", "average", "add", "concat")


class Builder:
    """Scales each layer so that its bytes spread over the range instead of saturating."""

    def __init__(self, shape, seed=0):
        self.rng = np.random.default_rng(seed)
        self.tensors, self.layers = {}, []
        self.last = self._tensor(Shape(*shape))
        self.codes = {self.last: self.inputs(1)}

    def inputs(self, count):
        return self.rng.integers(0, 256, (count, *self.tensors["t0"].shape), np.uint8)

    def _tensor(self, shape, zero=None):
        name = f"t{len(self.tensors)}"
        zero = int(self.rng.choice([0, 0, 128, 37])) if zero is None else zero
        self.tensors[name] = Tensor(shape=shape, zero=zero, scale=np.ones(shape.channels))
        return name

    def _add(self, kind, shape, *, zero=None, **fields):
        self.last = self._tensor(Shape(*shape), zero)
        self.layers.append(kind(name=f"layer {len(self.layers)}", output=self.last, **fields))
        self.codes[self.last] = run_layer(self.layers[-1], self.tensors, self.codes)
        return self.last

    def _stage(self, mean, spread, *, residual=False, table=None):
        rng, channels = self.rng, len(mean)
        gain = 128 * 60 / np.maximum(spread, 1)
        shift = np.floor(14 - np.log2(gain)).clip(0, 31)
        multiplier = np.rint(gain * 2**shift * rng.choice([1, 1, -1], channels)).clip(-32768, 32767)
        low, high = (0, 255) if rng.random() < 0.7 else (20, 200)
        return OutputStage(
            bias=np.rint(np.sign(multiplier) * (1 if residual else 2) * spread - mean),
            multiplier=multiplier,
            shift=shift,
            residual_multiplier=rng.integers(0, 160, channels) * residual,
            low=low,
            high=high,
            table=bool(rng.random() < 0.15) if table is None else table,
        )

    def _weights(self, shape, bits=None):
        magnitudes = weight_magnitudes(bits or int(self.rng.integers(2, 5)))
        return self.rng.choice(magnitudes, shape) * self.rng.choice([1, -1], shape)

    def _moments(self, source):
        values = self.codes[source].astype(float) - self.tensors[source].zero
        return values.mean(), values.std() + 10

    def window(self, source, *, same=False):
        """A random window, and the height and width of its results."""
        rng, axes, size = self.rng, [], []
        for side in self.tensors[source].shape[:2]:
            kernel, stride = int(rng.integers(1, 5)), 1 if same else int(rng.choice([1, 1, 2, 3]))
            dilation = int(rng.choice([1, 1, 2]))
            reach = (kernel - 1) * dilation
            before, after = rng.integers(0, reach + 1, 2).tolist()
            axes.append((kernel, stride, dilation, before))
            size.append(side if same else max((side + before + after - reach - 1) // stride + 1, 1))
        keys = ("kernel", "stride", "dilation", "pad")
        return Window(**dict(zip(keys, zip(*axes, strict=True), strict=True))), size

    def conv(
        self,
        channels,
        window=None,
        size=None,
        *,
        source=None,
        groups=1,
        residual=None,
        bits=None,
        table=None,
        zero=None,
    ):
        source = source or self.last
        if window is None:
            window, size = self.window(source, same=residual is not None)
        inputs = self.tensors[source].shape.channels // groups
        weights = self._weights((channels, *window.kernel, inputs), bits)
        rows, (mean, spread) = weights.reshape(channels, -1), self._moments(source)
        stage = self._stage(
            mean * rows.sum(1),
            spread * np.linalg.norm(rows, axis=1),
            residual=bool(residual),
            table=table,
        )
        fields = {"source": source, "residual": residual, "window": window, "groups": groups}
        return self._add(
            Conv, (*size, channels), zero=zero, weights=Weights.pack(weights), stage=stage, **fields
        )

    def pool(self, reduce, window=None, size=None, *, residual=None, counted=None):
        source, shape = self.last, self.tensors[self.last].shape
        if window is None:
            window, size = self.window(source, same=residual is not None)
        out, (mean, spread) = Shape(*size, shape.channels), self._moments(source)
        taps = math.prod(window.kernel)
        counts = [taps] if counted is None else np.unique(divisors(window, counted, shape, out))
        units = [
            np.full(out.channels, (n if reduce == "sum" else 1) << pool_shift(taps)) for n in counts
        ]
        stages = [
            self._stage(mean * unit, spread * unit, residual=bool(residual)) for unit in units
        ]
        fields = {"source": source, "residual": residual, "window": window, "counted": counted}
        return self._add(Pool, out, reduce=reduce, stages=stages, **fields)

    def concat(self, channels):
        first = self.last
        tensor = self.tensors[first]
        second = self.conv(channels, *self.window(first, same=True), zero=tensor.zero)
        shape = (*tensor.shape[:2], 2 * tensor.shape.channels + channels)
        return self._add(Concat, shape, zero=tensor.zero, sources=(first, second, first))

    def lstm(self, size, *, reverse=False, bits=None):
        steps, width, _ = self.tensors[self.last].shape
        gates = self.conv(4 * size, Window(kernel=(1, width)), (steps, 1), table=False, bits=bits)
        weights = self._weights((4 * size, 1, 1, size), bits)
        spread = 60 * np.linalg.norm(weights.reshape(4 * size, -1), axis=1)
        return self._add(
            Recurrence,
            (steps, 1, size),
            zero=128,
            source=gates,
            weights=Weights.pack(weights),
            stage=self._stage(0 * spread, spread, residual=True, table=True),
            initial_output=self.rng.integers(0, 256, size),
            initial_cell=self.rng.integers(-4000, 4000, size),
            reverse=reverse,
        )

    def random_layer(self, kind):
        rng, start = self.rng, self.last
        channels, few = self.tensors[start].shape.channels, int(rng.integers(1, 20))
        if kind == "conv" or (kind == "concat" and channels > 20):
            self.conv(few)
        elif kind == "residual":
            if rng.random() < 0.7:
                self.conv(few, *self.window(start, same=True))
            self.conv(channels, residual=start)
        elif kind in ("depthwise", "grouped"):
            choices = [g for g in range(1, channels + 1) if channels % g == 0]
            groups = channels if kind == "depthwise" else int(rng.choice(choices))
            self.conv(groups * int(rng.integers(1, 3 if groups < 16 else 2)), groups=groups)
        elif kind == "max":
            self.pool("max")
        elif kind == "average":
            self.pool("sum", counted=Margins(*rng.integers(0, 2, 4).tolist()))
        elif kind == "add":
            self.conv(channels, *self.window(start, same=True))
            self.pool("sum", Window(), self.tensors[start].shape[:2], residual=start)
        elif kind == "concat":
            self.concat(few)
        else:
            self.lstm(few, reverse=bool(rng.integers(2)))

    def network(self):
        def port(name):
            shape = self.tensors[name].shape
            return Port(tensor=name, shape=shape, view=shape, axes=(0, 1, 2))

        return Network(
            input=port("t0"), output=port(self.last), tensors=self.tensors, layers=self.layers
        )


def random_network(seed, *, layers=4, side=9):
    """The network, and two inputs for it."""
    rng = np.random.default_rng(seed)
    builder = Builder(
        (*rng.integers(1, side + 1, 2).tolist(), int(rng.choice([1, 3, 5, 17]))), seed
    )
    for kind in rng.choice([*KINDS, "lstm"], layers):
        builder.random_layer(kind)
    return builder.network(), builder.inputs(2)


def random_engine(seed, *, buffer_bytes=None):
    rng = np.random.default_rng(seed)
    granule = int(rng.choice([1, 2, 4]))
    vector, segments = int(rng.choice([4, 8, 16])), int(rng.integers(1, 4))
    return Engine(
        arrays=granule * int(rng.integers(1, 3)),
        lanes=vector * segments,
        segments=segments,
        output_lanes=granule,
        buffer_bytes=buffer_bytes or int(rng.choice([2560, 3072, 16384])),
        weight_words=int(rng.choice([8, 64])),
        bus_bits=int(rng.choice([32, 64, 256])),
    )
