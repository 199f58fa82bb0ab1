"""Pixels to the backbone's input: a table for each channel, then the program's fold."""

from amaranth.hdl import Cat, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.memory import Ram
from hdforge.rtl.common.pipeline import count_round, register, valid_chain
from hdforge.rtl.common.ports import flow
from hdforge.spec.nnpe import DataLayout
from hdforge.spec.params import field_bits

TABLE_WRITE = flow(data.StructLayout({"code": 8, "value": 8, "channel": 2}))


def _counter(count: int, name: str) -> Signal:
    return Signal(field_bits(count), name=name)


class Preprocessor(wiring.Component):
    """Takes a band of rows at a byte a cycle, and then gives it out folded, at a byte a cycle.

    It needs no start: after a whole image it is ready for the next.
    """

    def __init__(self, layout: DataLayout) -> None:
        self._layout = layout
        bytes_ = stream.Signature(8)
        super().__init__(
            {"pad": In(8), "table": In(TABLE_WRITE), "i": In(bytes_), "o": Out(bytes_)}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        (height, width, channels), (tall, wide) = self._layout.shape, self._layout.fold
        bands, blocks, stored = self._layout.stored
        row_bytes, run, last_rows = width * channels, wide * channels, height - (bands - 1) * tall
        m.submodules.band = band = Ram(width=8, depth=max(tall * row_bytes, 2))
        filled, channel = Signal.like(band.write_address), _counter(channels, "channel")
        band_index, in_block = _counter(bands, "band_index"), _counter(stored, "in_block")
        in_run, column = _counter(run, "in_run"), _counter(blocks * run, "column")
        row, row_start = _counter(stored + 1, "row"), Signal.like(filled)
        last_band, emit = band_index == bands - 1, Signal()

        with m.FSM():
            with m.State("fill"):
                m.d.comb += self.i.ready.eq(1)
                with m.If(self.i.valid):
                    count_round(m, channel, channels)
                    m.d.sync += filled.eq(filled + 1)
                    with m.If(
                        filled == Mux(last_band, last_rows * row_bytes - 1, tall * row_bytes - 1)
                    ):
                        m.d.sync += filled.eq(0)
                        m.next = "settle"
            with m.State("settle"):
                m.next = "emit"
            with m.State("emit"):
                m.d.comb += emit.eq(~self.o.valid | self.o.ready)
                with m.If(emit):
                    count_round(m, in_block, stored)
                    count_round(m, in_run, run)
                    with m.If(in_run == run - 1):
                        m.d.sync += [row.eq(row + 1), row_start.eq(row_start + row_bytes)]
                    with m.If(in_block == stored - 1):
                        m.d.sync += [
                            in_run.eq(0),
                            row.eq(0),
                            row_start.eq(0),
                            column.eq(column + run),
                        ]
                        with m.If(column == (blocks - 1) * run):
                            m.d.sync += column.eq(0)
                            count_round(m, band_index, bands)
                            m.next = "fill"

        m.submodules.codes = table = Ram(width=8, depth=256 * channels)
        entry, taken = self.table.payload, self.i.valid & self.i.ready
        in_image = (row < Mux(last_band, last_rows, tall)) & (column + in_run < row_bytes)
        padding = register(m, Mux(row < tall, self.pad, 0), name="padding", enable=emit)
        m.d.comb += [
            table.write.eq(self.table.valid & (entry.channel < channels)),
            table.write_address.eq(Cat(entry.value, entry.channel)),
            table.write_data.eq(entry.code),
            table.read.eq(taken),
            table.read_address[0].eq(Cat(self.i.payload, channel)),
            band.write.eq(valid_chain(m, taken, 1)[-1]),
            band.write_address.eq(register(m, filled, name="place")),
            band.write_data.eq(table.read_data[0]),
            band.read.eq(emit),
            band.read_address[0].eq(row_start + column + in_run),
            self.o.payload.eq(
                Mux(register(m, in_image, name="in_image", enable=emit), band.read_data[0], padding)
            ),
        ]
        m.d.sync += self.o.valid.eq(emit | (self.o.valid & ~self.o.ready))
        return m
