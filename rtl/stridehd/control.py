"""The registers of a core with loadable tables."""

from amaranth.hdl import Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.axi_lite import AxiLiteBridge
from hdforge.rtl.common.ports import axi_lite, word_bus
from hdforge.spec.params import index_bits
from hdforge.spec.registers import WORD_BYTES
from hdforge.spec.stridehd_core import KIND_ID, Register, StrideCoreSpec


class Control(wiring.Component):
    """The tables belong to the host while `run` is low, and to the datapath while it is high.

    An access takes longer to arrive than a frame takes from the input to the tables, so one that
    follows the write that stops the core never meets a frame.
    """

    def __init__(self, spec: StrideCoreSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "s_axil": In(axi_lite(spec.address_bits)),
                "tables": Out(word_bus(index_bits(spec.table_words))),
                "run": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, tables = self._spec, self.tables
        m.submodules.bridge = bridge = AxiLiteBridge(spec.address_bits)
        wiring.connect(m, wiring.flipped(self.s_axil), bridge.s_axil)
        bus = bridge.bus
        offset, in_tables = bus.address[:-1], bus.address[-1]

        m.d.comb += [
            tables.write.eq(bus.write),
            tables.address.eq(offset),
            tables.write_data.eq(bus.write_data),
            bus.done.eq(bus.start),
        ]
        m.d.sync += tables.start.eq(0)
        with m.If(in_tables & ~self.run & (offset < spec.table_words)):
            m.d.sync += tables.start.eq(bus.start)
            m.d.comb += [bus.done.eq(tables.done), bus.read_data.eq(tables.read_data)]
        with m.Elif(bus.address == Register.RUN // WORD_BYTES):
            m.d.comb += bus.read_data.eq(self.run)
            with m.If(bus.start & bus.write):
                m.d.sync += self.run.eq(bus.write_data[0])
        with m.Elif(~bus.write & (bus.address == Register.KIND // WORD_BYTES)):
            m.d.comb += bus.read_data.eq(KIND_ID)
        with m.Elif(~bus.write & (bus.address == Register.SHAPE // WORD_BYTES)):
            m.d.comb += bus.read_data.eq(spec.shape_id)
        with m.Else():
            m.d.comb += bus.error.eq(1)
        return m
