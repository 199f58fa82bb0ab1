"""Each class's distance, summed over the last F frames of a clip."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.leaf import Leaf
from hdforge.rtl.common.memory import Ram
from hdforge.rtl.common.pipeline import count_round, delay, valid_chain
from hdforge.rtl.hd.search import per_class
from hdforge.spec.hd_core import HdCoreSpec
from hdforge.spec.params import field_bits


class Window(Leaf):
    """A running sum: add the new distance, and take away the one that leaves the window.

    Takes a class every cycle. Latency: 3 cycles. Between frames, `advance` counts the frame just
    summed, and `clear` empties the window. Nothing is read that was not written since `clear`.
    """

    module_name = "window"
    has_reset = True
    latency = 3

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "i": In(per_class(spec.distance_bits)),
                "o": Out(per_class(spec.sum_bits)),
                "advance": In(1),
                "clear": In(1),
                "frames": Out(range(spec.shape.window + 1)),
            }
        )

    def define(self) -> Module:
        m = Module()
        spec, length, given = self._spec, self._spec.shape.window, self.i.payload
        slot, label = Signal(field_bits(length)), Signal(spec.label_bits)
        full = self.frames == length
        with m.If(self.clear):
            m.d.sync += self.frames.eq(0)
        with m.Elif(self.advance):
            m.d.sync += self.frames.eq(self.frames + ~full)
            count_round(m, slot, length)
        with m.If(self.i.valid):
            m.d.sync += label.eq(Mux(given.last, 0, label + 1))

        valid = valid_chain(m, self.i.valid, self.latency)
        m.d.comb += [
            self.o.valid.eq(valid[-1]),
            self.o.payload.last.eq(delay(m, given.last, self.latency, name="last")),
        ]
        if length == 1:
            m.d.comb += self.o.payload.value.eq(delay(m, given.value, self.latency, name="value"))
            return m

        m.submodules.history = history = Ram(width=spec.distance_bits, depth=length << len(label))
        m.submodules.sums = sums = Ram(width=spec.sum_bits, depth=1 << len(label))
        newest, written = delay(m, given.value, 1, name="newest"), delay(m, label, 1, name="label")
        change = Signal(spec.sum_bits, reset_less=True)
        before, after = Signal.like(change), Signal.like(change)
        m.d.sync += [
            change.eq(newest - Mux(full, history.read_data[0], 0)),
            before.eq(Mux(self.frames == 0, 0, sums.read_data[0])),
            after.eq(before + change),
        ]
        m.d.comb += [
            history.read.eq(valid[0]),
            history.read_address[0].eq(Cat(label, slot)),
            history.write.eq(valid[1]),
            history.write_address.eq(Cat(written, slot)),
            history.write_data.eq(newest),
            sums.read.eq(valid[0]),
            sums.read_address[0].eq(label),
            sums.write.eq(valid[3]),
            sums.write_address.eq(delay(m, written, 2, name="summed")),
            sums.write_data.eq(after),
            self.o.payload.value.eq(after),
        ]
        return m
