"""The exact integer meaning of a quantised network, layer by layer, with no program or memory."""

import math
from collections.abc import Mapping

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.graph import Array
from hdforge.compiler.windows import Tensors, convolve, window_maxima, window_sums
from hdforge.golden.nnpe.cell import update_cell
from hdforge.golden.nnpe.output_stage import requantise
from hdforge.spec.geometry import Shape, Window, divisors
from hdforge.spec.network import (
    Concat,
    Conv,
    Layer,
    Network,
    Pool,
    Recurrence,
    Tensor,
    input_of,
    output_of,
)
from hdforge.spec.nnpe_numbers import MAX_CODE, TABLE_ZERO, pool_shift

Codes = NDArray[np.uint8]

# float32 holds every whole number up to this.
_FLOAT32_EXACT = 1 << 24


def encode(tensor: Tensor, values: Array) -> Codes:
    return (np.rint(values / tensor.scale) + tensor.zero).clip(0, MAX_CODE).astype(np.uint8)


def decode(tensor: Tensor, codes: Codes) -> Array:
    values = centred(codes, tensor.zero)
    values *= tensor.scale
    return values


def centred(codes: Codes, zero: int) -> Array:
    return np.subtract(codes, zero, dtype=np.float32)


def to_values(network: Network, samples: Array) -> Array:
    """Samples in ONNX's layout to what the input tensor's bytes stand for."""
    shape = input_of(network).shape
    values = network.input.to_tensor(np.asarray(samples, np.float32), shape)
    return (values - network.input_offset).astype(np.float32) if network.input_offset else values


def to_codes(network: Network, samples: Array) -> Codes:
    """Samples in ONNX's layout to the input tensor's bytes."""
    tensor = input_of(network)
    return encode(tensor, to_values(network, samples))


def to_floats(network: Network, codes: Codes) -> Array:
    """The output tensor's bytes to samples in ONNX's layout."""
    return network.output.to_samples(decode(output_of(network), codes))


def conv_sums(
    codes: Codes, zero: int, weights: NDArray[np.int8], window: Window, shape: Shape, groups: int
) -> Tensors:
    """Whole numbers, in a float type that holds every partial sum exactly."""
    bound = int(np.abs(weights).sum((1, 2, 3)).max()) * max(zero, MAX_CODE - zero)
    exact = weights.astype(np.float32 if bound <= _FLOAT32_EXACT else np.float64)
    return convolve(centred(codes, zero), exact, window, shape, groups)


def _run_pool(layer: Pool, codes: Codes, zero: int, residual: Codes | None, shape: Shape) -> Codes:
    if layer.reduce == "max":
        sums = window_maxima(codes, layer.window, shape, 0).astype(np.int64) - zero
    else:
        sums = window_sums(codes.astype(np.int64) - zero, layer.window, shape)
    sums <<= pool_shift(math.prod(layer.window.kernel))
    if layer.counted is None:
        return requantise(sums, layer.stages[0], residual)
    counts = divisors(layer.window, layer.counted, Shape(*codes.shape[1:]), shape)
    output = np.empty(sums.shape, np.uint8)
    for count, stage in zip(np.unique(counts), layer.stages, strict=True):
        here = counts == count
        added = None if residual is None else residual[:, here]
        output[:, here] = requantise(sums[:, here], stage, added)
    return output


def _run_recurrence(layer: Recurrence, source: Codes) -> Codes:
    samples, steps, size = *source.shape[:2], len(layer.initial_cell)
    weights = layer.weights.values().reshape(-1, size).T.astype(np.float64)
    outputs = np.empty((samples, steps, 1, size), np.uint8)
    output = np.broadcast_to(layer.initial_output, (samples, size))
    cell = layer.initial_cell
    for step in range(steps)[:: -1 if layer.reverse else 1]:
        gates = requantise(centred(output, TABLE_ZERO) @ weights, layer.stage, source[:, step, 0])
        output, cell = update_cell(gates.reshape(samples, 4, size).transpose(1, 0, 2), cell)
        outputs[:, step, 0] = output
    return outputs


def run_layer(layer: Layer, tensors: Mapping[str, Tensor], codes: Mapping[str, Codes]) -> Codes:
    """The layer's output, from its inputs among `codes`."""
    if isinstance(layer, Concat):
        return np.concatenate([codes[name] for name in layer.sources], axis=3)
    source, zero = codes[layer.source], tensors[layer.source].zero
    if isinstance(layer, Recurrence):
        return _run_recurrence(layer, source)
    shape = tensors[layer.output].shape
    residual = None if layer.residual is None else codes[layer.residual]
    if isinstance(layer, Conv):
        sums = conv_sums(source, zero, layer.weights.values(), layer.window, shape, layer.groups)
        return requantise(sums, layer.stage, residual)
    return _run_pool(layer, source, zero, residual, shape)


def run_reference(network: Network, codes: Codes) -> dict[str, Codes]:
    """Every tensor [samples, height, width, channels], from the input tensor's bytes."""
    made = {network.input.tensor: codes}
    for layer in network.layers:
        made[layer.output] = run_layer(layer, network.tensors, made)
    return made
