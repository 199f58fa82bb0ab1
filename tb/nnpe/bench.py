"""The whole engine against cocotbext-axi's memory, beside the golden model."""

import random
from collections.abc import Callable, Iterator
from functools import cached_property
from typing import Any, Self

import numpy as np
from cocotb.task import resume
from cocotb.triggers import FallingEdge, RisingEdge, Timer
from cocotbext import axi
from numpy.typing import NDArray

from hdforge.compiler.layout import lay_out
from hdforge.driver.nnpe import NnpeDriver
from hdforge.golden.nnpe import ProgramRunner
from hdforge.golden.nnpe.engine import Nnpe, Written
from hdforge.spec.nnpe import Program
from hdforge.spec.nnpe_engine import BASE_ALIGNMENT, Control, Register, Status
from hdforge.spec.nnpe_isa import INSTRUCTION_BYTES
from hdforge.tb.clocking import PERIOD_NS
from hdforge.tb.common.axi import LiteBench, pace, pauses
from hdforge.tb.common.registers import read_word, write_word
from hdforge.tb.job import Job
from hdforge.tb.nnpe.programs import RawProgram

MEMORY_BYTES = 1 << 22
_UNTOUCHED = 0xC3


class _Memory:
    """Fails the accesses that touch `broken`, which cocotbext-axi answers with SLVERR."""

    def __init__(self) -> None:
        self.base = 0
        self.contents = bytearray([_UNTOUCHED]) * MEMORY_BYTES
        self.broken = range(0)
        # Cycles for which the next access to each of these addresses is held up.
        self.slow: dict[int, int] = {}

    def span(self, address: int, length: int) -> slice:
        return slice(address - self.base, address - self.base + length)

    def _check(self, address: int, length: int) -> slice:
        if not 0 <= address - self.base <= MEMORY_BYTES - length or (
            address < self.broken.stop and self.broken.start < address + length
        ):
            raise OSError("no memory here")
        return self.span(address, length)

    async def _hold_up(self, address: int) -> None:
        if cycles := self.slow.pop(address, 0):
            await Timer(cycles * PERIOD_NS, "ns")

    async def read(self, address: int, length: int) -> bytes:
        await self._hold_up(address)
        return bytes(self.contents[self._check(address, length)])

    async def write(self, address: int, data: bytes) -> None:
        await self._hold_up(address)
        self.contents[self._check(address, len(data))] = data


class MemoryBench(LiteBench):
    """Also a driver's `DmaBus`. The memory model asserts AXI4's rules on every burst."""

    def __init__(self, dut: Any, *, stalls: float, base: int = 0) -> None:
        super().__init__(dut, idle=stalls, back_pressure=stalls)
        self.memory, self.job = _Memory(), Job.load()
        bus = axi.AxiBus.from_prefix(dut, "m_axi", case_insensitive=False)
        slave = axi.AxiSlave(bus, target=self.memory, **self.clocking)
        reads, writes = slave.read_if, slave.write_if
        pace(reads.ar_channel, share=stalls)
        if stalls:
            reads.r_channel.set_pause_generator(self._read_pauses(stalls))
        pace(writes.aw_channel, writes.w_channel, writes.b_channel, share=stalls)
        self.move_memory(base)

    def move_memory(self, base: int) -> None:
        """Forgets what was allocated."""
        self.memory.base = base
        # Just short of a 4 KiB boundary, which no burst may cross.
        self._allocated = base + 0x1000 - BASE_ALIGNMENT

    def _read_pauses(self, share: float) -> Iterator[bool]:
        """Like a memory that does one thing at a time: no read goes on while a write lacks data."""
        dut, unfinished = self.dut, 0
        for pause in pauses(share):
            unfinished += dut.m_axi_awvalid.value == dut.m_axi_awready.value == 1
            last = dut.m_axi_wvalid.value == dut.m_axi_wlast.value == 1
            unfinished -= last and dut.m_axi_wready.value == 1
            unfinished *= dut.aresetn.value == 1
            yield pause or unfinished > 0

    async def started(self) -> Self:
        await self.start()
        return self

    def allocate(self, size: int) -> int:
        self.last_allocation = range(self._allocated, self._allocated + size)
        self._allocated += size + -size % BASE_ALIGNMENT + BASE_ALIGNMENT
        return self.last_allocation.start

    def write_memory(self, address: int, contents: bytes) -> None:
        self.memory.contents[self.memory.span(address, len(contents))] = contents

    def read_memory(self, address: int, count: int) -> bytes:
        return bytes(self.memory.contents[self.memory.span(address, count)])

    def wait_for_interrupt(self) -> None:
        resume(self.interrupt)()

    async def interrupt(self) -> None:
        if self.dut.irq.value != 1:
            await RisingEdge(self.dut.irq)

    async def cycles_to_interrupt(self, *, after: Any) -> int:
        """From the last cycle in which the signal `after` is high."""
        cycles = 0
        while True:
            await FallingEdge(self.dut.aclk)
            cycles = 0 if after.value == 1 else cycles + 1
            if self.dut.irq.value == 1:
                return cycles


