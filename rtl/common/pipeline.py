"""Registers for pipelines that never stall."""

from amaranth.hdl import Module, Signal, Value


def register(m: Module, value: Value, *, name: str, enable: Value | None = None) -> Signal:
    """`value` one cycle later. Data needs no reset: a valid flag beside it has one."""
    stored = Signal(value.shape(), name=name, reset_less=True)
    if enable is None:
        m.d.sync += stored.eq(value)
    else:
        with m.If(enable):
            m.d.sync += stored.eq(value)
    return stored


def delay(m: Module, value: Value, cycles: int, *, name: str) -> Value:
    for cycle in range(cycles):
        value = register(m, value, name=f"{name}_{cycle + 1}")
    return value


def valid_chain(m: Module, valid: Value, cycles: int, *, name: str = "valid") -> list[Value]:
    """`valid` after 0 to `cycles` cycles, all cleared by reset."""
    chain = [valid]
    for cycle in range(cycles):
        chain.append(Signal(name=f"{name}_{cycle + 1}"))
        m.d.sync += chain[-1].eq(chain[-2])
    return chain
