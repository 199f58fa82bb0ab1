"""Position and level vectors: generated from the seed, or stored in the model."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hdforge.spec.hd import BLOCK, HdModel, HdSpec, Lfsr


def sequence(lfsr: Lfsr, length: int) -> NDArray[np.bool_]:
    bits = [lfsr.state >> index & 1 for index in range(lfsr.DEGREE)]
    for index in range(length - lfsr.DEGREE):
        bits.append(bits[index] ^ bits[index + lfsr.tap])
    return np.array(bits[:length], bool)


def generated_positions(spec: HdSpec) -> NDArray[np.bool_]:
    """Each is the one before it, shifted by a dimension and perhaps inverted."""
    shifts = sequence(spec.shifts, spec.features + spec.dimensions - 1)
    signs = sequence(spec.signs, spec.features)
    return sliding_window_view(shifts, spec.dimensions) ^ signs[:, None]


def generated_levels(spec: HdSpec) -> NDArray[np.bool_]:
    """Each sets one more share of the dimensions than the level below it.

    The usual random start would only invert dimensions, which the positions already do.
    """
    block = np.arange(spec.dimensions) // BLOCK
    return np.arange(spec.levels)[:, None] > block * (spec.levels - 1) // spec.blocks


def item_vectors(model: HdModel) -> tuple[NDArray[np.bool_], NDArray[np.bool_]]:
    """Positions [K, D] and levels [levels, D]."""
    if model.spec.items == "stored":
        return model.positions, model.level_vectors
    return generated_positions(model.spec), generated_levels(model.spec)
