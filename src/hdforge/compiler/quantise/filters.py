"""Finds one layer's power-of-two weights, with a gain and an offset for each filter."""

from dataclasses import dataclass, replace
from typing import Literal, NamedTuple

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.graph import Array
from hdforge.compiler.quantise.grid import exact_filters, ranked_steps, top_of
from hdforge.compiler.quantise.moments import (
    ROUNDING_VARIANCE,
    WIDEST_RUN,
    covariances,
    doubt_in,
    steadied,
)
from hdforge.compiler.quantise.rounding import Rounder
from hdforge.compiler.quantise.stages import LEAST_GAIN, Reals
from hdforge.compiler.reference import Codes
from hdforge.spec.network import Weights
from hdforge.spec.nnpe_numbers import MAX_CODE, MAX_WEIGHT_BITS, WEIGHT_BITS
from hdforge.spec.params import ceil_div

# Fewer bits must add less than this share to the layer's own squared error.
_NEXT_TO_NOTHING = 0.05
# Multiplications for the search in one layer: about half a second.
_EFFORT = 1.5e10


@dataclass(frozen=True, kw_only=True)
class Examples:
    """`inputs` [groups, rows, a filter's inputs] should give `wanted` [rows, filters], in steps."""

    inputs: Codes
    zero: int
    wanted: Array
    # How many rows the samples have without their copies.
    original_rows: int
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
    return variances + variances.mean() / 10 + np.float32(ROUNDING_VARIANCE)


def _least_bits(filters: Array, variances: list[Array]) -> int:
    def error(bits: int) -> float:
        groups = zip(filters, variances, strict=True)
        return float(np.mean([ranked_steps(*group, bits)[1] for group in groups]))

    allowed = error(MAX_WEIGHT_BITS) * (1 + _NEXT_TO_NOTHING) + ROUNDING_VARIANCE * _NEXT_TO_NOTHING
    bits = MAX_WEIGHT_BITS
    while bits - 1 in WEIGHT_BITS and error(bits - 1) <= allowed:
        bits -= 1
    return bits


def _fit_group(
    filters: Array, examples: Examples, variances: Array, bits: int, effort: float
) -> tuple[NDArray[np.int8], Reals]:
    (inputs,) = examples.inputs
    values = np.empty(filters.shape, np.int8)
    runs = ceil_div(filters.shape[1], WIDEST_RUN)
    width = ceil_div(filters.shape[1], runs)
    doubt = doubt_in(width, min(len(inputs), examples.original_rows))
    # The runs of a filter must agree on one step.
    steps = ranked_steps(filters, variances, bits)[0][:, :1] if runs > 1 else None
    wanted_power, power = np.zeros((2, len(filters)))
    for start in range(0, filters.shape[1], width):
        run = slice(start, start + width)
        own, cross = covariances(inputs[:, run], examples.wanted)
        ideal = filters[:, run].T.copy()
        covariance = steadied(own, doubt, ideal, examples.spread)
        rounder = Rounder(covariance, ideal)
        if runs == 1 or steps is None:
            # Least squares repairs the error of earlier layers, but on few rows it overfits.
            ideal += np.float32(1 - 0.8 * doubt**0.5) * rounder.solve(cross - own @ ideal)
            steps = ranked_steps(ideal.T.copy(), variances, bits)[0]
        rounded = rounder.round(ideal, steps, top_of(bits), effort / runs)
        values[:, run] = rounded.T
        pulled = covariance @ ideal
        wanted_power += np.einsum("kf,kf->f", ideal, pulled, dtype=float)
        power += np.einsum("kf,kf->f", rounded, pulled, dtype=float)
    # This gain keeps the signal's size; the least-squares one would shrink it at every layer.
    gain = np.divide(wanted_power, power, out=np.zeros_like(power), where=power > 0)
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

    by_tap = weights.reshape(groups, -1, weights.shape[3])
    filters = (by_tap * input_scale[:, None].astype(np.float32)).reshape(
        groups, count // groups, -1
    )
    filters /= output_scale.reshape(groups, -1, 1).astype(np.float32)
    variances = [_variances(inputs) for inputs in examples.inputs]
    if bits == "auto":
        bits = _least_bits(filters, variances)
    values, gains, offsets = [], [], []
    for group, wanted in enumerate(np.split(examples.wanted, groups, axis=1)):
        inputs = examples.inputs[group]
        own = replace(examples, inputs=inputs[None], wanted=wanted)
        rounded, gain = _fit_group(filters[group], own, variances[group], bits, _EFFORT / groups)
        mean_sum = np.einsum("fk,k->f", rounded, inputs.mean(0) - examples.zero)
        values.append(rounded)
        gains.append(gain)
        offsets.append(wanted.mean(0, float) - gain * mean_sum)
    return _fit(np.reshape(values, weights.shape), np.concatenate(gains), np.concatenate(offsets))
