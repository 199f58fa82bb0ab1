"""The engine and its memory: slow answers, long moves, far addresses, and the cycles they take."""

import random
from dataclasses import replace
from typing import Any

import cocotb
from cocotb.triggers import FallingEdge

from hdforge.compiler.cycles import cost_of
from hdforge.spec.nnpe_engine import ADDRESS_BITS, BURST_BEATS, Register
from hdforge.spec.nnpe_isa import ENCODINGS, INSTRUCTION_BYTES, Opcode
from hdforge.tb.clocking import reset
from hdforge.tb.common.cover import high
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.registers import read_word
from hdforge.tb.nnpe.bench import MEMORY_BYTES, EngineBench
from hdforge.tb.nnpe.programs import RawProgram

_FEW_GRANULES = 96


@cocotb.test(**TIMEOUT)
async def waits_for_a_slow_memory(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    program = RawProgram(bench.engine, granules=_FEW_GRANULES)
    for opcode in (Opcode.CONV, Opcode.POOL) * 3:
        program.sweep(opcode, tiles=3)
    program.store(0, 0, _FEW_GRANULES)
    await bench.check_program(program, hold_up=100)


@cocotb.test(**TIMEOUT)
async def counts_the_beats_of_long_moves(dut: Any) -> None:
    """Beats past the extent carry nothing, but must all be moved."""
    bench = await EngineBench(dut, stalls=0).started()
    program = RawProgram(bench.engine, granules=_FEW_GRANULES)
    program.store(0, 0, _FEW_GRANULES)
    check, load, *_, store = program.instructions
    for at in (1, -1):
        program.instructions[at] = replace(program.instructions[at], beats=2047)
    await bench.check_program(program)

    # Those too long to wait for must at least not end at once.
    code, data = bench.allocate(2 * INSTRUCTION_BYTES), bench.allocate(1024)
    for op, channel in ((load, "m_axi_r"), (store, "m_axi_w")):
        for bit in range(10, ENCODINGS["beats"].bits):
            long = replace(op, beats=(1 << bit) + 2)
            await bench.launch(check.encode() + long.encode(), code, data)
            moved = 0
            while moved < 2 * INSTRUCTION_BYTES // bench.engine.bus_bytes + 12:
                await FallingEdge(dut.aclk)
                moved += high(dut[f"{channel}valid"], dut[f"{channel}ready"])
                assert dut.irq.value == 0, (op.opcode, bit)
            await reset(dut)


@cocotb.test(**TIMEOUT)
async def works_anywhere_in_the_address_space(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    granules = (BURST_BEATS + 2) * bench.engine.bus_granules
    program = RawProgram(bench.engine, granules=granules)
    program.store(0, 0, granules)
    del program.instructions[2:-1]
    for _ in range(12):
        bench.move_memory(random.randrange(0, 2**ADDRESS_BITS - MEMORY_BYTES, 0x1000))
        await bench.check_program(program)


@cocotb.test(**TIMEOUT)
async def takes_the_predicted_cycles_for_each_further_step(dut: Any) -> None:
    """The bench's memory has a latency of its own, which a difference leaves out."""
    bench, surplus = await EngineBench(dut, stalls=0).started(), set()
    for size in (2, 5):
        program = RawProgram(bench.engine, granules=_FEW_GRANULES)
        loops = {"tiles": 2, "height": size, "width": 2, "y_taps": 2, "x_taps": 3, "vectors": 1}
        program.sweep(Opcode.CONV, weight_bits=2, **loops)
        program.sweep(Opcode.POOL, **loops)
        program.cell(0, size)
        await bench.check_program(program)
        predicted = sum(cost_of(op, bench.engine).cycles for op in program.instructions)
        surplus.add(await read_word(bench, Register.CYCLES) - predicted)
    assert len(surplus) == 1
