"""The system beside a memory, with its streamer's commands."""

import random
from dataclasses import replace
from typing import Self

import numpy as np
from cocotb.triggers import ClockCycles

from hdforge.compiler.system import lay_out_system
from hdforge.driver.hd import encode_result
from hdforge.golden.hydrate.preprocessor import preprocess
from hdforge.spec.hd import Match
from hdforge.spec.hd_core import HdHardware
from hdforge.spec.nnpe_engine import BASE_ALIGNMENT
from hdforge.spec.system import Command, Register, Source, SystemSpec
from hdforge.tb.common.registers import (
    read_word,
    write_word,
)
from hdforge.tb.common.words import generator
from hdforge.tb.nnpe.bench import MemoryBench


class SystemBench(MemoryBench):
    async def started(self) -> Self:
        self.model = self.job.model
        self.spec = SystemSpec.of(self.model, lay_out_system(self.model.spec), HdHardware())
        return await super().started()

    async def load_table(self) -> None:
        self.table = generator().integers(0, 256, (self.spec.image.shape.channels, 256), np.uint8)
        await self.host(lambda: self.write(Register.TABLE, self.table.ravel()))

    def place(self, contents: bytes) -> int:
        self.allocate(BASE_ALIGNMENT * random.randrange(1, 64))
        address = self.allocate(len(contents))
        self.write_memory(address, contents)
        return address

    async def command(self, command: Command, source: int, target: int = 0) -> None:
        for register, word in {Register.SOURCE: source, Register.TARGET: target}.items():
            await write_word(self, register, word)
        await write_word(self, Register.COMMAND, command)

    async def wait_for(self, source: Source) -> int:
        """PENDING, once `source` has raised the interrupt."""
        await write_word(self, Register.ENABLE, source)
        await ClockCycles(self.dut.aclk, 2)
        await self.interrupt()
        pending = await read_word(self, Register.PENDING)
        assert pending & source
        return pending

    async def check_result(self, match: Match) -> None:
        words = await self.host(lambda: self.read(Register.RESULT, 5))
        assert (words[:-1].tobytes(), words[-1]) == encode_result(match)

    async def check_preprocessor(self) -> None:
        image = replace(self.spec.image, zero=random.randrange(256))
        pixels = generator().integers(0, 256, image.shape, np.uint8)
        expected = image.pack(preprocess(pixels, self.table)[None]).tobytes()
        target = self.place(bytes(image.size))
        await write_word(self, Register.PAD, image.zero)
        await self.command(Command.PREPROCESS, self.place(pixels.tobytes()), target)
        assert not await self.wait_for(Source.STREAMER) & Source.BUS_ERROR
        assert self.read_memory(target, image.size) == expected
