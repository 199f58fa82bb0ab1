from typing import Any

import cocotb
import numpy as np
from numpy.typing import NDArray

from hdforge.golden.nnpe.sacc import unpack_weights
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_numbers import ACCUMULATOR_BITS, MAX_WEIGHT_BITS
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.nnpe.block import as_word, load_engine, run_cycles


async def _check(
    dut: Any, engine: Engine, activations: NDArray[np.uint8], codes: NDArray[np.uint8]
) -> None:
    """`activations` is [pixels, words, lanes], and `codes` [pixels, words, rows, lanes]."""
    pixels, count, _ = activations.shape
    planes = codes.reshape(pixels, count, 1, -1) >> np.arange(MAX_WEIGHT_BITS)[:, None] & 1
    words = np.packbits(planes.reshape(pixels, count, -1), axis=2, bitorder="little")
    rows = unpack_weights(words, MAX_WEIGHT_BITS, engine)
    weights = rows.weights.reshape(pixels, engine.rows, -1).astype(np.int64)
    sums = (weights * activations.reshape(pixels, 1, -1)).sum(2) + rows.inversions.reshape(
        pixels, -1
    )

    cycles = [{"start": 1, "valid": 0, "last": 0}, {"start": 0}]
    for pixel, word in np.ndindex(pixels, count):
        given = {
            "activations": as_word(activations[pixel, word]),
            "weights": as_word(words[pixel, word]),
        }
        cycles.append(given | {"valid": 1, "last": word == count - 1})
    seen = await run_cycles(dut, [*cycles, {"valid": 0}], "sums")
    assert seen[1 + count :: count][:pixels] == [as_word(row, ACCUMULATOR_BITS) for row in sums]


@cocotb.test(**TIMEOUT)
async def every_activation_meets_every_code_on_every_lane(dut: Any) -> None:
    engine, rng = load_engine(), generator()
    pairs = rng.permuted(np.tile(np.arange(256 << MAX_WEIGHT_BITS)[:, None], engine.vector), axis=0)
    activations, codes = (pairs % 256).astype(np.uint8), (pairs // 256).astype(np.uint8)
    by_row = (codes[:, None] + np.arange(engine.rows, dtype=np.uint8)[:, None]) % (
        1 << MAX_WEIGHT_BITS
    )
    await _check(dut, engine, activations[:, None], by_row[:, None])


@cocotb.test(**TIMEOUT)
async def worst_case_sums_keep_every_bit(dut: Any) -> None:
    engine, words = load_engine(), 1100
    activations = (
        np.array([255, 255, 0], np.uint8)[:, None, None].repeat(words, 1).repeat(engine.vector, 2)
    )
    codes = np.array([14, 15, 15], np.uint8).reshape(3, 1, 1, 1)
    await _check(
        dut, engine, activations, np.broadcast_to(codes, (3, words, engine.rows, engine.vector))
    )
