"""An LSTM's cell update: the engine's only products of two activations."""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.nnpe.output_stage import TABLE
from hdforge.spec.nnpe_numbers import (
    CELL_BITS,
    CELL_FRACTION_BITS,
    MAX_CODE,
    TABLE_STEPS,
    TABLE_ZERO,
)

# Fraction bits of the table's two readings.
_SIGMOID_BITS, _TANH_BITS = 8, 7


def _rounded(value: NDArray[np.int64], dropped_bits: int) -> NDArray[np.int64]:
    return value + (1 << dropped_bits - 1) >> dropped_bits


def update_cell(
    gates: NDArray[np.uint8], cell: NDArray[np.int16]
) -> tuple[NDArray[np.uint8], NDArray[np.int16]]:
    """Gates [4, ...] in ONNX's order and the old state, to the output and the new state."""
    admit, emit, keep, candidate = gates.astype(np.int64)
    kept = _rounded(keep * cell, _SIGMOID_BITS)
    added = _rounded(
        admit * (candidate - TABLE_ZERO), _SIGMOID_BITS + _TANH_BITS - CELL_FRACTION_BITS
    )
    limit = 1 << CELL_BITS - 1
    state = (kept + added).clip(-limit, limit - 1)
    entry = (TABLE_ZERO + _rounded(state * 2 * TABLE_STEPS, CELL_FRACTION_BITS)).clip(0, MAX_CODE)
    squashed = TABLE[entry].astype(np.int64) - TABLE_ZERO
    output = TABLE_ZERO + _rounded(emit * squashed, _SIGMOID_BITS)
    return output.astype(np.uint8), state.astype(np.int16)
