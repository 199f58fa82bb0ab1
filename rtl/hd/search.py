"""The exemplars, and the Hamming distance from a hypervector to each."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.bit_counter import BitCounter
from hdforge.rtl.common.leaf import Leaf
from hdforge.rtl.common.memory import BankedRam
from hdforge.rtl.common.pipeline import count_round, delay, select, valid_chain
from hdforge.rtl.common.ports import flow, word_bus
from hdforge.spec.hd_core import HdCoreSpec
from hdforge.spec.params import field_bits, index_bits
from hdforge.spec.registers import WORD_BITS


def per_class(bits: int) -> wiring.Signature:
    """One value for each class in order; `last` marks the end of a frame's."""
    return flow(data.StructLayout({"value": bits, "last": 1}))


def exemplar_port(spec: HdCoreSpec) -> wiring.Signature:
    """An address is a word within an exemplar, and above that the class."""
    return word_bus(field_bits(spec.words) + spec.label_bits)


class Search(Leaf):
    """After `start`, compares `vector` with classes 0 to `last_label`, `spec.rows` cycles each.

    row, vector  `vector` is the row that `row` named a cycle before; `row` rests at 0
    exemplars    reads and writes words between searches. Writes may come in every cycle
    """

    module_name = "search"
    has_reset = True

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "start": In(1),
                "last_label": In(spec.label_bits),
                "row": Out(field_bits(spec.rows)),
                "vector": In(spec.search_bits),
                "exemplars": In(exemplar_port(spec)),
                "o": Out(per_class(spec.distance_bits)),
            }
        )

    def define(self) -> Module:
        m = Module()
        spec = self._spec
        running, label = Signal(), Signal(spec.label_bits)
        last_row = self.row == spec.rows - 1
        last_class = label == self.last_label
        with m.If(self.start):
            m.d.sync += [running.eq(1), label.eq(0)]
        with m.If(running):
            count_round(m, self.row, spec.rows)
            with m.If(last_row):
                m.d.sync += [label.eq(label + 1), running.eq(~last_class)]

        exemplar = self._add_exemplars(m, running, Cat(label, self.row))
        width = spec.search_bits
        tail = (1 << (spec.shape.dimensions - 1) % width + 1) - 1
        last_read = delay(m, last_row, 1, name="last_read")
        m.submodules.count = counter = BitCounter(width)
        m.d.sync += counter.i.valid.eq(running)
        m.d.comb += counter.i.payload.eq(
            (exemplar ^ self.vector) & Mux(last_read, tail, (1 << width) - 1)
        )

        total, distance = Signal(spec.distance_bits), self.o.payload
        complete = delay(m, last_read, counter.latency, name="complete")
        grown = total + counter.o.payload
        m.d.sync += [self.o.valid.eq(counter.o.valid & complete), distance.value.eq(grown)]
        m.d.sync += distance.last.eq(delay(m, last_class, 1 + counter.latency, name="last_class"))
        with m.If(counter.o.valid):
            m.d.sync += total.eq(Mux(complete, 0, grown))
        return m

    def _add_exemplars(self, m: Module, running: Signal, searched: Cat) -> Signal:
        spec, port = self._spec, self.exemplars
        banks, word_bits = spec.search_bits // WORD_BITS, field_bits(spec.words)
        # The class is the low part of an address, so that no row count needs a multiplier.
        m.submodules.exemplars = ram = BankedRam(
            width=WORD_BITS, banks=banks, depth=spec.rows << spec.label_bits
        )
        word, label = port.address[:word_bits], port.address[word_bits:]
        bank, addressed = word[: index_bits(banks)], Cat(label, word[index_bits(banks) :])
        m.d.comb += ram.write_one(
            enable=port.start & port.write, bank=bank, address=addressed, data=port.write_data
        )
        m.d.comb += [
            ram.read.eq(running | (port.start & ~port.write)),
            ram.read_address.eq(Mux(running, searched, addressed)),
            port.done.eq(valid_chain(m, port.start, 2, name="accessing")[-1]),
        ]
        m.d.sync += port.read_data.eq(select(ram.read_data, bank, WORD_BITS))
        return ram.read_data
