"""The largest window that an instruction can ask for: a million cycles, in which Python sleeps."""

from typing import Any

import cocotb

from hdforge.compiler.cycles import cost_of
from hdforge.spec.nnpe_engine import Register
from hdforge.spec.nnpe_isa import ENCODINGS, Opcode
from hdforge.tb.common.registers import read_word
from hdforge.tb.nnpe.bench import EngineBench
from hdforge.tb.nnpe.edges import EdgeProgram


@cocotb.test(timeout_time=20, timeout_unit="ms")
async def sums_the_largest_window(dut: Any) -> None:
    bench = await EngineBench(dut, stalls=0).started()
    program = EdgeProgram(bench.engine, granules=96)
    taps = {name: 1 << ENCODINGS[name].bits for name in ("x_taps", "y_taps")}
    program.edge(Opcode.POOL, tiles=1, pad=255, maximum=0, pool_shift=0, **taps)
    await bench.check_program(program)
    predicted = sum(cost_of(op, bench.engine).cycles for op in program.instructions)
    assert abs(await read_word(bench, Register.CYCLES) - predicted) < 1000
