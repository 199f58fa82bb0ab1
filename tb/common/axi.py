"""A core's AXI ports, driven by cocotbext-axi with random idles and back-pressure."""

import logging
import random
from collections.abc import Callable, Iterator
from typing import Any, TypeVar

import numpy as np
from cocotb.task import bridge, resume
from cocotb.triggers import ClockCycles
from cocotbext import axi
from numpy.typing import ArrayLike, NDArray

from hdforge.spec.errors import CheckError
from hdforge.spec.registers import WORD_BYTES
from hdforge.tb.clocking import power_up

T = TypeVar("T")


def pauses(share: float) -> Iterator[bool]:
    """Runs of random length, so that some are long enough to fill every buffer."""
    while True:
        yield from [random.random() < share] * random.choice((1, 1, 1, 1, 2, 3, 5, 40))


class AxiBench:
    """Owns the clock, the reset, the stream source and sink, and the AXI4-Lite master.

    It is also a driver's `Bus`, inside `host`.
    """

    def __init__(self, dut: Any, *, idle: float = 0, back_pressure: float = 0) -> None:
        self.dut = dut
        logging.getLogger(f"cocotb.{dut._name}").setLevel(logging.ERROR)
        clocking = {"clock": dut.aclk, "reset": dut.aresetn, "reset_active_level": False}
        stream = axi.AxiStreamBus.from_prefix
        self.source = axi.AxiStreamSource(stream(dut, "s_axis", case_insensitive=False), **clocking)
        self.sink = axi.AxiStreamSink(stream(dut, "m_axis", case_insensitive=False), **clocking)
        paced = [(self.source, idle), (self.sink, back_pressure)]
        if hasattr(dut, "s_axil_awaddr"):
            bus = axi.AxiLiteBus.from_prefix(dut, "s_axil", case_insensitive=False)
            self.master = axi.AxiLiteMaster(bus, **clocking)
            writes, reads = self.master.write_if, self.master.read_if
            paced += [
                (c, idle / 4) for c in (writes.aw_channel, writes.w_channel, reads.ar_channel)
            ]
            paced += [(c, back_pressure / 4) for c in (writes.b_channel, reads.r_channel)]
        for channel, share in paced:
            if share:
                channel.set_pause_generator(pauses(share))

    async def start(self) -> None:
        await power_up(self.dut)

    async def host(self, program: Callable[[], T]) -> T:
        """Run blocking driver code."""
        return await bridge(program)()

    def read(self, address: int, count: int = 1) -> NDArray[np.uint32]:
        answer = resume(self.master.read)(address, count * WORD_BYTES)
        _require_okay(answer)
        return np.frombuffer(answer.data, "<u4")

    def write(self, address: int, words: ArrayLike) -> None:
        _require_okay(resume(self.master.write)(address, np.asarray(words, "<u4").tobytes()))

    async def refuses_read(self, address: int) -> bool:
        return (await self.master.read(address, WORD_BYTES)).resp == axi.AxiResp.SLVERR

    async def refuses_write(self, address: int, data: bytes = bytes(WORD_BYTES)) -> bool:
        return (await self.master.write(address, data)).resp == axi.AxiResp.SLVERR

    async def receive(self) -> tuple[bytes, int]:
        """The next result's TDATA and TUSER."""
        frame = await self.sink.recv()
        return bytes(frame.tdata), frame.tuser

    async def expect_silence(self, cycles: int) -> None:
        await ClockCycles(self.dut.aclk, cycles)
        assert self.sink.empty(), "the core sent a result too many"


def _require_okay(answer: Any) -> None:
    if answer.resp != axi.AxiResp.OKAY:
        raise CheckError(f"the core refused an access to {answer.address:#x}")
