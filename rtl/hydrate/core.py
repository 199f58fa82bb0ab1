"""The whole system: one register port, one memory port, one interrupt."""

from amaranth.hdl import Cat, Module
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.ports import axi, axi_lite
from hdforge.rtl.hd.core import HdCore
from hdforge.rtl.hydrate.interconnect import MemoryArbiter, RegisterSplitter
from hdforge.rtl.hydrate.registers import Registers
from hdforge.rtl.hydrate.streamer import Streamer
from hdforge.rtl.nnpe.core import NnpeCore
from hdforge.spec.nnpe_engine import ADDRESS_BITS
from hdforge.spec.system import REGISTER_BITS, WINDOW_BITS, SystemSpec, Window


class HydrateCore(wiring.Component):
    """The engines run side by side; the host starts each, as the paper's processor does."""

    def __init__(self, spec: SystemSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "s_axil": In(axi_lite(REGISTER_BITS)),
                "m_axi": Out(axi(address_bits=ADDRESS_BITS, data_bits=spec.engine.bus_bits)),
                "irq": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, spec = Module(), self._spec
        m.submodules.splitter = splitter = RegisterSplitter(
            window_bits=WINDOW_BITS, ports=len(Window)
        )
        m.submodules.registers = registers = Registers(spec)
        m.submodules.streamer = streamer = Streamer(spec)
        m.submodules.backbone = backbone = NnpeCore(spec.engine)
        m.submodules.head = head = NnpeCore(spec.head_engine)
        m.submodules.classifier = classifier = HdCore(spec.classifier)
        m.submodules.arbiter = arbiter = MemoryArbiter(bus_bits=spec.engine.bus_bits, masters=3)

        wiring.connect(m, wiring.flipped(self.s_axil), splitter.s_axil)
        cores: list[wiring.Component] = [registers, backbone, head, classifier]
        for port, core in zip(splitter.ports, cores, strict=True):
            # A core takes only the address bits that it has, so its map repeats within its window.
            for name, member in port.signature.members.items():
                outer, inner = getattr(port, name), getattr(core.s_axil, name)
                m.d.comb += inner.eq(outer) if member.flow == Out else outer.eq(inner)
        masters = (backbone.m_axi, head.m_axi, streamer.m_axi)
        for master, port in zip(masters, arbiter.masters, strict=True):
            wiring.connect(m, master, port)
        wiring.connect(m, arbiter.m_axi, wiring.flipped(self.m_axi))
        wiring.connect(m, registers.table, streamer.table)
        wiring.connect(m, streamer.features, classifier.s_axis)
        wiring.connect(m, classifier.m_axis, registers.results)
        m.d.comb += [
            getattr(streamer, n).eq(getattr(registers, n))
            for n in ("start", "command", "source", "target", "pad")
        ]
        m.d.comb += [
            streamer.answered.eq(classifier.m_axis.tvalid),
            registers.busy.eq(streamer.busy),
            registers.error.eq(streamer.error),
            registers.irqs.eq(Cat(backbone.irq, head.irq, classifier.irq)),
            self.irq.eq(registers.irq),
        ]
        return m
