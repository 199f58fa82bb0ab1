"""Learning through the core's AXI ports. The model has at least three classes and a spare slot."""

import random
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, RisingEdge

from hdforge.rtl.hd.core import cycles_per_frame
from hdforge.spec.hd_core import TAG_IN_USE, Fault, Mode, Register
from hdforge.spec.registers import WORD_BYTES
from hdforge.tb.common.cover import CoverPoints
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.registers import (
    as_bytes,
)
from hdforge.tb.hd.bench import CoreBench
from hdforge.tb.hd.block import corner_frames

COVER = CoverPoints(
    "a correction changes two classes",
    "a right answer needs no correction",
    "a correction waits for counters",
    *(f"a command is refused with {fault.name}" for fault in Fault if fault),
)
reaches_every_cover_point = COVER.closing_test()


async def _fault_of(bench: CoreBench, mode: Mode, label: int = 0) -> Fault:
    if fault := await bench.command(mode, label):
        COVER.note(f"a command is refused with {fault.name}")
    return fault


@cocotb.test(**TIMEOUT)
async def learns_extends_and_corrects_under_back_pressure(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.2, back_pressure=0.6).started()
    known = bench.spec.shape.classes
    lessons = [("learning", "new"), ("learning", known[1]), ("correcting", known[2])]
    corrections = 0
    for kind, name in [*lessons, ("correcting", "new")]:
        if (kind, name) == ("correcting", "new"):
            # With the banks empty again, any correction needs a swap.
            await bench.load(await bench.check_model())
        await bench.both(f"start_{kind}", name)
        matches = await bench.check(4, starts=(2,))
        corrections += (kind == "correcting") * sum(match.learned for match in matches)
        await bench.both("stop_learning")
        await bench.check(2)
    await bench.check_model()
    assert corrections and bench.swaps
    assert 0 < bench.flagged_swaps <= bench.swaps
    COVER.note("a correction changes two classes", corrections)
    COVER.note("a correction waits for counters", bench.swaps)


@cocotb.test(**TIMEOUT)
async def starts_and_stops_while_frames_flow(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.2, back_pressure=0.5).started()
    frames, period = corner_frames(bench.spec, 40), cycles_per_frame(bench.spec)
    bench.send(frames)
    await ClockCycles(dut.aclk, random.randrange(2 * period, 3 * period))
    await bench.drive("start_learning", "new")
    await ClockCycles(dut.aclk, random.randrange(2 * period, 3 * period))
    await bench.drive("stop_learning")

    # The results say between which frames each command fell.
    matches = [await bench.result() for _ in frames]
    learned = [index for index, match in enumerate(matches) if match and match.learned]
    assert 0 < learned[0] <= learned[-1] < len(frames) - 1
    for index, vector in enumerate(bench.encode(frames)):
        if index == learned[0]:
            bench.golden.start_learning("new")
        assert bench.golden.step(vector).match == matches[index]
        if index == learned[-1]:
            bench.golden.stop_learning()
    await bench.check_model()


