"""Faults stop the engine with a status, and spoil nothing that comes after.

The network has a CONV of several pixels and words, with a residual.
"""

import random
from dataclasses import replace
from typing import Any

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge

from hdforge.spec.nnpe_engine import BUFFERS, Control, Register, Status
from hdforge.spec.nnpe_isa import INSTRUCTION_BYTES, Opcode
from hdforge.spec.registers import WORD_BYTES
from hdforge.tb.clocking import reset
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.nnpe.bench import EngineBench

_PROGRAM, _DATA = 0x10_0000, 0x20_0000


async def _launch(bench: EngineBench, image: bytes) -> None:
    bench.write_memory(_PROGRAM, image)
    await bench.host(lambda: bench.write(Register.PROGRAM, [_PROGRAM, _DATA]))
    await bench.host(lambda: bench.write(Register.CONTROL, [Control.START]))


async def _outcome(bench: EngineBench, image: bytes) -> tuple[Status, int]:
    """The status, and the number of the instruction at which the engine stopped."""
    await _launch(bench, image)
    await bench.interrupt()
    status, _, _, counter = (await bench.host(lambda: bench.read(Register.STATUS, 4))).tolist()
    return Status(status), counter // INSTRUCTION_BYTES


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
        (1, {"opcode": 15}),
        (1, {"target": engine.buffer_granules - 1}),
        (1, {"opcode": Opcode.STORE, "in_data": 0}),
        (conv, {"source_buffer": BUFFERS}),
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
    for _ in range(3):
        await _launch(bench, bench.program.image)
        assert await bench.refuses_write(Register.PROGRAM)
        await ClockCycles(dut.aclk, random.randrange(1, 900))
        await FallingEdge(dut.aclk)
        await reset(dut)
        assert (await bench.host(lambda: bench.read(Register.STATUS)))[0] == Status.IDLE
    await bench.check(bench.job.arrays["codes"][0])
