from typing import Any

import cocotb

from hdforge.tb.common.flow import TIMEOUT, FlowBench, words_of_all_densities
from hdforge.tb.job import Job


@cocotb.test(**TIMEOUT)
async def counts_ones(dut: Any) -> None:
    width = len(dut.i_payload)
    words = words_of_all_densities(width, 200) + [1 << bit for bit in range(width)]
    await FlowBench(dut, inputs=["i_payload"], outputs=["o_payload"]).check(
        [[word] for word in words],
        [[word.bit_count()] for word in words],
        latency=Job.load().settings["latency"],
    )
