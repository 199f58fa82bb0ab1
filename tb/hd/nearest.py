from typing import Any

import cocotb

from hdforge.golden.hd.nearest import nearest
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.hd.block import BlockBench


@cocotb.test(**TIMEOUT)
async def ranks_two_classes_ties_included(dut: Any) -> None:
    bench = BlockBench(dut)
    spec, rng = bench.spec, generator()
    most = spec.shape.dimensions * spec.shape.window
    await bench.start("i_valid", "clear")
    for low, high in [(0, most), (0, 1), (most - 2, most), (most, most)] * 25:
        sums = rng.integers(low, high + 1, rng.integers(1, spec.class_slots + 1))
        await bench.pulse("clear")
        await bench.send_classes(sums.tolist())
        assert dut.done.value == 1
        for port, (label, distance) in zip((dut.winner, dut.runner_up), nearest(sums), strict=True):
            absent = (1 << len(port)) - 1
            assert port.value == (
                absent if distance is None else distance << spec.label_bits | (label or 0)
            )
