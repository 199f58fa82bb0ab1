"""A counter that goes round, and knows from a register that its turn is about to end."""

from amaranth.hdl import Const, Module, Signal, Value


class Wheel:
    """Has `top` + 1 positions. `last` is a register, so wheels nest cheaply."""

    def __init__(self, top: Value | int, *, name: str) -> None:
        self._top = Const(top, range(top + 1)) if isinstance(top, int) else top
        self._left = Signal(max(len(self._top), 1), name=f"{name}_left", reset_less=True)
        self.last = Signal(name=f"{name}_last", reset_less=True)

    def run(self, m: Module, *, start: Value, step: Value) -> Signal:
        """`start` must come before the first `step`. Returns `last`."""
        with m.If(start | (step & self.last)):
            m.d.sync += [self._left.eq(self._top), self.last.eq(self._top == 0)]
        with m.Elif(step):
            m.d.sync += [self._left.eq(self._left - 1), self.last.eq(self._left == 1)]
        return self.last