class EngineBench(MemoryBench):
    def __init__(self, dut: Any, *, stalls: float, base: int = 0) -> None:
        super().__init__(dut, stalls=stalls, base=base)
        self.engine = self.job.model.spec.engine

    @cached_property
    def program(self) -> Program:
        return lay_out(self.job.model.spec.network, self.engine)

    async def launch(self, image: bytes, code: int, data: int) -> None:
        self.write_memory(code, image)
        await write_word(self, Register.PROGRAM, code)
        await write_word(self, Register.DATA, data)
        await write_word(self, Register.CONTROL, Control.START)

    async def outcome(self, image: bytes, code: int, data: int) -> tuple[Status, float]:
        """The status, and the number of the instruction at which the engine stopped."""
        await self.launch(image, code, data)
        await self.interrupt()
        status = Status(await read_word(self, Register.STATUS))
        return status, await read_word(self, Register.COUNTER) / INSTRUCTION_BYTES

    async def check_program(
        self,
        program: RawProgram,
        *,
        hold_up: int = 0,
        watch: Callable[[Written], None] | None = None,
    ) -> None:
        """With `hold_up`, the memory takes that many cycles over some beats of each stream."""
        image, given = program.image(), program.data()
        expected = np.frombuffer(given, np.uint8)[None].copy()
        Nnpe(self.engine, image).run(expected, watch)
        code, data = self.allocate(len(image)), self.allocate(len(given))
        self.write_memory(data, given)
        size = self.engine.bus_bytes
        for op in program.instructions[1:] if hold_up else ():
            first = ((data if op.in_data else code) + op.external) // size
            for beat in (0, 1, random.randrange(op.beats), op.beats - 1):
                self.memory.slow[(first + beat) * size] = hold_up
        assert await self.outcome(image, code, data) == (Status.DONE, len(program.instructions))
        stored = np.frombuffer(self.read_memory(data, len(given)), np.uint8)
        assert not np.flatnonzero(stored != expected[0]).tolist()

    async def driver(self, program: Program) -> NnpeDriver:
        return await self.host(lambda: NnpeDriver(self, program))

    async def check(self, codes: NDArray[np.uint8]) -> None:
        """One run gives the golden output, and writes nowhere but in DATA."""
        driver = await self.driver(self.program)
        data = self.memory.span(self.last_allocation.start, len(self.last_allocation))
        before = bytes(self.memory.contents)
        output = await self.host(lambda: driver.run(codes))
        assert np.array_equal(output, ProgramRunner(self.program)(codes[None])[0])
        after = self.memory.contents
        assert (
            after[: data.start] == before[: data.start]
            and after[data.stop :] == before[data.stop :]
        )
