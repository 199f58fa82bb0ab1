"""Features to a hypervector: the majority, over the features, of position XOR level."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib.wiring import Out

from hdforge.rtl.common.bit_counter import BitCounter
from hdforge.rtl.common.leaf import Leaf
from hdforge.rtl.common.pipeline import count_round, delay
from hdforge.rtl.hd.double_buffer import frame_reader, frame_writer
from hdforge.rtl.hd.item_memory import items_for
from hdforge.spec.hd import BLOCK
from hdforge.spec.hd_core import HdCoreSpec
from hdforge.spec.registers import WORD_BITS


class Encoder(Leaf):
    """Each cycle binds `lanes` features to a block of 16 dimensions, and counts the ones.

    Only that block's 16 totals are kept, never D of them, and the features are read again for
    each block. A frame takes `spec.encode_steps` cycles, plus about ten to drain.
    """

    module_name = "encoder"
    has_reset = True

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "i": Out(frame_reader(spec.lanes * spec.shape.level_bits, spec.groups)),
                "o": Out(frame_writer(WORD_BITS, spec.words)),
            }
        )

    def define(self) -> Module:
        m = Module()
        spec, i, o = self._spec, self.i, self.o
        m.submodules.item_memory = items = items_for(spec)(spec)
        blocks = spec.encode_steps // spec.groups
        block, last_group = Signal(range(blocks)), i.row == spec.groups - 1
        m.d.sync += [items.i.valid.eq(0), o.publish.eq(0)]
        with m.FSM():
            with m.State("idle"):
                m.d.comb += items.restart.eq(1)
                with m.If(i.waiting & o.has_room & ~o.publish):
                    with m.If(i.marks.malformed):
                        m.d.sync += o.publish.eq(1)
                    with m.Else():
                        m.next = "read"
            with m.State("read"):
                m.d.sync += items.i.valid.eq(1)
                count_round(m, i.row, spec.groups)
                with m.If(last_group):
                    count_round(m, block, blocks)
                    with m.If(block == blocks - 1):
                        m.next = "drain"
            with m.State("drain"):
                with m.If(o.write & (o.index == spec.words - 1)):
                    m.d.sync += o.publish.eq(1)
                    m.next = "idle"
        m.d.comb += [
            i.release.eq(o.publish),
            o.marks.eq(i.marks),
            items.i.payload.levels.eq(i.data),
            items.i.payload.last_group.eq(delay(m, last_group, 1, name="last_read")),
        ]

        last_bound = delay(m, items.i.payload.last_group, items.latency, name="last_bound")
        self._write_words(m, *self._majorities(m, items.o, last_bound))
        return m

    def _majorities(self, m: Module, bound: Value, last_group: Value) -> tuple[Value, Value]:
        """A block's bits, and the cycle in which they count."""
        features, lanes = self._spec.shape.features, self._spec.lanes
        in_use = Mux(last_group, (1 << (features - 1) % lanes + 1) - 1, (1 << lanes) - 1)
        counters = [BitCounter(lanes) for _ in range(BLOCK)]
        last = delay(m, last_group, counters[0].latency, name="last_count")
        # From this start, a total's top bit sets exactly when over half of the features gave 1.
        top = features.bit_length()
        start = (1 << top) - (features // 2 + 1)
        bits = []
        for dimension, counter in enumerate(counters):
            m.submodules[f"count_{dimension}"] = counter
            m.d.comb += [
                counter.i.valid.eq(bound.valid),
                counter.i.payload.eq(bound.payload[dimension] & in_use),
            ]
            total = Signal(top + 1, init=start, name=f"total_{dimension}")
            grown = total + counter.o.payload
            with m.If(counter.o.valid):
                m.d.sync += total.eq(Mux(last, start, grown))
            bits.append(grown[top])
        return Cat(bits), counters[0].o.valid & last

    def _write_words(self, m: Module, block: Value, complete: Value) -> None:
        o, odd_block = self.o, Signal()
        m.d.sync += o.write.eq(complete & odd_block)
        with m.If(complete):
            m.d.sync += [o.data.eq(Cat(o.data[BLOCK:], block)), odd_block.eq(~odd_block)]
        with m.If(o.write):
            count_round(m, o.index, self._spec.words)
