"""AXI4-Lite to the word bus that the cores decode."""

from amaranth.hdl import Module, Mux, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.ports import axi_lite, word_bus
from hdforge.spec.params import index_bits
from hdforge.spec.registers import WORD_BYTES

_OKAY, _SLVERR = 0b00, 0b10
_BYTE_BITS = index_bits(WORD_BYTES)


class AxiLiteBridge(wiring.Component):
    """One access at a time; when both wait, reads and writes take turns.

    A write of less than a whole word is answered with SLVERR and changes nothing. No output
    depends on an input in the same cycle. An access takes 4 cycles plus the bus's own.
    """

    def __init__(self, address_bits: int) -> None:
        super().__init__(
            {"s_axil": In(axi_lite(address_bits)), "bus": Out(word_bus(address_bits - _BYTE_BITS))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        axi, bus = self.s_axil, self.bus
        failed = Signal()
        response = Mux(failed, _SLVERR, _OKAY)
        m.d.comb += [axi.bresp.eq(response), axi.rresp.eq(response)]
        m.d.sync += bus.start.eq(0)

        with m.FSM():
            with m.State("idle"):
                wants_write = axi.awvalid & axi.wvalid
                with m.If(wants_write | axi.arvalid):
                    m.d.sync += bus.write.eq(wants_write & ~(axi.arvalid & bus.write))
                    m.next = "accept"
            with m.State("accept"):
                m.d.comb += [
                    axi.awready.eq(bus.write),
                    axi.wready.eq(bus.write),
                    axi.arready.eq(~bus.write),
                ]
                m.d.sync += bus.address.eq(Mux(bus.write, axi.awaddr, axi.araddr)[_BYTE_BITS:])
                with m.If(bus.write):
                    m.d.sync += bus.write_data.eq(axi.wdata)
                with m.If(bus.write & ~axi.wstrb.all()):
                    m.d.sync += failed.eq(1)
                    m.next = "respond"
                with m.Else():
                    m.d.sync += bus.start.eq(1)
                    m.next = "access"
            with m.State("access"):
                with m.If(bus.done):
                    m.d.sync += [failed.eq(bus.error), axi.rdata.eq(bus.read_data)]
                    with m.If(bus.error | bus.write):
                        m.d.sync += axi.rdata.eq(0)
                    m.next = "respond"
            with m.State("respond"):
                m.d.comb += [axi.bvalid.eq(bus.write), axi.rvalid.eq(~bus.write)]
                with m.If(Mux(bus.write, axi.bready, axi.rready)):
                    m.next = "idle"
        return m
