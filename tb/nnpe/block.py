"""What the benches of the NNPE's blocks share."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
from cocotb.triggers import FallingEdge
from numpy.typing import NDArray

from hdforge.spec.nnpe_engine import Engine
from hdforge.tb.clocking import power_up
from hdforge.tb.job import Job


def load_engine() -> Engine:
    return Engine(**Job.load().settings["engine"])


def as_word(values: NDArray[np.integer], bits: int = 8) -> int:
    """The first value in the lowest bits."""
    return int.from_bytes(np.asarray(values).astype(f"<u{bits // 8}").tobytes(), "little")


async def run_cycles(
    dut: Any, cycles: Sequence[Mapping[str, int]], output: str
) -> list[int | None]:
    """Set the inputs cycle by cycle; item i is `output` at the block's latency after cycle i."""
    latency, seen = Job.load().settings["latency"], []
    await power_up(dut)
    for inputs in [*cycles, *[{}] * latency]:
        for name, value in inputs.items():
            dut[name].value = int(value)
        await FallingEdge(dut.aclk)
        seen.append(int(dut[output].value) if dut[output].value.is_resolvable else None)
    return seen[latency - 1 :]
