"""What the engine's blocks share: the instruction, running offsets and the buffers' ports."""

from amaranth.hdl import Module, Shape, Signal, Value
from amaranth.lib import data, wiring

from hdforge.rtl.common.ports import flow
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import ENCODINGS, PLACE_BITS

# As encoded: a count holds one less than its value.
INSTRUCTION = data.StructLayout({name: Shape(c.bits, c.signed) for name, c in ENCODINGS.items()})

# Where in the loops a step is. Each flag but the last counts only with the ones before it.
ENDS = data.StructLayout({"pixel": 1, "row": 1, "tile": 1, "in_last_tile": 1})


def buffer_read(engine: Engine) -> wiring.Signature:
    """A vector from `place` on; a granule whose bit in `inside` is 0 is padding."""
    return flow(data.StructLayout({"place": PLACE_BITS, "inside": engine.vector_granules}))


def buffer_write(engine: Engine) -> wiring.Signature:
    return flow(data.StructLayout({"bytes": 8 * engine.granule, "place": PLACE_BITS, "buffer": 2}))


def offset(m: Module, *, name: str, clear: Value, step: Value, by: Value | int) -> Signal:
    """A running total of `by`, modulo 2^PLACE_BITS."""
    total = Signal(PLACE_BITS, name=name, reset_less=True)
    with m.If(clear):
        m.d.sync += total.eq(0)
    with m.Elif(step):
        m.d.sync += total.eq(total + by)
    return total
