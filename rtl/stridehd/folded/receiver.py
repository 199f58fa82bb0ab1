"""Bytes to samples, each with its place in the image."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.pipeline import register, valid_chain
from hdforge.rtl.common.ports import flow
from hdforge.rtl.common.wheel import Wheel
from hdforge.rtl.stridehd.folded import ports
from hdforge.spec.stridehd_folded import Capacity, Register


class Receiver(wiring.Component):
    """Takes a byte every cycle. Latency: 2 cycles.

    stopped  no frame is under way, and the sizes may have changed
    o        the samples; the excess of a long frame is dropped
    end      a frame has ended; the payload says that it was too short or too long
    """

    latency = 2

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        super().__init__(
            {
                "i": In(flow(data.StructLayout({"data": 8, "keep": 1, "last": 1}))),
                "sizes": ports.sizes(capacity),
                "stopped": In(1),
                "o": Out(flow(ports.sample(capacity))),
                "end": Out(flow(1)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        sizes, sample = self.sizes, self.o.payload
        valid = valid_chain(m, self.i.valid, 1)[-1]
        beat = self.i.payload.shape()(register(m, self.i.payload.as_value(), name="beat"))
        restart = register(m, Mux(self.i.valid, self.i.payload.last, self.stopped), name="restart")

        def last(size: str, advance: Value, *, also: Value | int = 0) -> Value:
            if self._capacity.sizes[Register[size.upper()]] == 1:
                return Const(1)
            return Wheel(sizes[size], name=size).run(m, start=restart | also, step=advance)

        sample_ends = valid & last("sample_bytes", valid)
        pixel_ends = sample_ends & last("channels", sample_ends)
        last_x = last("width", pixel_ends)
        row_ends = pixel_ends & last_x
        last_y = last("height", row_ends)
        # A pool at the edge may be partial.
        closes_x = last_x | last("pool_width", pixel_ends, also=row_ends)
        closes_y = last_y | last("pool_height", row_ends)

        colour = self._capacity.max_channels > 1
        channel = Signal(range(self._capacity.max_channels)) if colour else Cat()
        x = Signal(len(sample.column) - len(channel))
        opens_x, opens_y, full = Signal(), Signal(), Signal()
        with m.If(sample_ends):
            m.d.sync += channel.eq(Mux(pixel_ends, 0, channel + 1))
        with m.If(pixel_ends):
            m.d.sync += [opens_x.eq(closes_x), x.eq(Mux(last_x, 0, x + closes_x))]
        with m.If(row_ends):
            m.d.sync += [opens_y.eq(closes_y), full.eq(full | last_y)]
        with m.If(restart):
            m.d.sync += [channel.eq(0), x.eq(0), opens_x.eq(1), opens_y.eq(1), full.eq(0)]

        value = beat.data
        if self._capacity.max_pixel_bits > 8:
            low = register(m, beat.data, name="low_byte", enable=valid)
            value = Mux(sizes.sample_bytes, Cat(low, beat.data), beat.data)
        at = Cat(channel, x, opens_x & opens_y, closes_x & closes_y)
        whole = row_ends & last_y & ~full & beat.keep
        m.d.sync += [self.o.valid.eq(sample_ends & ~full), self.end.valid.eq(valid & beat.last)]
        m.d.comb += [
            sample.eq(register(m, Cat(value, at), name="sample")),
            self.end.payload.eq(register(m, ~whole, name="malformed")),
        ]
        return m
