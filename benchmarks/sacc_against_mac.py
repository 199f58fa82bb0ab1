"""LUTs of a SACC segment against one with 8-bit weights and multipliers, built with the same care.

The multiplier is radix-4 Booth. It uses all that makes the SACC lane small: negation by inverting,
with the excess left to the bias, and each term merged into the LUTs of an adder chain. Each digit
is summed over all lanes before the four digits are joined, once for the segment.
"""

import tempfile
from pathlib import Path

import numpy as np
from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.sim import Simulator, SimulatorContext

from hdforge.export import Export, write_export
from hdforge.rtl.common.pipeline import register
from hdforge.rtl.common.ports import plain_ports
from hdforge.rtl.common.verilog import to_verilog
from hdforge.rtl.nnpe.sacc import CHAIN, Segment, held, skew
from hdforge.synth.yosys import synthesise

LANES, DIGITS, TERM_BITS = 64, 4, 9


class MacSegment(wiring.Component):
    def __init__(self) -> None:
        inputs = {"activations": 8 * LANES, "weights": 8 * LANES, "add": 1, "last": 1, "clear": 1}
        super().__init__(plain_ports(inputs=inputs, outputs={"sum": 32}))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        weights = [
            held(m, self.weights.word_select(k, 8), skew(k), f"weight_{k}") for k in range(LANES)
        ]
        digits = []
        for digit in range(DIGITS):
            terms = [self._term(lane, weight, digit) for lane, weight in enumerate(weights)]
            sums = []
            for first in range(0, LANES, CHAIN):
                total = Cat(terms[first], Const(CHAIN - 1))
                for term in terms[first + 1 : first + CHAIN]:
                    total = register(m, (total - ~term)[: len(total)], name="chain")
                sums.append(total)
            digits.append(self._tree(m, sums, 0))
        total, partial = self._tree(m, digits, 2), Signal(32, reset_less=True)
        with m.If(self.clear):
            m.d.sync += partial.eq(0)
        with m.Elif(self.add):
            m.d.sync += partial.eq(partial + total)
        m.d.comb += self.sum.eq(
            register(m, (partial + total)[:32], name="result", enable=self.last)
        )
        return m

    def _term(self, lane: int, weight: Value, digit: int) -> Value:
        low, middle, high = Cat(0, weight)[2 * digit : 2 * digit + 3]
        byte = self.activations.word_select(lane, 8)
        size = Mux(low ^ middle, byte, Mux(high ^ middle, byte << 1, 0))
        return size ^ high.replicate(TERM_BITS)

    def _tree(self, m: Module, sums: list[Value], shift: int) -> Value:
        while len(sums) > 1:
            sums = [
                register(m, a + (b << shift), name="sum")
                for a, b in zip(sums[::2], sums[1::2], strict=True)
            ]
            shift *= 2
        return sums[0]


def check_multipliers() -> None:
    """Its sum is the dot product, plus what the weights alone decide."""
    segment, rng = MacSegment(), np.random.default_rng(0)

    async def total(sim: SimulatorContext, activations: np.ndarray, weights: np.ndarray) -> int:
        sim.set(segment.activations, int.from_bytes(activations.tobytes(), "little"))
        sim.set(segment.weights, int.from_bytes(weights.tobytes(), "little"))
        sim.set(segment.last, 1)
        await sim.tick().repeat(14)
        return sim.get(segment.sum)

    async def bench(sim: SimulatorContext) -> None:
        for _ in range(4):
            activations, weights = (
                rng.integers(0, 256, LANES, np.uint8),
                rng.integers(-128, 128, LANES, np.int8),
            )
            excess = await total(sim, 0 * activations, weights)
            assert (
                await total(sim, activations, weights) - excess == activations.astype(int) @ weights
            )

    simulator = Simulator(segment)
    simulator.add_clock(1e-8)
    simulator.add_testbench(bench)
    simulator.run()


def luts(segment: wiring.Component) -> int:
    netlist = to_verilog(segment, top="segment")
    with tempfile.TemporaryDirectory() as folder:
        write_export(
            Export("segment", {"segment.v": netlist.text}, netlist.ports, {}), Path(folder)
        )
        return synthesise(Path(folder), target="xcup")["luts"]


def main() -> None:
    check_multipliers()
    sacc, mac = luts(Segment(LANES)) / LANES, luts(MacSegment()) / LANES
    print(f"LUTs a lane, all included: SACC {sacc:.1f}, MAC {mac:.1f}: {mac / sacc:.2f}x")


if __name__ == "__main__":
    main()
