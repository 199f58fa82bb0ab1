from typing import Any

import cocotb
import numpy as np

from hdforge.spec.nnpe_engine import BUFFERS
from hdforge.spec.nnpe_isa import PLACE_BITS
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import as_number, generator
from hdforge.tb.nnpe.block import as_word, load_engine, run_cycles

_PAD = 0x5A


@cocotb.test(**TIMEOUT)
@cocotb.parametrize(port=["vector_payload", "residual"])
async def reads_from_any_granule_while_the_third_buffer_is_written(dut: Any, port: str) -> None:
    engine, rng = load_engine(), generator()
    size, span = engine.buffer_granules, engine.vector_granules
    contents = rng.integers(0, 256, (BUFFERS, size, engine.granule))

    def write(buffer: int, place: int) -> dict[str, int]:
        payload = (buffer << PLACE_BITS | place) << 8 * engine.granule | as_word(
            contents[buffer, place]
        )
        return {"write_valid": 1, "write_payload": payload}

    cycles = [{"read_valid": 0, "residual_read_valid": 0, "write_valid": 0, "pad": _PAD}]
    cycles += [write(buffer, place) for buffer, place in np.ndindex(BUFFERS, size)]
    expected = {}
    for source in range(BUFFERS):
        residual, third = (source + 1) % BUFFERS, (source + 2) % BUFFERS
        cycles += [{"source_buffer": source, "residual_buffer": residual, "write_valid": 0}]
        for place in range(1 - span, size):
            places = place + np.arange(span)
            inside = (places >= 0) & (places < size) & (rng.random(span) < 0.8)
            read = as_number(inside) << PLACE_BITS | place % (1 << PLACE_BITS)
            reads = {"read_valid": 1, "read_payload": read, "residual_read_valid": 1}
            cycles.append(
                reads | {"residual_read_payload": place % size} | write(third, place % size)
            )
            vector = np.where(inside[:, None], contents[source, places % size], _PAD)
            expected[len(cycles) - 1] = as_word(
                contents[residual, place % size] if port == "residual" else vector
            )
        cycles += [{"read_valid": 0, "residual_read_valid": 0}] * 6
    seen = await run_cycles(dut, cycles, port)
    assert {cycle: seen[cycle] for cycle in expected} == expected
