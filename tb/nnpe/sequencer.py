"""Faults stop the engine with a status, and spoil nothing that comes after.

The network has a CONV of several pixels and words, with a residual.
"""

import random
from dataclasses import replace
from typing import Any

import cocotb
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb.utils import get_sim_time

from hdforge.spec.nnpe_engine import BASE_ALIGNMENT, BUFFERS, Control, Register, Status
from hdforge.spec.nnpe_isa import INSTRUCTION_BYTES, Opcode
from hdforge.spec.registers import WORD_BYTES
from hdforge.tb.clocking import PERIOD_NS, reset
from hdforge.tb.common.cover import CoverPoints
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.registers import (
    check_decoding,
    check_held_read,
    check_register,
    check_resets_in_accesses,
    check_turns,
    read_word,
    write_word,
)
from hdforge.tb.common.resets import reset_moments
from hdforge.tb.job import is_thorough
from hdforge.tb.nnpe.bench import EngineBench

_PROGRAM, _DATA = 0x10_0000, 0x20_0000
_LONG_WAIT = 1 << 15
_CYCLES_TO_FIRST_FETCH = _CYCLES_TO_INTERRUPT = 3

COVER = CoverPoints(
    *(f"a stop with {status.name}" for status in Status if status >= Status.DONE),
    "a reset while busy",
)
reaches_every_cover_point = COVER.closing_test()


async def _outcome(bench: EngineBench, image: bytes) -> tuple[Status, float]:
    status, index = await bench.outcome(image, _PROGRAM, _DATA)
    COVER.note(f"a stop with {status.name}")
    return status, index


def _altered(bench: EngineBench, index: int, **fields: int) -> bytes:
    image, at = bench.program.image, index * INSTRUCTION_BYTES
    changed = replace(bench.program.instructions[index], **fields)
    return image[:at] + changed.encode() + image[at + INSTRUCTION_BYTES :]


def _first(bench: EngineBench, opcode: Opcode, *, residual: bool = False) -> int:
    wanted = (opcode, residual)
    return next(
        i
        for i, op in enumerate(bench.program.instructions)
        if (op.opcode, op.add_residual) == wanted
    )


@cocotb.test(**TIMEOUT)
async def stops_at_illegal_instructions(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0.1).started()
    engine, conv = bench.program.engine, _first(bench, Opcode.CONV, residual=True)
    op = bench.program.instructions[conv]
    faults: list[tuple[int, dict[str, int]]] = [
        (1, {"opcode": 0}),
        *((1, {"opcode": opcode}) for opcode in range(max(Opcode) + 1, 16)),
        (1, {"target": engine.buffer_granules - 1}),
        (1, {"opcode": Opcode.STORE, "in_data": 0}),
        (conv, {"source_buffer": BUFFERS}),
        (conv, {"target_buffer": BUFFERS}),
        (conv, {"residual_buffer": BUFFERS}),
        (conv, {"residual_buffer": op.source_buffer}),
        (conv, {"weight_bits": 1}),
        (conv, {"beats": op.beats - 1}),
        (conv, {"beats": op.beats + 300}),
        (conv, {"vectors": op.vectors + 1}),
        (conv, {"words": engine.weight_words + 1}),
        (conv, {"target": engine.buffer_granules - 1}),
    ]
    for index, fields in faults:
        outcome = await _outcome(bench, _altered(bench, index, **fields))
        assert outcome == (Status.ILLEGAL_INSTRUCTION, index), fields
    await bench.check(bench.job.arrays["codes"][0])


