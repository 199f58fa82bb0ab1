"""An LSTM's cell update: the engine's only products of two activations."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.pipeline import (
    clip_byte,
    count_round,
    delay,
    register,
    saturate,
    select,
    valid_chain,
)
from hdforge.rtl.common.ports import flow, plain_ports
from hdforge.rtl.nnpe.control import INSTRUCTION, buffer_read, buffer_write
from hdforge.rtl.nnpe.output_stage import look_up
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import PLACE_BITS, Plane
from hdforge.spec.nnpe_numbers import CELL_BITS, CELL_FRACTION_BITS, TABLE_STEPS, TABLE_ZERO
from hdforge.spec.params import field_bits

_READS, _WRITES = Plane.OUTPUT, len(Plane) - Plane.CELL_LOW
_STAGES = 10


def _round(value: Value, dropped: int) -> Value:
    return (value >> dropped) + value[dropped - 1]


def _centred(byte: Value) -> Value:
    return (byte ^ TABLE_ZERO).as_signed()


class Cell(wiring.Component):
    """For each granule: read six planes, update one element in each cycle, write three planes."""

    def __init__(self, engine: Engine) -> None:
        self._granule = engine.granule
        super().__init__(
            plain_ports(inputs={"op": INSTRUCTION, "start": 1, "halt": 1}, outputs={"busy": 1})
            | {
                "read": Out(buffer_read(engine)),
                "answer": In(flow(8 * engine.granule)),
                "write": Out(buffer_write(engine)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, width = self.op, 8 * self._granule
        planes = Signal(_READS * width, reset_less=True)
        with m.If(self.answer.valid):
            m.d.sync += planes.eq(Cat(planes[width:], self.answer.payload))
        element, feeding = Signal(field_bits(self._granule)), Signal()
        operands = [
            register(
                m, select(planes.word_select(plane, width), element, 8), name=f"operand_{plane}"
            )
            for plane in range(_READS)
        ]
        state, output = self._update(m, *operands)
        valid = valid_chain(m, feeding, _STAGES + 2, name="updating")
        results = [
            Signal(width, name=f"result_{plane}", reset_less=True) for plane in range(_WRITES)
        ]
        with m.If(valid[-2]):
            for result, byte in zip(results, (state[:8], state[8:], output), strict=True):
                m.d.sync += result.eq(Cat(result[8:], byte))

        granule, place, to_write = (
            Signal(PLACE_BITS, name=n) for n in ("granule", "place", "to_write")
        )
        count = Signal(range(_READS))
        answered = register(m, self.answer.valid, name="answered")
        m.d.comb += [
            self.read.payload.place.eq(place),
            self.read.payload.inside.eq(1),
            self.write.payload.place.eq(to_write),
            self.write.payload.buffer.eq(op.source_buffer),
            self.write.payload.bytes.eq(select(Cat(results), count[:2], width)),
            self.busy.eq(1),
        ]
        with m.FSM():
            with m.State("idle"):
                m.d.comb += self.busy.eq(0)
                m.d.sync += granule.eq(0)
                with m.If(self.start):
                    m.next = "next"
            with m.State("next"):
                m.d.sync += [place.eq(op.source + granule), granule.eq(granule + 1)]
                m.next = "read"
                with m.If((granule == op.row) | self.halt):
                    m.next = "idle"
            with m.State("read"):
                m.d.comb += self.read.valid.eq(1)
                m.d.sync += place.eq(place + op.row)
                count_round(m, count, _READS)
                with m.If(count == Plane.CELL_LOW):
                    m.d.sync += to_write.eq(place)
                with m.If(count == _READS - 1):
                    m.next = "wait"
            with m.State("wait"):
                with m.If(answered & ~self.answer.valid):
                    m.next = "feed"
            with m.State("feed"):
                m.d.comb += feeding.eq(1)
                count_round(m, element, self._granule)
                with m.If(element == self._granule - 1):
                    m.next = "drain"
            with m.State("drain"):
                with m.If(valid[-1] & ~valid[-2]):
                    m.next = "write"
            with m.State("write"):
                m.d.comb += self.write.valid.eq(1)
                m.d.sync += to_write.eq(to_write + op.row)
                count_round(m, count, _WRITES)
                with m.If(count == _WRITES - 1):
                    m.next = "next"
        return m

    def _update(
        self, m: Module, admit: Value, emit: Value, keep: Value, candidate: Value, *cell: Value
    ) -> tuple[Value, Value]:
        """The new state and the output, `_STAGES` cycles later."""
        kept = register(m, keep * Cat(cell).as_signed(), name="kept")
        added = register(m, admit * _centred(candidate), name="added")
        kept = register(m, _round(kept, 8), name="kept_rounded")
        added = register(m, _round(added, 15 - CELL_FRACTION_BITS), name="added_rounded")
        total = register(m, kept + added, name="total")
        state = register(m, saturate(total, CELL_BITS), name="state")

        steps = 2 * TABLE_STEPS
        first, *others = (state << bit for bit in range(steps.bit_length()) if steps >> bit & 1)
        scaled = register(m, sum(others, first), name="scaled")
        entry = register(m, _round(scaled, CELL_FRACTION_BITS) + TABLE_ZERO, name="entry")
        squashed = register(m, look_up(m, clip_byte(entry)), name="squashed")
        product = register(m, delay(m, emit, 8, name="emit") * _centred(squashed), name="product")
        output = register(m, _round(product, 8)[:8] ^ TABLE_ZERO, name="output_byte")
        return delay(m, state, _STAGES - 4, name="state"), output
