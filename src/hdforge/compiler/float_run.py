"""Runs a float graph: the meaning that the importer must keep and the quantiser approaches."""

import math
from collections.abc import Mapping, Sequence

import numpy as np

from hdforge.compiler.graph import (
    Array,
    FloatConcat,
    FloatConv,
    FloatGraph,
    FloatLayer,
    FloatLstm,
    FloatPool,
)
from hdforge.compiler.windows import batches, convolve, window_maxima, window_sums
from hdforge.spec.geometry import Shape, divisors


def sigmoid(values: Array) -> Array:
    return 0.5 + 0.5 * np.tanh(0.5 * values)


def float_inputs_of(layer: FloatLayer) -> list[str]:
    if isinstance(layer, FloatConcat):
        return list(layer.sources)
    residual = None if isinstance(layer, FloatLstm) else layer.residual
    return [layer.source] if residual is None else [layer.source, residual]


def last_uses(layers: Sequence[FloatLayer]) -> dict[str, FloatLayer]:
    """For each tensor, the layer after which nothing reads it."""
    return {name: layer for layer in layers for name in float_inputs_of(layer)}


def linear_part(layer: FloatConv | FloatPool, source: Array, shape: Shape) -> Array:
    """With the bias, but before the residual."""
    if isinstance(layer, FloatConv):
        values = convolve(source, layer.weights, layer.window, shape, layer.groups)
    elif layer.reduce == "max":
        values = window_maxima(source, layer.window, shape, -math.inf) * layer.gain
    else:
        counts = divisors(layer.window, layer.counted, Shape(*source.shape[1:]), shape)
        values = window_sums(source, layer.window, shape) * layer.gain
        values /= np.maximum(counts, 1).astype(np.float32)[..., None]
    values += layer.bias
    return values


def activate(layer: FloatConv | FloatPool, values: Array) -> Array:
    """The clip, which overwrites `values`, and the function."""
    if layer.clip != (-math.inf, math.inf):
        values.clip(*layer.clip, out=values)
    if layer.function is None:
        return values
    return sigmoid(values) if layer.function == "sigmoid" else np.tanh(values)


def _run_lstm(layer: FloatLstm, source: Array) -> Array:
    projected = source[:, :, 0] @ layer.input_weights.T + layer.bias
    samples, steps, size = *source.shape[:2], len(layer.initial_cell)
    outputs = np.empty((samples, steps, 1, size), np.float32)
    output, cell = layer.initial_output, layer.initial_cell
    for step in range(steps)[:: -1 if layer.reverse else 1]:
        gates = projected[:, step] + output @ layer.recurrent_weights.T
        admit, emit, keep, candidate = np.split(gates, 4, axis=1)
        cell = sigmoid(keep) * cell + sigmoid(admit) * np.tanh(candidate)
        output = outputs[:, step, 0] = sigmoid(emit) * np.tanh(cell)
    return outputs


def run_float_layer(layer: FloatLayer, tensors: Mapping[str, Array], shape: Shape) -> Array:
    """The layer's output [samples, *shape], from its inputs among `tensors`."""
    if isinstance(layer, FloatConcat):
        return np.concatenate([tensors[name] for name in layer.sources], axis=3)
    if isinstance(layer, FloatLstm):
        return _run_lstm(layer, tensors[layer.source])
    values = linear_part(layer, tensors[layer.source], shape)
    if layer.residual is not None:
        values += tensors[layer.residual]
    return activate(layer, values)


def run_float(graph: FloatGraph, samples: Array) -> Array:
    """[samples, *input.shape] to [samples, *output.shape], both in ONNX's layout."""
    given = graph.input.to_tensor(np.asarray(samples, np.float32), graph.shapes[graph.input.tensor])
    outputs = np.empty((len(given), *graph.output.shape), np.float32)
    last_use = last_uses(graph.layers)
    for batch in batches(len(given), max(map(math.prod, graph.shapes.values()))):
        tensors = {graph.input.tensor: given[batch]}
        for layer in graph.layers:
            tensors[layer.output] = run_float_layer(layer, tensors, graph.shapes[layer.output])
            tensors = {name: t for name, t in tensors.items() if last_use.get(name) is not layer}
        outputs[batch] = graph.output.to_samples(tensors[graph.output.tensor])
    return outputs
