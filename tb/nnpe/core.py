"""A compiled network on the whole engine, with a memory that stalls at random."""

from typing import Any

import cocotb

from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.nnpe.bench import EngineBench


@cocotb.test(**TIMEOUT)
async def matches_golden(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0.15).started()
    for codes in bench.job.arrays["codes"]:
        await bench.check(codes)
    assert dut.irq.value == 0
