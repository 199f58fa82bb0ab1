"""Every field of an instruction, over its whole width, through the whole engine.

The buffers hold at least 256 granules.
"""

import random
from dataclasses import replace
from typing import Any

import cocotb
import numpy as np

from hdforge.golden.nnpe.engine import Written
from hdforge.spec.nnpe_engine import BUFFERS, Status
from hdforge.spec.nnpe_isa import ENCODINGS, INSTRUCTION_BYTES, PLACE_BITS, Instruction, Opcode
from hdforge.tb.common.cover import CoverPoints, high, waits
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.nnpe.bench import EngineBench
from hdforge.tb.nnpe.edges import EdgeProgram
from hdforge.tb.nnpe.programs import RawProgram

COVER = CoverPoints(
    "a result at the lower limit",
    "a result at the upper limit",
    "a cell's state saturates",
    "a burst of the greatest length",
    "a write beat with some strobes low",
    "read data waits for the engine",
    "write data waits for the memory",
)
reaches_every_cover_point = COVER.closing_test()
_FEW_GRANULES = 96


async def _check(bench: EngineBench, program: RawProgram) -> None:
    def note(written: Written) -> None:
        op, contents = program.instructions[written.index], written.contents
        if op.opcode == Opcode.CELL:
            state = contents[:, :, 1].astype(np.int8).astype(int) << 8 | contents[:, :, 0]
            COVER.note("a cell's state saturates", np.isin(state, (-(2**15), 2**15 - 1)).any())
        elif op.opcode != Opcode.LOAD and not op.table and 0 < op.low < op.high < 255:
            COVER.note("a result at the lower limit", (contents == op.low).any())
            COVER.note("a result at the upper limit", (contents == op.high).any())

    await bench.check_program(program, watch=note)


@cocotb.test(**TIMEOUT)
async def runs_random_instructions(dut: Any) -> None:
    # The program straddles 2^31, so that a carry runs through its whole address.
    bench = await EngineBench(dut, stalls=0.1, base=0x7FFF_F000).started()
    COVER.watch(dut, "read data waits for the engine", lambda: waits(dut, "m_axi_r"))
    COVER.watch(dut, "write data waits for the memory", lambda: waits(dut, "m_axi_w"))
    COVER.watch(
        dut,
        "a write beat with some strobes low",
        lambda: high(dut.m_axi_wvalid) and "0" in str(dut.m_axi_wstrb.value),
    )
    program = RawProgram(bench.engine, granules=_FEW_GRANULES)
    for opcode in (Opcode.CONV, Opcode.POOL) * 6:
        program.sweep(opcode)
    await _check(bench, program)


