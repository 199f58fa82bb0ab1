"""Votes to counts for classes."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.memory import Ram
from hdforge.rtl.common.pipeline import delay, register, valid_chain
from hdforge.rtl.common.ports import flow
from hdforge.rtl.common.wheel import Wheel
from hdforge.rtl.stridehd.folded import ports
from hdforge.spec.stridehd_folded import Capacity


class Popcount(wiring.Component):
    """A counter for each column of each lane. They run on for as long as every lane's patterns
    vote for the same classes, and are then drained one a cycle, while no votes may come.

    Takes a word for each lane every cycle. Latency to the first count: 3 cycles.

    start  begins an image
    o      a counter's votes and their class; `last` ends the image
    """

    latency = 3

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        super().__init__(
            {
                "start": In(1),
                "load": In(ports.loading(capacity.windows["votes_for"])),
                "i": In(flow(ports.tag(capacity))),
                "votes": In(capacity.max_columns).array(capacity.lanes),
                "o": Out(flow(ports.count(capacity))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        capacity, flags, draining = self._capacity, self.i.payload.flags, Signal()
        drained = draining & Wheel(capacity.counters - 1, name="drain").run(
            m, start=self.start, step=draining
        )
        m.d.sync += draining.eq((self.i.valid & flags.drain) | (draining & ~drained))
        last_step = register(m, flags.last_step, name="last_step", enable=self.i.valid)

        counters = [
            Signal(capacity.counter_bits, name=f"counter_{at}") for at in range(capacity.counters)
        ]
        votes = [vote for word in self.votes for vote in word]
        for counter, following, vote in zip(counters, [*counters[1:], 0], votes, strict=True):
            with m.If(draining | self.i.valid):
                m.d.sync += counter.eq(Mux(draining, following, counter + vote))

        count = self.o.payload
        ram = Ram(width=len(count.label), depth=capacity.windows["votes_for"].depth)
        m.submodules.votes_for = ram
        pointer = Signal.like(self.load.index, reset_less=True)
        with m.If(self.start):
            m.d.sync += pointer.eq(0)
        with m.Elif(draining):
            m.d.sync += pointer.eq(pointer + 1)
        m.d.comb += ports.load_bank(ram, self.load)
        m.d.comb += [
            ram.read.eq(draining),
            ram.read_address[0].eq(pointer),
            self.o.valid.eq(valid_chain(m, draining, 2, name="draining")[-1]),
            count.label.eq(register(m, ram.read_data[0], name="label")),
            count.votes.eq(delay(m, counters[0], 2, name="count")),
            count.last.eq(delay(m, drained & last_step, 2, name="last")),
        ]
        return m
