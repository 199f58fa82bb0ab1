from typing import Any

import cocotb
import numpy as np

from hdforge.spec.nnpe_numbers import ACCUMULATOR_BITS, POOL_SHIFT
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.nnpe.block import as_word, load_engine, run_cycles


@cocotb.test(**TIMEOUT)
@cocotb.parametrize(maximum=[0, 1], shift=[0, 1])
async def reduces_windows_of_any_size(dut: Any, maximum: int, shift: int) -> None:
    lanes, rng = load_engine().granule, generator()
    windows = [rng.integers(0, 256, (taps, lanes)) for taps in (1, 1, 2, 9, 49)]
    windows += [np.full((300, lanes), 255), np.zeros((3, lanes), int)]
    cycles: list[dict[str, int]] = [{"start": 1, "valid": 0, "maximum": maximum, "shift": shift}]
    expected = {}
    for window in windows:
        for index, tap in enumerate(window):
            cycles += [{"start": 0, "valid": 0, "taps": as_word(255 - tap)}] * int(rng.integers(2))
            cycles.append(
                {"start": 0, "valid": 1, "last": index == len(window) - 1, "taps": as_word(tap)}
            )
        reduced = window.max(axis=0) if maximum else window.sum(axis=0)
        expected[len(cycles) - 1] = as_word(reduced << POOL_SHIFT * shift, ACCUMULATOR_BITS)
    seen = await run_cycles(dut, cycles, "sums")
    assert {cycle: seen[cycle] for cycle in expected} == expected
