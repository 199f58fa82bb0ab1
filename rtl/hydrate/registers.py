"""The system's own registers: the interrupt, the streamer's commands and the last result."""

from amaranth.hdl import Cat, Const, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.axi_lite import AxiLiteBridge
from hdforge.rtl.common.ports import axi_lite, axi_stream, plain_ports
from hdforge.rtl.hydrate.preprocessor import TABLE_WRITE
from hdforge.spec.hd_core import RESULT, Flag
from hdforge.spec.nnpe_engine import ADDRESS_BITS, BASE_ALIGNMENT
from hdforge.spec.params import index_bits
from hdforge.spec.registers import WORD_BITS, WORD_BYTES
from hdforge.spec.system import KIND_ID, WINDOW_BITS, Command, Register, Source, SystemSpec


class Registers(wiring.Component):
    """While the streamer is busy, only ENABLE can be written.

    irqs  of the backbone, the head and the classifier
    """

    def __init__(self, spec: SystemSpec) -> None:
        self._spec = spec
        outputs = {"start": 1, "command": Command, "source": ADDRESS_BITS, "target": ADDRESS_BITS}
        super().__init__(
            plain_ports(
                inputs={"busy": 1, "error": 1, "irqs": 3}, outputs=outputs | {"pad": 8, "irq": 1}
            )
            | {
                "s_axil": In(axi_lite(WINDOW_BITS)),
                "table": Out(TABLE_WRITE),
                "results": In(axi_stream(RESULT.itemsize, user_bits=len(Flag))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bridge = bridge = AxiLiteBridge(WINDOW_BITS)
        wiring.connect(m, wiring.flipped(self.s_axil), bridge.s_axil)
        bus, result, flags = (
            bridge.bus,
            Signal.like(self.results.tdata),
            Signal.like(self.results.tuser),
        )
        running, done, failed = Signal(), Signal(), Signal()
        enable = Signal(Source.CLASSIFIER.bit_length())
        pending = Cat(done, self.irqs, failed)
        m.d.comb += [self.results.tready.eq(1), bus.done.eq(bus.start), bus.error.eq(bus.write)]
        m.d.sync += [
            self.start.eq(0),
            self.table.valid.eq(0),
            self.irq.eq((pending & enable).any()),
        ]
        with m.If(self.results.tvalid):
            m.d.sync += [result.eq(self.results.tdata), flags.eq(self.results.tuser)]
        with m.If(running & ~self.start & ~self.busy):
            m.d.sync += [running.eq(0), done.eq(1), failed.eq(self.error)]

        values = {
            Register.KIND: KIND_ID,
            Register.SHAPE: self._spec.shape_id,
            Register.PENDING: pending,
        }
        values |= {
            Register.ENABLE: enable,
            Register.SOURCE: self.source,
            Register.TARGET: self.target,
        }
        values |= {Register.PAD: self.pad, Register.FLAGS: flags}
        words = {
            Register.RESULT + at: result[8 * at :][:WORD_BITS]
            for at in range(0, RESULT.itemsize, WORD_BYTES)
        }
        with m.Switch(bus.address):
            for address, value in (values | words).items():
                with m.Case(address // WORD_BYTES):
                    m.d.comb += bus.read_data.eq(value)
            with m.Default():
                m.d.comb += bus.error.eq(1)

        def writing(register: Register) -> Signal:
            return bus.start & bus.write & (bus.address == register // WORD_BYTES)

        def accept(*changes: object) -> None:
            m.d.comb += bus.error.eq(0)
            m.d.sync += changes

        word, low, entry_bits = (
            bus.write_data,
            index_bits(BASE_ALIGNMENT),
            index_bits(Register.TABLE // WORD_BYTES),
        )
        with m.If(writing(Register.ENABLE)):
            accept(enable.eq(word))
        with m.If(~running):
            for register, base in ((Register.SOURCE, self.source), (Register.TARGET, self.target)):
                with m.If(writing(register) & (word[:low] == 0)):
                    accept(base.eq(Cat(Const(0, low), word[low:])))
            with m.If(writing(Register.PAD)):
                accept(self.pad.eq(word))
            with m.If(writing(Register.COMMAND) & (word <= max(Command))):
                starts = word[:2].any()
                accept(
                    self.command.eq(word),
                    self.start.eq(starts),
                    running.eq(starts),
                    done.eq(0),
                    failed.eq(0),
                )
            with m.If(bus.start & bus.write & (bus.address[entry_bits:] == 1)):
                accept(
                    self.table.valid.eq(1),
                    self.table.payload.eq(Cat(word[:8], bus.address[:entry_bits])),
                )
        return m
