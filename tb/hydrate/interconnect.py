"""What only the system has: its registers, the streamer, and the sharing of the two buses."""

from dataclasses import replace
from types import SimpleNamespace
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from hdforge.driver.hd import HdDriver
from hdforge.golden.hd.classifier import Classifier
from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.nnpe.engine import Nnpe
from hdforge.spec import nnpe_engine
from hdforge.spec.nnpe_engine import BASE_ALIGNMENT, Control, Status
from hdforge.spec.registers import WORD_BITS, WORD_BYTES
from hdforge.spec.system import WINDOW_BITS, Command, Register, Source, Window
from hdforge.tb.clocking import reset
from hdforge.tb.common.cover import CoverPoints, high
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.registers import (
    as_bytes,
    check_decoding,
    check_held_read,
    check_register,
    check_resets_in_accesses,
    check_turns,
    read_word,
    write_word,
)
from hdforge.tb.common.resets import reset_moments
from hdforge.tb.common.words import generator
from hdforge.tb.hydrate.bench import SystemBench
from hdforge.tb.nnpe.programs import RawProgram

COVER = CoverPoints(
    "all three masters are busy at once",
    "a read and a write burst are open at once",
    "an image is padded to whole folds",
    "a write is refused while the streamer is busy",
    "a reset while the streamer is busy",
)
reaches_every_cover_point = COVER.closing_test()
_CYCLES_TO_A_RESULT = 400
_CYCLES_TO_INTERRUPT = 3
_ENGINES = (Window.BACKBONE, Window.HEAD)


@cocotb.test(**TIMEOUT)
async def has_only_its_registers(dut: Any) -> None:
    bench = await SystemBench(dut, stalls=0.2).started()
    readable = set(range(0, Register.FLAGS + 1, WORD_BYTES)) - {Register.COMMAND}
    assert not any([await read_word(bench, at) for at in readable if at >= Register.PENDING])
    kept = {Register.ENABLE: 0xF, Register.PAD: 0xFF}
    for register, bits in kept.items():
        await check_register(bench, register, kept=bits)
    for base in (Register.SOURCE, Register.TARGET):
        await check_register(bench, base, kept=-BASE_ALIGNMENT % 2**32, free=-BASE_ALIGNMENT)
    for bit in range(2, WORD_BITS):
        assert await bench.refuses_write(Register.COMMAND, as_bytes(1 << bit))
    writable = {*kept, Register.SOURCE, Register.TARGET, Register.COMMAND}
    await check_decoding(
        bench,
        [*readable, Register.COMMAND, Register.TABLE],
        readable=readable.__contains__,
        writable=lambda at: at in writable or at // Register.TABLE == 1,
        address_bits=WINDOW_BITS,
    )
    for window in _ENGINES:
        address = bench.spec.base(window) + nnpe_engine.Register.DATA
        await check_register(bench, address, kept=-BASE_ALIGNMENT % 2**32, free=-BASE_ALIGNMENT)
    for window in Window:
        assert await bench.refuses_write(bench.spec.base(window) + Register.KIND)
    assert await bench.refuses_read(bench.spec.base(Window.CLASSIFIER) + Register.FLAGS)
    for window in _ENGINES:
        assert await bench.refuses_read(bench.spec.base(window) + Register.FLAGS)


@cocotb.test(**TIMEOUT)
@cocotb.parametrize((("stalls", "base"), [(0, 0xFFD5_0000), (0.2, 0x002A_8000)]))
async def three_masters_share_the_memory(dut: Any, stalls: float, base: int) -> None:
    bench = await SystemBench(dut, stalls=stalls, base=base).started()
    both = dut.m_axi_rvalid, dut.m_axi_wvalid
    COVER.watch(dut, "a read and a write burst are open at once", lambda: high(*both))
    await bench.load_table()
    if not stalls:
        await check_turns(bench, Register.PAD)
        entry = {Register.TABLE + WORD_BYTES: int(bench.table[0, 1])}
        await check_resets_in_accesses(bench, entry)
    runs = []
    for window, engine in zip(_ENGINES, (bench.spec.engine, bench.spec.head_engine), strict=True):
        program = RawProgram(engine, granules=engine.buffer_granules)
        # Beats past a LOAD's extent are dropped, slowly enough to fill the arbiter's queue.
        program.instructions[1] = replace(program.instructions[1], beats=600)
        for buffer in range(3):
            program.store(buffer, 0, engine.buffer_granules)
        image, given = program.image(), program.data()
        expected = np.frombuffer(given, np.uint8)[None].copy()
        Nnpe(engine, image).run(expected)
        code, data = bench.place(image), bench.place(given)
        registers = bench.spec.base(window)
        await write_word(bench, registers + nnpe_engine.Register.PROGRAM, code)
        await write_word(bench, registers + nnpe_engine.Register.DATA, data)
        await write_word(bench, registers + nnpe_engine.Register.CONTROL, Control.START)
        runs.append((window, data, expected.tobytes()))

    engines, pending = Source.BACKBONE | Source.HEAD, 0
    while pending != engines:
        await bench.check_preprocessor()
        pending = await read_word(bench, Register.PENDING) & engines
        COVER.note("all three masters are busy at once", not pending)
    layout = bench.spec.image
    COVER.note("an image is padded to whole folds", any(np.mod(layout.shape[:2], layout.fold)))
    for window, data, contents in runs:
        await bench.wait_for(Source[window.name])
        status = await read_word(bench, bench.spec.base(window) + nnpe_engine.Register.STATUS)
        assert (status, bench.read_memory(data, len(contents))) == (Status.DONE, contents)
    await write_word(bench, Register.ENABLE, Source.CLASSIFIER)
    await ClockCycles(dut.aclk, 2)
    assert dut.irq.value == 0


