"""The two classes with the least distance."""

from amaranth.hdl import Module, Signal
from amaranth.lib import data
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.leaf import Leaf
from hdforge.rtl.hd.search import per_class
from hdforge.spec.hd_core import HdCoreSpec


class Nearest(Leaf):
    """Takes a class every cycle; a tie goes to the lowest index. `done` follows a cycle later.

    `winner` and `runner_up` hold until `clear`, which sets all their bits.
    """

    module_name = "nearest"
    has_reset = True

    def __init__(self, spec: HdCoreSpec) -> None:
        ranked = data.StructLayout(
            {"label": spec.label_bits, "distance": spec.sum_bits, "absent": 1}
        )
        super().__init__(
            {
                "clear": In(1),
                "i": In(per_class(spec.sum_bits)),
                "done": Out(1),
                "winner": Out(ranked),
                "runner_up": Out(ranked),
            }
        )

    def define(self) -> Module:
        m = Module()
        winner, runner_up = self.winner, self.runner_up
        entrant = Signal(winner.shape())
        label = Signal.like(winner.label)
        m.d.comb += [entrant.label.eq(label), entrant.distance.eq(self.i.payload.value)]
        m.d.sync += self.done.eq(self.i.valid & self.i.payload.last)
        with m.If(self.clear):
            m.d.sync += [label.eq(0), winner.as_value().eq(-1), runner_up.as_value().eq(-1)]
        with m.Elif(self.i.valid):
            m.d.sync += label.eq(label + 1)
            with m.If(entrant.distance < winner.distance):
                m.d.sync += [winner.eq(entrant), runner_up.eq(winner)]
            with m.Elif(entrant.distance < runner_up.distance):
                m.d.sync += runner_up.eq(entrant)
        return m
