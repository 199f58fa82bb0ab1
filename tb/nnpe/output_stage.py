from typing import Any

import cocotb
import numpy as np

from hdforge.golden.nnpe.output_stage import requantise
from hdforge.rtl.nnpe.output_stage import RESIDUAL_LAG
from hdforge.spec.network import OutputStage
from hdforge.spec.nnpe_isa import CHANNEL
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.nnpe.block import as_word, load_engine, run_cycles


@cocotb.test(**TIMEOUT)
@cocotb.parametrize((("low", "high", "table"), [(0, 255, False), (17, 201, False), (0, 255, True)]))
async def matches_golden_from_tiny_to_saturating(
    dut: Any, low: int, high: int, table: bool
) -> None:
    lanes, rng = load_engine().granule, generator()
    count = 1500 * lanes

    def of_any_size(bits: int) -> Any:
        return rng.integers(-(1 << bits), 1 << bits, count) >> rng.integers(0, bits + 1, count)

    sums, channels = np.abs(of_any_size(31)).clip(max=2**31 - 1), np.zeros(count, CHANNEL)
    channels["bias"], channels["multiplier"] = of_any_size(31), of_any_size(15)
    channels["residual_multiplier"] = np.abs(of_any_size(8)).clip(max=255)
    # Most shifts bring the product near the output's range, where every bit counts.
    size = np.log2(
        np.abs((sums + channels["bias"]).clip(-(2**26), 2**26) * channels["multiplier"]) + 1
    )
    channels["shift"] = (size - rng.choice([0, 12, 14, 15, 16, 19, 30], count)).clip(0, 31)
    residual = rng.integers(0, 256, count, np.uint8)
    stage = OutputStage(
        **{name: channels[name] for name in CHANNEL.names or ()}, low=low, high=high, table=table
    )
    expected = requantise(sums[None], stage, residual[None]).reshape(-1, lanes)

    cycles = [
        {"sums": as_word(total, 32), "settings": as_word(settings.view(np.uint8))}
        for total, settings in zip(
            sums.reshape(-1, lanes), channels.reshape(-1, lanes), strict=True
        )
    ] + [{} for _ in range(RESIDUAL_LAG)]
    for cycle, granule in zip(cycles[RESIDUAL_LAG:], residual.reshape(-1, lanes), strict=True):
        cycle["residual"] = as_word(granule)
    cycles[0] |= {"low": low, "high": high, "use_table": table}
    seen = await run_cycles(dut, cycles, "results")
    assert seen[: len(expected)] == list(map(as_word, expected))
    assert len(np.unique(expected)) > 100
