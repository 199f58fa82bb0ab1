"""Finds one layer's power-of-two weights, with a gain and an offset for each filter."""

from dataclasses import dataclass
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.graph import Array
from hdforge.compiler.quantise.grid import exact_filters, ranked_steps, top_of
from hdforge.compiler.quantise.moments import WIDEST_RUN, covariances, steadied
from hdforge.compiler.quantise.rounding import round_filters
from hdforge.compiler.quantise.stages import LEAST_GAIN, Reals
from hdforge.compiler.reference import Codes
from hdforge.spec.network import Weights
from hdforge.spec.nnpe_numbers import MAX_CODE, MAX_WEIGHT_BITS, WEIGHT_BITS
from hdforge.spec.params import ceil_div

# Fewer bits must add less than this share to the layer's own squared error.
_NEXT_TO_NOTHING = 0.05
_ROUNDING_VARIANCE = 1 / 12


@dataclass(frozen=True, kw_only=True)
class Examples:
    """`inputs` [groups, rows, a filter's inputs] should give `wanted` [rows, filters], in steps."""

    inputs: Codes
    zero: int
    wanted: Array
    # A steadier guess at the shape of the inputs' covariance.
    spread: Array | None = None


class Fit(NamedTuple):
    """gain * sum + offset is the layer's linear part, in the output's steps."""

    weights: Weights
    gain: Reals
    offset: Reals
    largest_sum: Reals


def _variances(inputs: Codes) -> Array:
    variances = inputs[:: ceil_div(inputs.size, 1 << 22)].var(0, np.float32)
    return variances + variances.mean() / 10 + np.float32(_ROUNDING_VARIANCE)


def _least_bits(filters: Array, variances: list[Array]) -> int:
    def error(bits: int) -> float:
        groups = zip(filters, variances, strict=True)
        return float(np.mean([ranked_steps(*group, bits)[1] for group in groups]))

    allowed = (
        error(MAX_WEIGHT_BITS) * (1 + _NEXT_TO_NOTHING) + _ROUNDING_VARIANCE * _NEXT_TO_NOTHING
    )
    bits = MAX_WEIGHT_BITS
    while bits - 1 in WEIGHT_BITS and error(bits - 1) <= allowed:
        bits -= 1
    return bits


def _fit_group(
    filters: Array, inputs: Codes, wanted: Array, spread: Array | None, variances: Array, bits: int
) -> tuple[NDArray[np.int8], Reals]:
    values = np.empty(filters.shape, np.int8)
    width = ceil_div(filters.shape[1], ceil_div(filters.shape[1], WIDEST_RUN))
    steps = ranked_steps(filters, variances, bits)[0][:, 0]
    ideal_power, power = np.zeros((2, len(filters)))
    for start in range(0, filters.shape[1], width):
        run = slice(start, start + width)
        own, cross = covariances(inputs[:, run], wanted)
        covariance = steadied(own, len(inputs), spread)
        ideal = np.ascontiguousarray(filters[:, run].T)
        if width == filters.shape[1]:
            ideal = ideal + np.linalg.solve(covariance, cross - own @ ideal)
            steps = ranked_steps(np.ascontiguousarray(ideal.T), variances, bits)[0][:, 0]
        rounded = round_filters(ideal / steps, covariance, top_of(bits))
        values[:, run] = rounded.T
        pulled = covariance @ rounded
        ideal_power += (ideal * pulled).sum(0)
        power += (rounded * pulled).sum(0)
    gain = np.divide(ideal_power, power, out=steps.astype(float), where=power > 0)
    return values, np.maximum(gain, LEAST_GAIN)


def _fit(values: NDArray[np.int8], gain: Reals, offset: Reals) -> Fit:
    return Fit(Weights.pack(values), gain, offset, np.abs(values).sum((1, 2, 3)) * float(MAX_CODE))


def fit_filters(
    weights: Array,
    bias: Array,
    input_scale: Reals,
    output_scale: Reals,
    examples: Examples,
    bits: int | Literal["auto"],
) -> Fit:
    """`weights` is [filters, kernel height, kernel width, inputs of a group]."""
    groups, count = len(examples.inputs), len(weights)
    input_scale = input_scale.reshape(groups, -1)
    if (input_scale == input_scale[:, :1]).all() and (
        exact := exact_filters(weights, MAX_WEIGHT_BITS if bits == "auto" else bits)
    ):
        gain = exact.steps * input_scale[:, 0].repeat(count // groups) / output_scale
        return _fit(exact.values, gain, bias / output_scale)

    filters = weights.reshape(groups, count // groups, -1, weights.shape[3])
    filters = filters * input_scale[:, None, None].astype(np.float32)
    filters = filters.reshape(groups, count // groups, -1)
    filters /= output_scale.reshape(groups, -1, 1).astype(np.float32)
    variances = [_variances(inputs) for inputs in examples.inputs]
    if bits == "auto":
        bits = _least_bits(filters, variances)
    values, gains, offsets = [], [], []
    for group, wanted in enumerate(np.split(examples.wanted, groups, axis=1)):
        inputs = examples.inputs[group]
        rounded, gain = _fit_group(
            filters[group], inputs, wanted, examples.spread, variances[group], bits
        )
        mean_sum = np.einsum("fk,k->f", rounded, inputs.mean(0) - examples.zero)
        values.append(rounded)
        gains.append(gain)
        offsets.append(wanted.mean(0, float) - gain * mean_sum)
    return _fit(np.reshape(values, weights.shape), np.concatenate(gains), np.concatenate(offsets))