@cocotb.test(**TIMEOUT)
async def commands_wait_for_the_frames_already_accepted(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    before, during = corner_frames(bench.spec, 5), corner_frames(bench.spec, 5)
    for frames, call in ((before, ["start_learning", "new"]), (during, ["stop_learning"])):
        bench.send(frames)
        await bench.source.wait()
        await bench.drive(*call)
        await bench.expect(frames)
        getattr(bench.golden, call[0])(*call[1:])
    # Loading again keeps what was learned.
    await bench.drive("load")
    await bench.check_model()


@cocotb.test(**TIMEOUT)
async def counters_saturate(dut: Any) -> None:
    bench = CoreBench(dut)
    model, (low, high) = bench.spec.model, bench.spec.shape.counter_range
    near_limits = np.where(model.counters > 0, high - 1, low + 1).astype(np.int16)
    await bench.started(model.with_classes(model.spec.classes, near_limits))
    await bench.both("start_learning", model.spec.classes[0])
    frames = corner_frames(bench.spec, 3)[[1, 1, 1]]
    bench.send(frames)
    await bench.expect(frames)
    await bench.both("stop_learning")
    assert {low, high} <= set((await bench.check_model()).counters[0].tolist())


@cocotb.test(**TIMEOUT)
async def fills_an_empty_table_and_reports_it_full(dut: Any) -> None:
    bench = CoreBench(dut)
    model = bench.spec.model
    await bench.started(model.with_classes([], model.counters[:0]))
    await bench.both("start_learning", "given no frames")
    await bench.both("stop_learning")
    for label in range(bench.spec.class_slots):
        await bench.both("start_learning", str(label))
        await bench.check(2)
        await bench.both("stop_learning")
    assert await _fault_of(bench, Mode.NEW) == Fault.TABLE_FULL
    await bench.check(2)
    await bench.check_model()


@cocotb.test(**TIMEOUT)
async def stopping_drops_a_correction_that_waits(dut: Any) -> None:
    bench = await CoreBench(dut).started(serve=False)
    frames = corner_frames(bench.spec, 3)[1:2]
    wrong = bench.golden.step(bench.encode(frames)[0]).match.label
    assert wrong is not None
    await bench.drive("start_correcting", bench.spec.shape.classes[wrong - 1])
    bench.send(frames)
    await RisingEdge(dut.irq)
    assert (await bench.drive("status"))["needed"] == wrong
    assert await _fault_of(bench, Mode.STOPPED) == Fault.NONE
    await bench.result()
    await bench.check(2)
    await bench.check_model()


@cocotb.test(**TIMEOUT)
async def corrects_nothing_when_it_is_right(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    frames = corner_frames(bench.spec, 3)[1:2]
    right = bench.golden.step(bench.encode(frames)[0]).match.label
    assert right is not None
    await bench.both("start_correcting", bench.spec.shape.classes[right])
    bench.send(frames, starts=[0])
    (match,) = await bench.expect(frames, starts=[0])
    COVER.note("a right answer needs no correction", not match.learned)
    await bench.both("stop_learning")
    await bench.check_model()


@cocotb.test(**TIMEOUT)
async def refuses_bad_commands_and_accesses(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    spec, classes = bench.spec, bench.spec.shape.classes
    banks = spec.hardware.counter_banks
    assert await _fault_of(bench, Mode.EXTEND, len(classes)) == Fault.NO_SUCH_CLASS
    assert await _fault_of(bench, Mode.CORRECT, 0) == Fault.COUNTERS_ABSENT
    assert await bench.refuses_read(spec.exemplar_address(len(classes)))
    assert await bench.refuses_read(spec.counters_address(0))
    assert await bench.refuses_read(Register.TAGS + WORD_BYTES * banks)
    assert await bench.refuses_write(Register.STATUS)
    assert await bench.refuses_write(Register.COMMAND, as_bytes(max(Mode) + 1))
    assert await bench.refuses_write(Register.CLASSES, as_bytes(spec.class_slots + 1))
    assert await bench.refuses_write(Register.TAGS, as_bytes(TAG_IN_USE | len(classes)))
    too_large = await bench.refuses_write(spec.counters_address(0), as_bytes(0x7FFF))
    assert too_large == (spec.shape.counter_range[1] < 0x7FFF)

    await bench.both("start_learning", classes[0])
    assert await _fault_of(bench, Mode.NEW) == Fault.ALREADY_LEARNING
    assert await bench.refuses_write(Register.CLASSES)
    assert await bench.refuses_write(Register.TAGS)
    assert await bench.refuses_write(Register.TAGS + WORD_BYTES, as_bytes(TAG_IN_USE))
    assert await bench.refuses_write(spec.counters_address(0))
    await bench.both("stop_learning")
    # The bank of a new class has no tag yet.
    await bench.both("start_learning", "new")
    assert await bench.refuses_write(spec.counters_address(1))
    await bench.both("stop_learning")
    for name in classes[1:banks]:
        await bench.both("start_correcting", name)
        await bench.both("stop_learning")
    assert await _fault_of(bench, Mode.NEW) == Fault.NO_FREE_BANK
    await bench.check_model()