@cocotb.test(**TIMEOUT)
async def reports_a_fault_as_soon_as_its_open_bursts_end(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    conv = _first(bench, Opcode.CONV)
    op = bench.program.instructions[conv]
    surplus = _PROGRAM + op.external + (op.beats + 2) * bench.engine.bus_bytes
    for wait in (300, 350):
        bench.memory.slow[surplus] = wait
        await bench.launch(_altered(bench, conv, beats=op.beats + 8), _PROGRAM, _DATA)
        assert await bench.cycles_to_interrupt(after=dut.m_axi_rvalid) == _CYCLES_TO_INTERRUPT


@cocotb.test(**TIMEOUT)
async def stops_at_a_program_for_another_engine(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    other = bench.program.engine.changed({"weight_words": 4})
    assert await _outcome(bench, _altered(bench, 0, external=other.shape_id)) == (
        Status.WRONG_ENGINE,
        0,
    )
    assert await _outcome(bench, bench.program.image[INSTRUCTION_BYTES:]) == (
        Status.WRONG_ENGINE,
        0,
    )


@cocotb.test(**TIMEOUT)
async def stops_at_bus_errors(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0.1).started()
    program, (load, conv, store) = (
        bench.program,
        (_first(bench, o) for o in (Opcode.LOAD, Opcode.CONV, Opcode.STORE)),
    )
    places = [
        (2, _PROGRAM + 2 * INSTRUCTION_BYTES),
        (load, _DATA + program.input.address),
        (conv, _PROGRAM + program.instructions[conv].external + program.engine.bus_bytes),
        (store, _DATA + program.output.address),
    ]
    for index, address in places:
        bench.memory.broken = range(address, address + 1)
        assert await _outcome(bench, program.image) == (Status.BUS_ERROR, index)
    bench.memory.broken = range(0)
    await bench.check(bench.job.arrays["codes"][0])


@cocotb.test(**TIMEOUT)
async def refuses_writes_while_busy_and_survives_resets(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0.1).started()
    assert await bench.refuses_write(Register.DATA, (_DATA + 4).to_bytes(WORD_BYTES, "little"))
    assert await bench.refuses_write(Register.CYCLES)
    await _outcome(bench, bench.program.image)
    length = await read_word(bench, Register.CYCLES)
    for cycles in reset_moments(length, few=2, thorough=30):
        await bench.launch(bench.program.image, _PROGRAM, _DATA)
        assert await bench.refuses_write(Register.PROGRAM)
        await ClockCycles(dut.aclk, cycles)
        COVER.note("a reset while busy", dut.irq.value == 0)
        await reset(dut)
        assert await read_word(bench, Register.STATUS) == Status.IDLE
        await bench.check(bench.job.arrays["codes"][0])


@cocotb.test(**TIMEOUT)
async def has_only_its_registers(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0.4).started()
    after_reset = [await read_word(bench, at) for at in Register if at >= Register.STATUS]
    assert not any(after_reset) and dut.irq.value == 0
    writable = (Register.CONTROL, Register.PROGRAM, Register.DATA)
    await check_decoding(
        bench,
        Register,
        readable=lambda at: at in list(Register) and at != Register.CONTROL,
        writable=lambda at: at in writable,
    )
    for base in writable[1:]:
        await check_register(bench, base, kept=-BASE_ALIGNMENT % 2**32, free=-BASE_ALIGNMENT)

    await _outcome(bench, bytes(INSTRUCTION_BYTES))
    await write_word(bench, Register.CONTROL, 2**32 - 1 - sum(Control))
    assert dut.irq.value == 1
    await write_word(bench, Register.CONTROL, Control.ACKNOWLEDGE)
    assert (dut.irq.value, await read_word(bench, Register.STATUS)) == (0, Status.IDLE)


@cocotb.test(**TIMEOUT)
async def counts_cycles_and_stalls(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    weights = _PROGRAM + bench.program.instructions[_first(bench, Opcode.CONV)].external

    async def time_run() -> int:
        await RisingEdge(dut.m_axi_arvalid)
        start = get_sim_time("ns")
        await RisingEdge(dut.irq)
        return round((get_sim_time("ns") - start) / PERIOD_NS)

    await check_resets_in_accesses(bench, {Register.DATA: 0})
    await check_turns(bench, Register.DATA)
    await bench.launch(bench.program.image, _PROGRAM, _DATA)
    await check_held_read(bench, Register.CYCLES, cycles=20)
    await bench.interrupt()
    counts = []
    for wait in (10, *(random.randrange(10, _LONG_WAIT) for _ in range(12 * is_thorough() + 1))):
        bench.memory.slow[weights] = wait
        timing = cocotb.start_soon(time_run())
        await _outcome(bench, bench.program.image)
        cycles, stalls = [await read_word(bench, at) for at in (Register.CYCLES, Register.STALLS)]
        assert cycles == await timing + _CYCLES_TO_FIRST_FETCH and wait < stalls < cycles
        counts.append((cycles - wait, stalls - wait))
    assert len(set(counts)) == 1
