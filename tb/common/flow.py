"""A bench for any block whose ports `i` and `o` are flows."""

import random
from collections.abc import Sequence
from typing import Any

from cocotb.triggers import FallingEdge

from hdforge.tb.clocking import power_up

# No bench of a block runs for a tenth of this.
TIMEOUT: dict[str, Any] = {"timeout_time": 5, "timeout_unit": "ms"}


class FlowBench:
    """Drives `inputs` and watches `outputs`, both lists of port names."""

    def __init__(self, dut: Any, *, inputs: Sequence[str], outputs: Sequence[str]) -> None:
        self._dut = dut
        self._inputs = [dut[name] for name in inputs]
        self._outputs = [dut[name] for name in outputs]

    async def run(
        self, transfers: Sequence[Sequence[int]], *, latency: int
    ) -> list[tuple[int, list[int]]]:
        """Send `transfers`, half back to back and half with idle cycles that carry noise.

        Returns each output, with the index of the transfer sent `latency` cycles before it.
        """
        dut = self._dut
        schedule: list[int | None] = []
        for index in range(len(transfers)):
            idles = random.choice((0, 0, 1, 3)) if index > len(transfers) // 2 else 0
            schedule += [*[None] * idles, index]
        dut.i_valid.value = 0
        await power_up(dut)

        seen = []
        schedule += [None] * (latency + 2)
        for cycle, sent in enumerate(schedule):
            dut.i_valid.value = sent is not None
            for at, port in enumerate(self._inputs):
                port.value = random.getrandbits(len(port)) if sent is None else transfers[sent][at]
            await FallingEdge(dut.aclk)
            if int(dut.o_valid.value):
                cause = schedule[cycle + 1 - latency]
                assert cause is not None, f"an output in cycle {cycle} has no input"
                seen.append((cause, [int(port.value) for port in self._outputs]))
        return seen

    async def check(
        self, transfers: Sequence[Sequence[int]], expected: Sequence[list[int]], *, latency: int
    ) -> None:
        """One output for each transfer, exactly `latency` cycles later."""
        assert await self.run(transfers, latency=latency) == list(enumerate(expected))


def payload(side: str, count: int) -> list[str]:
    return [f"{side}_payload_{index}" for index in range(count)]


def words_of_all_densities(width: int, count: int) -> list[int]:
    """All zeros, all ones, then from sparse to dense."""
    densities = [index / count for index in range(count)]
    drawn = [sum((random.random() < d) << bit for bit in range(width)) for d in densities]
    return [0, (1 << width) - 1, *drawn]
