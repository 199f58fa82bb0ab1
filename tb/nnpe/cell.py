from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import FallingEdge

from hdforge.golden.nnpe.cell import update_cell
from hdforge.spec.nnpe_isa import PLACE_BITS, Instruction, Plane
from hdforge.tb.clocking import power_up
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.nnpe.block import as_word, load_engine


@cocotb.test(**TIMEOUT)
async def updates_and_saturates(dut: Any) -> None:
    lanes, rng, row, first = load_engine().granule, generator(), 150, 7
    gates = rng.choice([0, 1, 127, 128, 255, 255, 255, *rng.integers(0, 256, 7)], (4, row, lanes))
    state = rng.integers(-(2**15), 2**15, (row, lanes)) >> rng.choice([0, 0, 3, 6], (row, lanes))
    state[:20:2], state[1:20:2] = 2**15 - 1, -(2**15)
    gates[:, :2] = 255
    gates[Plane.CANDIDATE, 1] = 0
    planes = np.array([*gates, state, state >> 8, 0 * state]).astype(np.uint8)
    buffer = dict(enumerate(map(as_word, planes.reshape(-1, lanes)), first))

    dut.op.value = int.from_bytes(Instruction(source=first, row=row).encode(), "little")
    dut.start.value = dut.halt.value = dut.answer_valid.value = 0
    await power_up(dut)
    dut.start.value = 1
    await FallingEdge(dut.aclk)
    dut.start.value, asked = 0, None
    while int(dut.busy.value):
        dut.answer_valid.value, dut.answer_payload.value = (
            asked is not None,
            buffer.get(asked or 0, 0),
        )
        asked = (
            int(dut.read_payload.value) % (1 << PLACE_BITS) if int(dut.read_valid.value) else None
        )
        if int(dut.write_valid.value):
            place, written = divmod(int(dut.write_payload.value), 1 << 8 * lanes)
            buffer[place] = written
        await FallingEdge(dut.aclk)

    output, after = update_cell(planes[: Plane.CELL_LOW], state.astype(np.int16))
    planes[Plane.CELL_LOW :] = np.array([after, after >> 8, output]).astype(np.uint8)
    assert buffer == dict(enumerate(map(as_word, planes.reshape(-1, lanes)), first))
    assert {after.min(), after.max()} == {-(2**15), 2**15 - 1}
