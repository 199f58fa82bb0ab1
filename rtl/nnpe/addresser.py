"""The loops of a CONV or POOL: one read of the source in each cycle."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import Out

from hdforge.rtl.common.pipeline import register, valid_chain
from hdforge.rtl.common.ports import flow, plain_ports
from hdforge.rtl.common.wheel import Wheel
from hdforge.rtl.nnpe.control import ENDS, INSTRUCTION, buffer_read, offset
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import PLACE_BITS
from hdforge.spec.params import index_bits

_LOOPS = ("vectors", "x_taps", "y_taps", "width", "height", "tiles")


class Addresser(wiring.Component):
    """Steps while `available`; `read` follows `steps` by `latency` cycles.

    A CONV's pixel takes at least as many cycles as its results take to leave the arrays.

    starved  waiting for weights or settings
    fault    the instruction's `words` disagrees with its loops
    """

    latency = 4

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        inputs = {"op": INSTRUCTION, "convolves": 1, "start": 1, "halt": 1, "available": 1}
        super().__init__(
            plain_ports(inputs=inputs, outputs={"starved": 1, "fault": 1, "in_last_pixel": 1})
            | {"steps": Out(flow(ENDS)), "read": Out(buffer_read(engine))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, go, ends = self.op, self.steps.valid, self.steps.payload
        running, draining = Signal(), Signal(range(max(self._engine.tile_granules, 2)))
        loops = {name: Wheel(op[name], name=name) for name in _LOOPS}
        words = Wheel(op.words, name="words")
        words.run(m, start=self.start, step=go)

        # For each loop: whether it steps in this cycle, and whether it starts again.
        steps, wraps, inner = {}, {}, go
        for name, loop in loops.items():
            loop.run(m, start=self.start, step=inner)
            steps[name], inner = inner, inner & loop.last
            wraps[name] = self.start | inner
        last = {name: loop.last for name, loop in loops.items()}
        m.d.comb += [
            ends.pixel.eq(words.last),
            ends.row.eq(last["width"]),
            ends.tile.eq(last["height"]),
            ends.in_last_tile.eq(last["tiles"]),
            self.in_last_pixel.eq(last["width"] & last["height"]),
            go.eq(running & self.available & ~(words.last & draining.any())),
            self.starved.eq(running & ~self.available),
        ]
        m.d.sync += self.fault.eq(
            go & (words.last != (last["vectors"] & last["x_taps"] & last["y_taps"]))
        )
        with m.If(self.start):
            m.d.sync += running.eq(1)
        with m.Elif(self.halt | inner):
            m.d.sync += running.eq(0)
        with m.If(go & words.last & self.convolves):
            m.d.sync += draining.eq(self._engine.tile_granules - 1)
        with m.Elif(draining.any()):
            m.d.sync += draining.eq(draining - 1)

        strides = {
            "vectors": self._engine.vector_granules,
            "x_taps": op.x_tap_step,
            "y_taps": op.y_tap_step,
            "width": op.x_step,
            "height": op.y_step,
            "tiles": op.x_tile_step,
        }
        at = {
            n: offset(m, name=f"{n}_offset", clear=wraps[n], step=steps[n], by=by)
            for n, by in strides.items()
        }
        self._place(m, at)
        return m

    def _place(self, m: Module, at: dict[str, Signal]) -> None:
        def total(name: str, a: Value, b: Value) -> Value:
            return register(m, (a + b)[:PLACE_BITS], name=name)

        op, granules = self.op, self._engine.vector_granules
        in_window = total("in_window", at["vectors"], at["x_taps"])
        moved = total("moved", in_window, total("corner", at["width"], at["tiles"]))
        y = total("y", total("down", at["height"], at["y_taps"]), op.y_start)
        x = total("x", moved, op.x_start).as_signed()
        line = total("line", y, op.source)
        # A negative y looks too large.
        y_inside = register(m, y < op.extent, name="y_inside")
        room = register(m, op.row - op.x_start, name="row_end") - moved
        room = register(m, room, name="room")

        # Only the low bits differ between a vector's granules.
        low = index_bits(granules)
        left = [~x[-1] | (x[low:].all() & (x[:low] >= granules - i)) for i in range(granules)]
        right = [~room[-1] & (room[low:].any() | (room[:low] > i)) for i in range(granules)]
        m.d.sync += [
            self.read.payload.place.eq(line + x),
            self.read.payload.inside.eq(Mux(y_inside, Cat(left) & Cat(right), 0)),
        ]
        m.d.comb += self.read.valid.eq(valid_chain(m, self.steps.valid, self.latency)[-1])
