"""Room for two frames between two blocks: one is filled while the other is read."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.memory import BankedRam
from hdforge.spec.params import field_bits, index_bits

# What travels with a frame. A malformed frame has no contents.
MARKS = data.StructLayout({"clip_start": 1, "malformed": 1})


def frame_writer(width: int, count: int) -> wiring.Signature:
    """While `has_room`: write words at `index`, then `publish` with the last or after it."""
    return wiring.Signature(
        {
            "has_room": In(1),
            "write": Out(1),
            "index": Out(field_bits(count)),
            "data": Out(width),
            "publish": Out(1),
            "marks": Out(MARKS),
        }
    )


def frame_reader(width: int, rows: int) -> wiring.Signature:
    """While `waiting`: `data` is the row that `row` named a cycle before; `release` when done."""
    return wiring.Signature(
        {
            "waiting": In(1),
            "marks": In(MARKS),
            "row": Out(field_bits(rows)),
            "data": In(width),
            "release": Out(1),
        }
    )


class DoubleBuffer(wiring.Component):
    """`count` words go in, and come out in rows of `banks` words, a power of two."""

    def __init__(self, *, width: int, count: int, banks: int) -> None:
        self._width, self._banks = width, banks
        super().__init__(
            {
                "i": In(frame_writer(width, count)),
                "o": In(frame_reader(width * banks, -(-count // banks))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        i, o = self.i, self.o
        # Frames counted modulo four: the low bit is the half; the high bit tells full from empty.
        published, released = Signal(2), Signal(2)
        marks = [Signal(MARKS, name=f"marks_{half}") for half in range(2)]
        with m.If(i.publish):
            m.d.sync += published.eq(published + 1)
            for half, held in enumerate(marks):
                with m.If(published[0] == half):
                    m.d.sync += held.eq(i.marks)
        with m.If(o.release):
            m.d.sync += released.eq(released + 1)

        m.submodules.ram = ram = BankedRam(
            width=self._width, banks=self._banks, depth=2 << len(o.row)
        )
        split = index_bits(self._banks)
        m.d.comb += ram.write_one(
            enable=i.write,
            bank=i.index[:split],
            address=Cat(published[0], i.index[split:]),
            data=i.data,
        )
        m.d.comb += [
            i.has_room.eq(published ^ released != 2),
            o.waiting.eq(published != released),
            o.marks.eq(Mux(released[0], marks[1], marks[0])),
            ram.read.eq(o.waiting),
            ram.read_address.eq(Cat(released[0], o.row)),
            o.data.eq(ram.read_data),
        ]
        return m
