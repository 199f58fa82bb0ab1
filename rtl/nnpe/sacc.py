"""The shift-accumulate arrays."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.leaf import Leaf
from hdforge.rtl.common.pipeline import delay, register, valid_chain
from hdforge.rtl.common.ports import plain_ports
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_numbers import ACCUMULATOR_BITS, MAX_WEIGHT_BITS, PRODUCT_BITS
from hdforge.spec.params import index_bits

# Lanes whose products are added one after another before the tree. An adder in a chain has a
# register for one operand, so the other's last logic fits in the adder's own LUTs.
CHAIN = 4


def skew(lane: int) -> int:
    """Cycles by which a lane's activation and weight must lag."""
    return max(lane % CHAIN - 1, 0)


def held(m: Module, value: Value, cycles: int, name: str) -> Value:
    """A delay with a reset, which keeps it in flip-flops: a shift register would take LUTs."""
    for cycle in range(cycles):
        stored = Signal(len(value), name=f"{name}_{cycle + 1}")
        m.d.sync += stored.eq(value)
        value = stored
    return value


class FineShift(Leaf):
    """byte << (m % 4), or 0 if the magnitude m is 0. Latency: 1 cycle.

    By itself it maps to one LUT a bit; flattened, Yosys takes half as many again.
    """

    module_name = "fine_shift"
    apart = True

    def __init__(self) -> None:
        super().__init__({"value": In(8), "magnitude": In(MAX_WEIGHT_BITS - 1), "shifted": Out(11)})

    def define(self) -> Module:
        m = Module()
        m.d.sync += self.shifted.eq(self.value << self.magnitude[:2])
        with m.If(self.magnitude == 0):
            m.d.sync += self.shifted.eq(0)
        return m


class Segment(Leaf):
    """A dot product of bytes and signed powers of two, with no multiplier, and its accumulator.

    activations  each lane's, already late by its `skew`
    weights      bit 0 of every lane's code, then bit 1, and so on
    add, last    `dot_latency(lanes)` cycles after a vector; with `last` comes `clear`
    sum          a cycle later; 2^PRODUCT_BITS - 1 is added for each negative weight
    """

    has_reset = True
    apart = True

    def __init__(self, lanes: int) -> None:
        self._lanes, self.module_name = lanes, f"segment_{lanes}"
        inputs = {"activations": 8 * lanes, "weights": MAX_WEIGHT_BITS * lanes}
        inputs |= {"add": 1, "last": 1, "clear": 1}
        super().__init__(plain_ports(inputs=inputs, outputs={"sum": ACCUMULATOR_BITS}))

    def define(self) -> Module:
        m = Module()
        sums = [self._chain(m, first) for first in range(0, self._lanes, CHAIN)]
        excess = len(sums) * (CHAIN - 1)
        while len(sums) > 1:
            pairs = enumerate(zip(sums[::2], sums[1::2], strict=True))
            sums = [register(m, a + b, name=f"sum_{len(sums) // 2}_{at}") for at, (a, b) in pairs]
        total = register(m, (sums[0] - excess)[: len(sums[0])], name="total")

        partial = Signal(ACCUMULATOR_BITS, reset_less=True)
        grown = (partial + total)[:ACCUMULATOR_BITS]
        with m.If(self.clear):
            m.d.sync += partial.eq(0)
        with m.Elif(self.add):
            m.d.sync += partial.eq(grown)
        m.d.comb += self.sum.eq(register(m, grown, name="result", enable=self.last))
        return m

    def _chain(self, m: Module, first: int) -> Value:
        """CHAIN products, plus CHAIN - 1.

        Each is added by taking its inverse from a head start: only in a subtraction does Yosys
        keep the register on the carry chain's direct input.
        """
        total = Cat(self._product(m, first), Const(CHAIN - 1))
        for lane in range(first + 1, first + CHAIN):
            total = register(
                m, (total - ~self._product(m, lane))[: len(total)], name=f"chain_{lane}"
            )
        return total

    def _product(self, m: Module, lane: int) -> Value:
        """byte * 2^(m - 1) is (byte << m) >> 1: a shift of up to 3, and then of 0 or 4."""
        code = held(m, self.weights[lane :: self._lanes], skew(lane), f"code_{lane}")
        m.submodules[f"fine_{lane}"] = fine = FineShift()
        m.d.comb += [
            fine.value.eq(self.activations.word_select(lane, 8)),
            fine.magnitude.eq(code[1:]),
        ]
        negative, coarse = held(m, Cat(code[0], code[3]), 1, f"late_code_{lane}")
        shifted = Mux(coarse, fine.shifted << 4, fine.shifted)
        return shifted[1 : 1 + PRODUCT_BITS] ^ negative.replicate(PRODUCT_BITS)


def dot_latency(lanes: int) -> int:
    return CHAIN + index_bits(lanes // CHAIN) + 1


class SaccArrays(wiring.Component):
    """Every segment takes the same vector with its own weights.

    `sums` hold a pixel's results from `latency` cycles after its `last` vector until the next's.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        self.latency = dot_latency(engine.vector) + 1
        inputs = {"start": 1, "valid": 1, "last": 1, "activations": 8 * engine.vector}
        inputs["weights"] = MAX_WEIGHT_BITS * engine.rows * engine.vector
        super().__init__(
            plain_ports(inputs=inputs, outputs={"sums": ACCUMULATOR_BITS * engine.rows})
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        lanes, rows = self._engine.vector, self._engine.rows
        skewed = Cat(
            delay(m, self.activations.word_select(lane, 8), skew(lane), name=f"byte_{lane}")
            for lane in range(lanes)
        )
        add = valid_chain(m, self.valid, self.latency - 1, name="add")[-1]
        ending = valid_chain(m, self.valid & self.last, self.latency - 2, name="ending")[-1]
        last, clear = Signal(), Signal()
        m.d.sync += [last.eq(ending), clear.eq(ending | self.start)]
        for row in range(rows):
            m.submodules[f"segment_{row}"] = segment = Segment(lanes)
            planes = (
                self.weights.word_select(bit * rows + row, lanes) for bit in range(MAX_WEIGHT_BITS)
            )
            m.d.comb += [
                segment.activations.eq(skewed),
                segment.weights.eq(Cat(planes)),
                segment.add.eq(add),
                segment.last.eq(last),
                segment.clear.eq(clear),
                self.sums.word_select(row, ACCUMULATOR_BITS).eq(segment.sum),
            ]
        return m
