"""AXI4 bursts: beats from memory as a stream, and beats to memory from one."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import data, stream, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.ports import axi, plain_ports
from hdforge.rtl.nnpe.control import INSTRUCTION
from hdforge.spec.nnpe_engine import ADDRESS_BITS, BURST_BEATS, Engine
from hdforge.spec.params import index_bits

_INCREMENTING, _NORMAL_BUFFERABLE = 0b01, 0b0011
# Enough to cover a slow memory's latency, and few enough not to crowd out other masters.
OUTSTANDING = 4
_BURST_BITS = index_bits(BURST_BEATS)

# `beats` is one less than their number, as in an instruction.
REQUEST = {"address": ADDRESS_BITS, "beats": INSTRUCTION["beats"].shape}


def store_beat(engine: Engine) -> data.StructLayout:
    """`used` has a bit for each granule."""
    return data.StructLayout({"data": engine.bus_bits, "used": engine.bus_granules, "last": 1})


class Bursts(wiring.Component):
    """Cuts a request at multiples of BURST_BEATS. `busy` until every burst is `answered`.

    With `cancel`, no further burst is asked for.
    """

    def __init__(self, engine: Engine) -> None:
        self._low = index_bits(engine.bus_bytes)
        inputs = REQUEST | {"start": 1, "cancel": 1, "ready": 1, "answered": 1}
        outputs = {"valid": 1, "addr": ADDRESS_BITS, "len": _BURST_BITS, "busy": 1}
        super().__init__(plain_ports(inputs=inputs, outputs=outputs))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        beat, left = Signal(ADDRESS_BITS - self._low), Signal.like(self.beats)
        outstanding, final = Signal(range(OUTSTANDING + 1)), Signal()
        m.d.sync += outstanding.eq(outstanding + (self.valid & self.ready) - self.answered)
        m.d.comb += [self.addr.eq(Cat(Const(0, self._low), beat)), self.busy.eq(1)]
        with m.FSM():
            with m.State("idle"):
                m.d.comb += self.busy.eq(outstanding.any())
                with m.If(self.start):
                    m.d.sync += [beat.eq(self.address[self._low :]), left.eq(self.beats)]
                    m.next = "measure"
            with m.State("measure"):
                to_boundary = ~beat[:_BURST_BITS]
                fits = ~left[_BURST_BITS:].any() & (left[:_BURST_BITS] <= to_boundary)
                m.d.sync += [final.eq(fits), self.len.eq(Mux(fits, left, to_boundary))]
                with m.If(self.cancel):
                    m.next = "idle"
                with m.Elif(outstanding != OUTSTANDING):
                    m.next = "ask"
            with m.State("ask"):
                m.d.comb += self.valid.eq(1)
                with m.If(self.ready):
                    m.d.sync += left.eq(left + ~Cat(self.len, Const(0, len(left) - _BURST_BITS)))
                    m.d.sync += beat.eq(Cat(Const(0, _BURST_BITS), beat[_BURST_BITS:] + 1))
                    m.next = "measure"
                    with m.If(final):
                        m.next = "idle"
        return m


class Dma(wiring.Component):
    """One read and one write, started in different cycles. `busy` starts a cycle after either.

    discard  ends a read early: the bursts already asked for are taken and dropped
    error    a response was not OKAY; it lasts until the next request
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        inputs = REQUEST | {"start_read": 1, "start_write": 1, "discard": 1}
        super().__init__(
            plain_ports(inputs=inputs, outputs={"busy": 1, "error": 1})
            | {
                "m_axi": Out(axi(address_bits=ADDRESS_BITS, data_bits=engine.bus_bits)),
                "loaded": Out(stream.Signature(engine.bus_bits)),
                "stored": In(stream.Signature(store_beat(engine))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine, bus = self._engine, self.m_axi
        m.submodules.reads = reads = Bursts(engine)
        m.submodules.writes = writes = Bursts(engine)
        for channel, bursts, start in (
            ("ar", reads, self.start_read),
            ("aw", writes, self.start_write),
        ):
            fields = {"valid": bursts.valid, "addr": bursts.addr, "len": bursts.len}
            fields |= {
                "size": index_bits(engine.bus_bytes),
                "burst": _INCREMENTING,
                "cache": _NORMAL_BUFFERABLE,
            }
            m.d.comb += [getattr(bus, channel + name).eq(value) for name, value in fields.items()]
            m.d.comb += [
                bursts.ready.eq(getattr(bus, f"{channel}ready")),
                bursts.start.eq(start),
                bursts.address.eq(self.address),
                bursts.beats.eq(self.beats),
            ]

        beat, in_burst = self.stored.payload, Signal(_BURST_BITS)
        arrives = bus.rvalid & bus.rready
        m.d.comb += [
            reads.cancel.eq(self.discard),
            reads.answered.eq(arrives & bus.rlast),
            bus.rready.eq(self.loaded.ready | self.discard),
            self.loaded.valid.eq(bus.rvalid),
            self.loaded.payload.eq(bus.rdata),
            bus.wvalid.eq(self.stored.valid),
            bus.wdata.eq(beat.data),
            bus.wstrb.eq(Cat(used.replicate(engine.granule) for used in beat.used)),
            bus.wlast.eq(beat.last | in_burst.all()),
            self.stored.ready.eq(bus.wready),
            bus.bready.eq(1),
            writes.answered.eq(bus.bvalid),
            self.busy.eq(reads.busy | writes.busy),
        ]
        with m.If(self.start_write):
            m.d.sync += in_burst.eq(self.address[index_bits(engine.bus_bytes) :])
        with m.Elif(bus.wvalid & bus.wready):
            m.d.sync += in_burst.eq(in_burst + 1)
        with m.If(self.start_read | self.start_write):
            m.d.sync += self.error.eq(0)
        with m.Elif((arrives & bus.rresp.any()) | (bus.bvalid & bus.bresp.any())):
            m.d.sync += self.error.eq(1)
        return m
