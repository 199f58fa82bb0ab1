"""Clock and reset, as every bench starts them."""

from typing import Any

from cocotb.clock import Clock
from cocotb.triggers import FallingEdge, RisingEdge

PERIOD_NS = 10


async def power_up(dut: Any) -> None:
    dut.aresetn.value = 0
    Clock(dut.aclk, PERIOD_NS, "ns", impl="gpi").start(start_high=False)
    await reset(dut)


async def reset(dut: Any) -> None:
    """For one clock edge: the least that a core must cope with."""
    dut.aresetn.value = 0
    await RisingEdge(dut.aclk)
    await FallingEdge(dut.aclk)
    dut.aresetn.value = 1
