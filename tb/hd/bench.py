"""The whole HD core beside its golden model."""

from collections.abc import Sequence
from typing import Any, Self

import cocotb
import numpy as np
from cocotb.triggers import Lock, RisingEdge
from cocotbext.axi import AxiStreamFrame
from numpy.typing import NDArray

from hdforge.driver.hd import HdDriver, decode_result, encode_result
from hdforge.golden.hd.classifier import Classifier
from hdforge.golden.hd.encoder import Encoder
from hdforge.spec.hd import HdModel, Match
from hdforge.spec.hd_core import Fault, Flag, Mode, Register
from hdforge.tb.common.axi import AxiBench
from hdforge.tb.common.registers import write_word
from hdforge.tb.hd.block import corner_frames, load_spec


class CoreBench(AxiBench):
    def __init__(self, dut: Any, **pacing: float) -> None:
        super().__init__(dut, **pacing)
        self.spec = load_spec()
        self.encode = Encoder(self.spec.model)
        self.swaps = self.flagged_swaps = 0
        self._driver_free = Lock()

    async def started(self, model: HdModel | None = None, *, serve: bool = True) -> Self:
        await self.start()
        await self.load(model or self.spec.model)
        if serve:
            cocotb.start_soon(self._serve_interrupts())
        return self

    async def load(self, model: HdModel) -> None:
        self.golden = Classifier(model)
        self.driver = await self.host(lambda: HdDriver(self, model))
        await self.drive("load")

    async def drive(self, call: str, *arguments: str) -> Any:
        async with self._driver_free:
            return await self.host(lambda: getattr(self.driver, call)(*arguments))

    async def both(self, call: str, *arguments: str) -> None:
        """Make one call of the driver and of the golden model."""
        await self.drive(call, *arguments)
        getattr(self.golden, call)(*arguments)

    async def command(self, mode: Mode, label: int = 0) -> Fault:
        """Behind the driver's back."""
        await write_word(self, Register.COMMAND, label << 8 | mode)
        return Fault((await self.drive("status"))["fault"])

    async def _serve_interrupts(self) -> None:
        while True:
            if self.dut.irq.value != 1:
                await RisingEdge(self.dut.irq)
            self.swaps += 1
            await self.drive("serve")

    def send(self, frames: NDArray[np.uint8], starts: Sequence[int] = ()) -> None:
        """`starts` lists the frames that start a clip. Only their first beat says so."""
        for index, frame in enumerate(frames):
            user = [index in starts and at < self.spec.beat_bytes for at in range(len(frame))]
            self.source.send_nowait(AxiStreamFrame(bytes(frame), tuser=list(map(int, user))))

    async def result(self) -> Match | None:
        """The bits that a host has no need to look at are as stated, too."""
        packet, user = await self.receive()
        match = decode_result(packet, user)
        assert encode_result(match) == (packet, user & ~int(Flag.NEEDS_COUNTERS))
        self.flagged_swaps += bool(user & Flag.NEEDS_COUNTERS)
        return match

    async def expect(self, frames: NDArray[np.uint8], starts: Sequence[int] = ()) -> list[Match]:
        matches = []
        for index, vector in enumerate(self.encode(frames)):
            matches.append(self.golden.step(vector, clip_start=index in starts).match)
            assert await self.result() == matches[-1], f"frame {index}"
        return matches

    async def check(self, count: int, starts: Sequence[int] = ()) -> list[Match]:
        frames = corner_frames(self.spec, count)
        self.send(frames, starts)
        return await self.expect(frames, starts)

    async def check_model(self) -> HdModel:
        learned, expected = await self.drive("model"), self.golden.model()
        assert learned.spec == expected.spec
        assert np.array_equal(learned.counters, expected.counters)
        return expected