@cocotb.test(**TIMEOUT)
async def reaches_all_over_its_buffers(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    program = RawProgram(bench.engine, granules=bench.engine.buffer_granules)
    for opcode in (Opcode.CONV, Opcode.POOL) * 12:
        program.sweep(opcode, **program.spread())
    for _ in range(12):
        program.cell(random.randrange(BUFFERS), random.randrange(1, 8))
    await _check(bench, program)


@cocotb.test(**TIMEOUT)
async def gets_the_last_bit_of_every_sum_right(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    program = EdgeProgram(bench.engine, granules=bench.engine.buffer_granules // 2)
    for opcode in (Opcode.CONV, Opcode.CONV, Opcode.POOL) * 6:
        program.edge(opcode, tiles=24)
    # Sums of thousands of taps, whose carries run far.
    for y_taps in (18, 19):
        program.edge(
            Opcode.CONV, tiles=1, x_taps=17, y_taps=y_taps, x_tap_step=0, y_tap_step=0, vectors=1
        )
    for pad in (255, 171):
        many = {"x_taps": 256, "y_taps": 9, "maximum": 0, "pool_shift": pad // 255}
        program.edge(Opcode.POOL, tiles=1, pad=pad, **many)
    await _check(bench, program)


@cocotb.test(**TIMEOUT)
async def fills_its_buffers_and_rings_and_saturates(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0, base=0xFFC0_0000).started()
    COVER.watch(
        dut,
        "a burst of the greatest length",
        lambda: high(dut.m_axi_arvalid) and dut.m_axi_arlen.value == 63,
    )
    engine, granules = bench.engine, bench.engine.buffer_granules
    program, one = RawProgram(engine, granules=granules), {"height": 1, "width": 1}
    for buffer in range(BUFFERS):
        program.cell(buffer, granules // 8 + 1)
    for _ in range(3):
        tiles = granules // 4 // engine.tile_granules
        program.sweep(Opcode.CONV, wild=True, tiles=tiles, x_tile_step=0, y_taps=1, x_taps=1, **one)
    plain = {"table": 0, "low": 0, "high": 255}
    window = {"x_taps": 1, "vectors": 2, "y_tap_step": 1, "y_start": 0, "x_start": 0} | plain
    window |= {"source": 0, "extent": granules, "row": 8}
    program.sweep(Opcode.CONV, y_taps=engine.weight_words // 2, height=2, tiles=3, **window)
    program.sweep(Opcode.CONV, y_taps=engine.weight_words * 4, tiles=1, **one, **window)
    window |= {"row": 64, "x_taps": 8, "vectors": 1}
    program.sweep(Opcode.POOL, tiles=2 * engine.channel_entries + 8, **window, **one)
    for opcode in (Opcode.CONV, Opcode.POOL) * 5:
        program.sweep(opcode)
    for _ in range(3):
        program.sweep(Opcode.CONV, table=0, low=random.randrange(64, 128), high=170, tiles=4)
    program.store(0, 0, granules)
    await _check(bench, program)


@cocotb.test(**TIMEOUT)
async def comes_back_from_far_outside_the_source(dut: Any) -> None:
    """A loop starts in the padding, a long way off, and only its last step is inside."""
    bench = await EngineBench(dut, stalls=0).started()
    program = RawProgram(bench.engine, granules=_FEW_GRANULES)
    plain = {"table": 0, "low": 0, "high": 255, "x_start": 0, "y_start": 0, "maximum": 0}
    plain |= dict.fromkeys(("height", "width", "y_taps", "x_taps"), 1)
    strides = {"height": "y_step", "y_taps": "y_tap_step", "width": "x_step"}
    strides |= {"x_taps": "x_tap_step", "tiles": "x_tile_step"}
    for loop, stride in strides.items():
        most, start = (1 << min(ENCODINGS[stride].bits, PLACE_BITS - 1)) - 1, f"{stride[0]}_start"
        noise = random.randrange(most)
        for step in (most, noise, most - noise):
            program.sweep(Opcode.CONV, **plain | {loop: 2, stride: step, start: -step})
        # Only the last pixel's result is kept, so it shows whether the loop was counted right.
        # In an odd count, a fault that flips a bit at each step does not undo itself.
        counts = [random.randrange(8, 64) for _ in range(7)]
        if loop != "tiles":
            counts[3:] = [(1 << ENCODINGS[loop].bits) - less for less in (0, 1)]
        for count in counts:
            step = min(most, (1 << PLACE_BITS - 1) // count) - random.randrange(16)
            steps = {f"{role}_{axis}_step": 0 for role in ("target", "residual") for axis in "xy"}
            far = {"tiles": 1, "pad": 0} | {loop: count, stride: step, start: step - step * count}
            program.sweep(Opcode.CONV if loop == "tiles" else Opcode.POOL, **plain | steps | far)
    for count in (1023, random.randrange(256, 512)):
        far = {"vectors": count, "x_start": (1 - count) * bench.engine.vector_granules, "pad": 0}
        program.sweep(Opcode.CONV, tiles=1, weight_bits=2, **plain | far)
    for bit in range(6, PLACE_BITS - 1):
        program.sweep(Opcode.POOL, **plain | {"extent": 1 << bit, "row": 1 << bit, "y_start": 3})
        # Only its low bits say that this vector straddles the left edge.
        program.sweep(Opcode.CONV, **plain | {"x_start": -(1 << bit) - 1, "vectors": 1, "tiles": 1})
        start = random.choice(("x_start", "y_start"))
        program.sweep(Opcode.POOL, **plain | {start: random.choice((1, -1)) << bit})
    program.sweep(Opcode.POOL, **plain | {"x_taps": 1024, "y_taps": 9, "tiles": 1, "pad": 255})
    await _check(bench, program)


@cocotb.test(**TIMEOUT)
async def stops_at_any_wrong_bit(dut: Any) -> None:
    """In a place that is written, or in a count that must agree with another."""
    bench = await EngineBench(dut, stalls=0).started()
    program = RawProgram(bench.engine, granules=_FEW_GRANULES)
    check, load = program.instructions[0], replace(program.instructions[1], extent=1, beats=1)
    # Every loop has two steps, so that it ends by counting and not from the start.
    conv = program.sweep(Opcode.CONV, height=2, width=2, tiles=2, x_taps=2, y_taps=2, vectors=2)
    single = replace(conv, height=1, width=1)
    cell = Instruction(opcode=Opcode.CELL, row=1)
    streams = program.image()[2 * INSTRUCTION_BYTES :]
    code, data = bench.allocate(len(streams) + 2 * INSTRUCTION_BYTES), bench.allocate(1024)
    outside = range((bench.engine.buffer_granules - 1).bit_length(), PLACE_BITS)
    trials = [(op, name, outside) for op, name in ((load, "target"), (cell, "source"))]
    trials += [(conv, f"target{part}", outside) for part in ("", "_x_step", "_y_step")]
    counts = ("beats", "tiles", "y_taps", "x_taps", "vectors", "words")
    trials += [(single, name, range(ENCODINGS[name].bits)) for name in counts]
    for op, name, bits in trials:
        least = ENCODINGS[name].least
        for bit in bits:
            wrong = replace(op, **{name: (getattr(op, name) - least ^ 1 << bit) + least})
            outcome = await bench.outcome(check.encode() + wrong.encode() + streams, code, data)
            assert outcome == (Status.ILLEGAL_INSTRUCTION, 1), (name, bit)
    for bit in range(ENCODINGS["external"].bits):
        foreign = replace(check, external=check.external ^ 1 << bit)
        assert await bench.outcome(foreign.encode(), code, data) == (Status.WRONG_ENGINE, 0)
