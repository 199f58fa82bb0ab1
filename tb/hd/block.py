"""What the benches of the HD core's blocks share."""

import random
from collections.abc import Sequence
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge, RisingEdge
from numpy.typing import NDArray

from hdforge.spec.hd_core import HdCoreSpec, HdHardware
from hdforge.tb.clocking import power_up
from hdforge.tb.common.words import as_number, generator
from hdforge.tb.job import Job


def load_spec() -> HdCoreSpec:
    job = Job.load()
    return HdCoreSpec(job.model, HdHardware(**job.settings["set"]))


def corner_frames(spec: HdCoreSpec, count: int) -> NDArray[np.uint8]:
    """Random frames, in which the first is all zeros and the last all ones."""
    frames = generator().integers(0, 256, (count, spec.shape.features), np.uint8)
    frames[0], frames[-1] = 0, 255
    return frames


def as_rows(bits: NDArray[np.bool_], width: int) -> list[int]:
    """Rows of a buffer. What lies past the end is noise, which must count for nothing."""
    noise = generator().random(-len(bits) % width) < 0.5
    return [as_number(row) for row in np.append(bits, noise).reshape(-1, width)]


class BlockBench:
    """Changes inputs and looks at outputs between rising edges."""

    def __init__(self, dut: Any) -> None:
        self.dut, self.spec = dut, load_spec()
        # What the buffer that feeds the block holds.
        self.rows: Sequence[int] = [0]

    async def start(self, *quiet: str, buffer: tuple[str, str] | None = None) -> None:
        """Hold the inputs `quiet` low; `buffer` names a row output and its data input."""
        for name in quiet:
            self.dut[name].value = 0
        await power_up(self.dut)
        if buffer:
            cocotb.start_soon(self._answer(*buffer))

    async def _answer(self, row: str, data: str) -> None:
        while True:
            await FallingEdge(self.dut.aclk)
            wanted = int(self.dut[row].value)
            await RisingEdge(self.dut.aclk)
            self.dut[data].value = self.rows[wanted % len(self.rows)]

    async def tick(self) -> None:
        await FallingEdge(self.dut.aclk)

    async def pulse(self, name: str) -> None:
        self.dut[name].value = 1
        await self.tick()
        self.dut[name].value = 0

    async def until(self, name: str) -> None:
        while not int(self.dut[name].value):
            await self.tick()

    async def access(self, port: str, address: int, word: int | None = None) -> Any:
        """Write `word` on a word bus, or read."""
        self.dut[f"{port}_address"].value = address
        self.dut[f"{port}_write"].value = word is not None
        self.dut[f"{port}_write_data"].value = word or 0
        await self.pulse(f"{port}_start")
        await self.until(f"{port}_done")
        data = self.dut[f"{port}_read_data"].value
        await self.tick()
        return data

    async def send_classes(self, values: Sequence[int]) -> None:
        last = 1 << len(self.dut.i_payload) - 1
        for label, value in enumerate(values):
            for _ in range(random.choice((0, 0, 0, 2))):
                await self.tick()
            self.dut.i_payload.value = value | last * (label == len(values) - 1)
            await self.pulse("i_valid")

    async def receive_classes(self) -> list[int]:
        values, last = [], 0
        while not last:
            await self.until("o_valid")
            last, value = divmod(int(self.dut.o_payload.value), 1 << len(self.dut.o_payload) - 1)
            values.append(value)
            await self.tick()
        return values
