"""The core's registers and memories, through AXI4-Lite."""

from itertools import product
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from hdforge.rtl.hd.core import cycles_per_frame
from hdforge.spec.hd_core import FRAME_COUNT_BITS, TAG_IN_USE, Fault, Mode, Register
from hdforge.spec.registers import WORD_BITS, WORD_BYTES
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
from hdforge.tb.hd.bench import CoreBench
from hdforge.tb.hd.block import corner_frames


@cocotb.test(**TIMEOUT)
async def has_only_its_registers_and_memories(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.2, back_pressure=0.2).started()
    spec, classes = bench.spec, len(bench.spec.shape.classes)
    banks = range(spec.hardware.counter_banks)
    await check_register(bench, Register.PAUSE, kept=1)
    for bit in range(spec.class_slots.bit_length(), WORD_BITS):
        assert await bench.refuses_write(Register.CLASSES, as_bytes(1 << bit))
    for bit in range(2, 8):
        assert await bench.refuses_write(Register.COMMAND, as_bytes(1 << bit))
    for bit in range(classes.bit_length(), 8):
        assert await bench.command(Mode.EXTEND, 1 << bit) == Fault.NO_SUCH_CLASS
        assert await bench.refuses_write(Register.TAGS, as_bytes(TAG_IN_USE | 1 << bit))
    for bit in range(WORD_BITS):
        fits = bit % 16 < spec.shape.counter_bits - 1 or spec.shape.counter_bits == 16
        assert await bench.refuses_write(spec.counters_address(0), as_bytes(1 << bit)) != fits
    tags = [Register.TAGS + WORD_BYTES * bank for bank in banks]
    for at, label in product(tags, range(classes)):
        for tag in (TAG_IN_USE | label, 0):
            await write_word(bench, at, tag)
            assert [await read_word(bench, each) for each in tags] == [
                tag * (t == at) for t in tags
            ]

    def words(start: int, count: int) -> range:
        return range(start, start + count * WORD_BYTES, WORD_BYTES)

    exemplars = [words(spec.exemplar_address(c), spec.words) for c in range(spec.class_slots)]
    counters = [words(spec.counters_address(bank), spec.counter_words) for bank in banks]
    writable = {Register.CLASSES, Register.PAUSE, Register.COMMAND, *tags}
    readable = {*Register, *tags}.union(*exemplars[:classes]) - {Register.COMMAND}
    await check_decoding(
        bench,
        [*Register, tags[-1], exemplars[0][0], exemplars[-1][-1], counters[0][0], counters[-1][-1]],
        readable=readable.__contains__,
        writable=writable.union(*exemplars, *counters).__contains__,
    )
    await bench.check(3)
    await bench.check_model()


@cocotb.test(**TIMEOUT)
async def keeps_its_exemplars_through_a_reset_in_an_access(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    word = bench.spec.exemplar_address(1) + WORD_BYTES
    writes = {word: await read_word(bench, word), bench.spec.counters_address(1): 0}
    await check_resets_in_accesses(bench, writes | {Register.PAUSE: 0})
    await write_word(bench, Register.CLASSES, len(bench.spec.shape.classes))
    await bench.check(3)
    await bench.check_model()


@cocotb.test(**TIMEOUT)
async def counts_frames(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    await check_turns(bench, Register.PAUSE)
    await write_word(bench, Register.PAUSE, 1)
    bench.send(corner_frames(bench.spec, 2))
    await bench.source.wait()
    await bench.expect_silence(2 * cycles_per_frame(bench.spec))
    assert await read_word(bench, Register.FRAMES) == 2
    await write_word(bench, Register.PAUSE, 0)
    # Frames of the wrong length count too, and are quick.
    count = 300
    bench.send(np.zeros((count - 2, 1 + (bench.spec.shape.features == 1)), np.uint8))
    await check_held_read(bench, Register.FRAMES, cycles=50)
    for _ in range(count):
        await bench.receive()
    for gap in range(1, 4):
        await ClockCycles(dut.aclk, gap)
        assert await read_word(bench, Register.FRAMES) == count << FRAME_COUNT_BITS | count
