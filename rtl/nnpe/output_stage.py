"""Sums to bytes: bias, scale, residual add, round, clip, table."""

from amaranth.hdl import Module, Mux, Shape, Value
from amaranth.lib import data, wiring

from hdforge.rtl.common.leaf import Leaf
from hdforge.rtl.common.memory import Rom
from hdforge.rtl.common.pipeline import clip_byte, delay, register, saturate
from hdforge.rtl.common.ports import plain_ports
from hdforge.spec.nnpe_engine import CHANNEL_BITS
from hdforge.spec.nnpe_isa import CHANNEL
from hdforge.spec.nnpe_numbers import (
    ACCUMULATOR_BITS,
    BIASED_BITS,
    FRACTION_BITS,
    SCALED_BITS,
    SHIFT_BITS,
    SIGMOID,
)

_SETTINGS = data.StructLayout(
    {
        name: Shape(8 * CHANNEL[name].itemsize, CHANNEL[name].kind == "i")
        for name in CHANNEL.names or ()
    }
)
_FINE_SHIFT_BITS = 3
# The residual comes this many cycles after its sum.
RESIDUAL_LAG = 5
LATENCY = 14


def look_up(m: Module, entry: Value) -> Value:
    """The sigmoid table, a cycle later."""
    m.submodules.table = table = Rom(width=8, contents=SIGMOID)
    m.d.comb += [table.read.eq(1), table.read_address[0].eq(entry)]
    return table.read_data[0]


class OutputLane(Leaf):
    """One channel a cycle, with one multiplier. Latency: `LATENCY` cycles."""

    module_name = "output_lane"
    apart = True

    def __init__(self) -> None:
        inputs = {"sum": ACCUMULATOR_BITS, "settings": CHANNEL_BITS, "residual": 8}
        inputs |= {"low": 8, "high": 8, "use_table": 1}
        super().__init__(plain_ports(inputs=inputs, outputs={"result": 8}))

    def define(self) -> Module:
        m = Module()
        settings = _SETTINGS(self.settings)
        biased = register(m, self.sum.as_signed() + settings.bias, name="biased")
        factor = register(m, saturate(biased, BIASED_BITS), name="factor")
        product = delay(
            m, factor * delay(m, settings.multiplier, 2, name="multiplier"), 2, name="product"
        )

        # Saturating after the coarse shift changes nothing, and keeps the fine one narrow.
        shift = delay(m, settings.shift[:SHIFT_BITS], 4, name="shift")
        coarse = register(
            m, product >> (shift[_FINE_SHIFT_BITS:] << _FINE_SHIFT_BITS), name="coarse"
        )
        narrow = register(
            m, saturate(coarse, SCALED_BITS + (1 << _FINE_SHIFT_BITS) - 1), name="narrow"
        )
        fine = register(
            m, narrow >> delay(m, shift[:_FINE_SHIFT_BITS], 2, name="fine_shift"), name="fine"
        )
        scaled = register(m, saturate(fine, SCALED_BITS), name="scaled")

        weight = delay(m, settings.residual_multiplier, RESIDUAL_LAG, name="weight")
        total = register(m, scaled + self._times_residual(m, weight), name="total")
        rounded = register(m, (total >> FRACTION_BITS) + total[FRACTION_BITS - 1], name="rounded")
        byte = register(m, clip_byte(rounded), name="clipped")
        code = register(
            m, Mux(byte < self.low, self.low, Mux(byte > self.high, self.high, byte)), name="code"
        )
        result = Mux(self.use_table, look_up(m, code), delay(m, code, 1, name="plain"))
        m.d.comb += self.result.eq(register(m, result, name="chosen"))
        return m

    def _times_residual(self, m: Module, weight: Value) -> Value:
        """Shifts and adds in 3 cycles, so that it takes no DSP."""
        terms, step = [Mux(bit, self.residual, 0) for bit in weight], 1
        while len(terms) > 1:
            pairs = enumerate(zip(terms[::2], terms[1::2], strict=True))
            terms = [
                register(m, (a + (b << step))[: 8 + 2 * step], name=f"terms_{step}_{at}")
                for at, (a, b) in pairs
            ]
            step *= 2
        return terms[0]


class OutputStage(wiring.Component):
    """A granule of channels in each cycle; `residual` comes `RESIDUAL_LAG` cycles after `sums`."""

    latency = LATENCY

    def __init__(self, lanes: int) -> None:
        self._lanes = lanes
        inputs = {
            "sums": ACCUMULATOR_BITS * lanes,
            "settings": CHANNEL_BITS * lanes,
            "residual": 8 * lanes,
        }
        inputs |= {"low": 8, "high": 8, "use_table": 1}
        super().__init__(plain_ports(inputs=inputs, outputs={"results": 8 * lanes}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for index in range(self._lanes):
            m.submodules[f"lane_{index}"] = lane = OutputLane()
            m.d.comb += [
                lane.sum.eq(self.sums.word_select(index, ACCUMULATOR_BITS)),
                lane.settings.eq(self.settings.word_select(index, CHANNEL_BITS)),
                lane.residual.eq(self.residual.word_select(index, 8)),
                lane.low.eq(self.low),
                lane.high.eq(self.high),
                lane.use_table.eq(self.use_table),
                self.results.word_select(index, 8).eq(lane.result),
            ]
        return m
