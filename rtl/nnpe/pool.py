"""The sum or the maximum of a window, for one granule of channels."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring

from hdforge.rtl.common.pipeline import register
from hdforge.rtl.common.ports import plain_ports
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_numbers import ACCUMULATOR_BITS, POOL_SHIFT

# Holds the largest window that an instruction can ask for: 2^20 taps.
_SUM_BITS = 28


class Pool(wiring.Component):
    """Takes a tap every cycle. `sums` counts in the one cycle that is `latency` after `last`."""

    latency = 2

    def __init__(self, engine: Engine) -> None:
        self._lanes = engine.granule
        inputs = {
            "start": 1,
            "maximum": 1,
            "shift": 1,
            "valid": 1,
            "last": 1,
            "taps": 8 * self._lanes,
        }
        super().__init__(
            plain_ports(inputs=inputs, outputs={"sums": ACCUMULATOR_BITS * self._lanes})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for lane in range(self._lanes):
            tap = self.taps.word_select(lane, 8)
            total = Signal(_SUM_BITS, name=f"total_{lane}", reset_less=True)
            greatest = Signal(8, name=f"greatest_{lane}", reset_less=True)
            grown, greater = (total + tap)[:_SUM_BITS], Mux(tap > greatest, tap, greatest)
            with m.If(self.start | (self.valid & self.last)):
                m.d.sync += [total.eq(0), greatest.eq(0)]
            with m.Elif(self.valid):
                m.d.sync += [total.eq(grown), greatest.eq(greater)]
            result = register(m, Mux(self.maximum, greater, grown), name=f"result_{lane}")
            shifted = Mux(self.shift, result << POOL_SHIFT, result)[:ACCUMULATOR_BITS]
            m.d.comb += self.sums.word_select(lane, ACCUMULATOR_BITS).eq(
                register(m, shifted, name=f"sum_{lane}")
            )
        return m