@cocotb.test(**TIMEOUT)
async def reports_bus_errors_and_survives_resets(dut: Any) -> None:
    bench = await SystemBench(dut, stalls=0.1).started()
    await bench.load_table()
    source, target = (bench.place(bytes(bench.spec.image.size)) for _ in range(2))
    for broken in (source, target):
        bench.memory.broken = range(broken, broken + 1)
        await bench.command(Command.PREPROCESS, source, target)
        assert await bench.wait_for(Source.STREAMER) == Source.STREAMER | Source.BUS_ERROR
        await write_word(bench, Register.COMMAND, Command.ACKNOWLEDGE)
        assert (await read_word(bench, Register.PENDING), dut.irq.value) == (0, 0)
    for window in _ENGINES:
        registers = bench.spec.base(window)
        await write_word(bench, registers + nnpe_engine.Register.PROGRAM, target)
        await write_word(bench, registers + nnpe_engine.Register.CONTROL, Control.START)
        await bench.wait_for(Source[window.name])
        assert await read_word(bench, registers + nnpe_engine.Register.STATUS) == Status.BUS_ERROR
    bench.memory.broken = range(0)

    bench.memory.slow[source] = 1000
    await bench.command(Command.PREPROCESS, source, target)
    for register in (
        Register.SOURCE,
        Register.TARGET,
        Register.PAD,
        Register.COMMAND,
        Register.TABLE,
    ):
        COVER.note("a write is refused while the streamer is busy")
        assert await bench.refuses_write(register)
    await bench.wait_for(Source.STREAMER)

    for cycles in reset_moments(3 * bench.spec.image.size, few=3, thorough=8):
        await bench.command(Command.PREPROCESS, source, target)
        await ClockCycles(dut.aclk, cycles)
        COVER.note("a reset while the streamer is busy", dut.irq.value == 0)
        await reset(dut)
        assert not any(await bench.host(lambda: bench.read(Register.PENDING, 5)))
        await bench.check_preprocessor()


@cocotb.test(**TIMEOUT)
async def interrupts_as_soon_as_an_image_is_written(dut: Any) -> None:
    bench = await SystemBench(dut, stalls=0).started()
    await bench.load_table()
    await write_word(bench, Register.ENABLE, Source.STREAMER)
    for wait in (1, 2, 5):
        source, target = (bench.place(bytes(bench.spec.image.size)) for _ in range(2))
        bench.memory.slow[source] = wait
        await bench.command(Command.PREPROCESS, source, target)
        assert await bench.cycles_to_interrupt(after=dut.m_axi_bvalid) == _CYCLES_TO_INTERRUPT
    await bench.command(Command.PREPROCESS, source, target)
    await check_held_read(bench, Register.PENDING, cycles=4 * bench.spec.image.size)


@cocotb.test(**TIMEOUT)
async def shows_every_bit_of_a_result(dut: Any) -> None:
    """With no class, most of them are set."""
    bench = await SystemBench(dut, stalls=0.1).started()
    model, vectors = bench.model.classifier, bench.spec.vectors
    last_beat = vectors.size - 1 & -bench.spec.engine.bus_bytes
    part = SimpleNamespace(
        read=lambda at, count=1: bench.read(bench.spec.base(Window.CLASSIFIER) + at, count),
        write=lambda at, words: bench.write(bench.spec.base(Window.CLASSIFIER) + at, words),
    )
    for each in (model.with_classes([], model.counters[:0]), model):
        await bench.host(lambda each=each: HdDriver(part, each).load())  # type: ignore[misc]
        golden = Classifier(each)
        for command in (Command.CLASSIFY_NEW_CLIP, Command.CLASSIFY, Command.CLASSIFY) * 2:
            codes = generator().integers(0, 256, vectors.shape, np.uint8)
            source = bench.place(vectors.pack(codes[None]).tobytes())
            bench.memory.slow[source + last_beat] = 2 * _CYCLES_TO_A_RESULT
            await bench.command(command, source)
            matches = [
                golden.step(
                    vector, clip_start=command == Command.CLASSIFY_NEW_CLIP and not at
                ).match
                for at, vector in enumerate(Encoder(each)(codes[:, 0]))
            ]
            # A whole window hides where the clip started, so look before the last vector too.
            if ahead := last_beat // vectors.stored.channels:
                await ClockCycles(dut.aclk, _CYCLES_TO_A_RESULT)
                await bench.check_result(matches[ahead - 1])
            await bench.wait_for(Source.STREAMER)
            await bench.check_result(matches[-1])
