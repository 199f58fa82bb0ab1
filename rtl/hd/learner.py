"""The counters of a few classes, and the passes that change them and make exemplars of them."""

from enum import Enum

from amaranth.hdl import Cat, Module, Mux, Signal, Value, signed
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.leaf import Leaf
from hdforge.rtl.common.memory import BankedRam
from hdforge.rtl.common.pipeline import count_round, delay, register, select, valid_chain
from hdforge.rtl.common.ports import word_bus
from hdforge.rtl.hd.search import exemplar_port
from hdforge.spec.hd_core import COUNTERS_PER_WORD, HdCoreSpec
from hdforge.spec.params import field_bits, index_bits
from hdforge.spec.registers import WORD_BITS

_HALF_WORD = WORD_BITS // COUNTERS_PER_WORD
# Read, select, decide the step, add.
_STAGES = 4


class Change(Enum):
    NONE = 0
    CLEAR = 1
    ADD = 2
    SUBTRACT = 3


def pass_port(spec: HdCoreSpec) -> wiring.Signature:
    """`order` holds from `start` until `done`. With `commit`, `label` gets the new exemplar."""
    order = {"change": Change, "bank": spec.bank_bits, "commit": 1, "label": spec.label_bits}
    return wiring.Signature(
        {"start": Out(1), "order": Out(data.StructLayout(order)), "done": In(1)}
    )


def counters_port(spec: HdCoreSpec) -> wiring.Signature:
    """An address is a word within a bank, and above that the bank."""
    return word_bus(field_bits(spec.counter_words) + spec.bank_bits)


class Learner(Leaf):
    """A pass takes `spec.update_steps` + 6 cycles. Counters saturate.

    row, vector  as for the search
    counters     reads and writes words between passes; a value that does not fit is an error
    """

    module_name = "learner"
    has_reset = True

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "passes": In(pass_port(spec)),
                "row": Out(field_bits(spec.rows)),
                "vector": In(spec.search_bits),
                "counters": In(counters_port(spec)),
                "exemplars": Out(exemplar_port(spec)),
            }
        )

    def define(self) -> Module:
        m = Module()
        spec, order = self._spec, self.passes.order
        running, read_step = Signal(), Signal(field_bits(spec.update_steps))
        with m.If(self.passes.start):
            m.d.sync += running.eq(1)
        with m.If(running):
            m.d.sync += running.eq(read_step != spec.update_steps - 1)
            count_round(m, read_step, spec.update_steps)
        valid = valid_chain(m, running, _STAGES + 2)
        write_step = Signal.like(read_step)
        with m.If(valid[_STAGES]):
            count_round(m, write_step, spec.update_steps)

        in_row = index_bits(spec.search_bits // spec.update_lanes)
        part = delay(m, read_step[:in_row], 1, name="part") if in_row else Cat()
        bits = register(m, select(self.vector, part, spec.update_lanes), name="bits")
        m.submodules.counters = ram = BankedRam(
            width=COUNTERS_PER_WORD * spec.shape.counter_bits,
            banks=spec.update_lanes // COUNTERS_PER_WORD,
            depth=spec.update_steps << spec.bank_bits,
        )
        fresh = [self._lane(m, lane, ram.read_data, bit) for lane, bit in enumerate(bits)]
        m.d.comb += [
            self.row.eq(read_step[in_row:]),
            self.passes.done.eq(valid[-1] & ~valid[-2]),
            ram.read.eq(running),
            ram.read_address.eq(Cat(order.bank, read_step)),
            ram.write.eq(valid[_STAGES].replicate(len(ram.write))),
            ram.write_address.eq(Cat(order.bank, write_step)),
            ram.write_data.eq(Cat(fresh)),
        ]
        self._commit(m, Cat(~c[-1] & c.any() for c in fresh), write_step, valid[_STAGES])
        self._serve_host(m, ram, fresh)
        return m

    def _lane(self, m: Module, lane: int, read: Value, bit: Value) -> Signal:
        change, (low, high) = self.passes.order.change, self._spec.shape.counter_range
        width = self._spec.shape.counter_bits
        stored = read.word_select(lane, width).as_signed()
        old = register(m, Mux(change == Change.CLEAR, 0, stored), name=f"old_{lane}")
        step = Signal(signed(2), name=f"step_{lane}", reset_less=True)
        m.d.sync += step.eq(0)
        with m.If((change == Change.ADD) | (change == Change.SUBTRACT)):
            up = bit ^ (change == Change.SUBTRACT)
            m.d.sync += step.eq(Mux(up, old != high, Mux(old != low, -1, 0)))
        fresh = Signal(signed(width), name=f"fresh_{lane}", reset_less=True)
        m.d.sync += fresh.eq(delay(m, old, 1, name=f"held_{lane}") + step)
        return fresh

    def _commit(self, m: Module, positive: Value, step: Value, valid: Value) -> None:
        port, order = self.exemplars, self.passes.order
        in_word = index_bits(WORD_BITS // len(positive))
        word = Signal(field_bits(self._spec.words), reset_less=True)
        m.d.sync += [
            port.write_data.eq(Cat(port.write_data[len(positive) :], positive)),
            port.start.eq(valid & order.commit & step[:in_word].all()),
            word.eq(step[in_word:]),
        ]
        m.d.comb += [port.write.eq(1), port.address.eq(Cat(word, order.label))]

    def _serve_host(self, m: Module, ram: BankedRam, fresh: list[Signal]) -> None:
        port, width = self.counters, self._spec.shape.counter_bits
        word_bits, split = field_bits(self._spec.counter_words), index_bits(len(ram.write))
        part, address = (
            port.address[:split],
            Cat(port.address[word_bits:], port.address[split:word_bits]),
        )
        halves = [port.write_data.word_select(k, _HALF_WORD) for k in range(COUNTERS_PER_WORD)]
        fits = Cat(half[:width].as_signed() == half.as_signed() for half in halves).all()
        busy = valid_chain(m, port.start, 2, name="accessing")
        m.d.comb += [port.done.eq(busy[2]), port.error.eq(port.write & ~fits)]

        # The host's word takes the place of the adders' results, so the RAM needs no multiplexer.
        with m.If(port.start):
            m.d.comb += [ram.read.eq(~port.write), ram.read_address.eq(address)]
            m.d.sync += [c.eq(halves[lane % COUNTERS_PER_WORD]) for lane, c in enumerate(fresh)]
        with m.If(busy[1]):
            chosen = Cat(part == bank for bank in range(len(ram.write)))
            m.d.comb += [
                ram.write.eq(Mux(port.write & fits, chosen, 0)),
                ram.write_address.eq(address),
            ]
        pair = select(ram.read_data, part, COUNTERS_PER_WORD * width)
        for k in range(COUNTERS_PER_WORD):
            counter = pair.word_select(k, width).as_signed()
            m.d.sync += port.read_data.word_select(k, _HALF_WORD).eq(counter)
