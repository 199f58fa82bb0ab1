"""Small pieces of pipelines that never stall."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value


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


def count_round(m: Module, counter: Signal, length: int) -> None:
    """One step through 0 to `length` - 1, and round again."""
    m.d.sync += counter.eq(counter + 1)
    if length != 1 << len(counter):
        with m.If(counter == length - 1):
            m.d.sync += counter.eq(0)


def narrow(parts: list[Value], index: Value) -> list[Value]:
    """Of each run of 2^len(`index`) parts, the one at `index`."""
    for bit in index:
        pairs = [parts[at : at + 2] for at in range(0, len(parts), 2)]
        parts = [Mux(bit, pair[1], pair[0]) if len(pair) == 2 else pair[0] for pair in pairs]
    return parts


def select(word: Value, index: Value, width: int) -> Value:
    """Part `index` of `word`, as multiplexers: `word_select` would multiply, and shift it all."""
    return narrow([word[at : at + width] for at in range(0, len(word), width)], index)[0]


def saturate(value: Value, bits: int) -> Value:
    """A signed `value` held to `bits` bits."""
    top = value[bits - 1 :]
    limit = Cat((~value[-1]).replicate(bits - 1), value[-1])
    return Mux(top.all() | ~top.any(), value[:bits], limit).as_signed()


def clip_byte(value: Value) -> Value:
    """A signed `value` held to 0 to 255."""
    return Mux(value[-1], 0, Mux(value[8:].any(), 255, value[:8]))[:8]
