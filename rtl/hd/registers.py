"""The host's accesses: registers, exemplars and counters."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.ports import plain_ports, word_bus
from hdforge.rtl.hd.learner import counters_port
from hdforge.rtl.hd.search import exemplar_port
from hdforge.spec.hd_core import (
    FRAME_COUNT_BITS,
    KIND_ID,
    STATUS_FIELDS,
    TAG_IN_USE,
    HdCoreSpec,
    Mode,
    Region,
    Register,
)
from hdforge.spec.params import field_bits, index_bits
from hdforge.spec.registers import WORD_BYTES

STATUS = data.StructLayout(STATUS_FIELDS)
TAG_WORD = data.StructLayout({"label": index_bits(TAG_IN_USE), "in_use": 1})


class Registers(wiring.Component):
    """Decodes the access on `bus` and carries it out, in the cycle of `serve` or soon after.

    The access must have been on the bus for three cycles, so that the tags have answered.

    bank, named  the bank and the class that the access names
    bank_tag     that bank's tag;  named_found  whether that class is in a bank
    commanded    the access is a command; it ends when the sequencer gives `acknowledge`
    """

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        inputs = {"serve": 1, "status": STATUS, "learning_bank": spec.bank_bits, "add_class": 1}
        inputs |= {"bank_tag": TAG_WORD, "named_found": 1, "acknowledge": 1}
        inputs |= {"frame_accepted": 1, "frame_finished": 1}
        outputs = {"bank": spec.bank_bits, "named": TAG_WORD["label"].shape, "paused": 1}
        outputs |= {"classes": range(spec.class_slots + 1), "commanded": 1}
        outputs |= {"tag_written": 1, "classes_written": 1}
        super().__init__(
            {
                "bus": In(word_bus(spec.region_bits + 2)),
                "exemplars": Out(exemplar_port(spec)),
                "counters": Out(counters_port(spec)),
                **plain_ports(inputs=inputs, outputs=outputs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, bus = self._spec, self.bus
        offset, region = bus.address[: spec.region_bits], bus.address[spec.region_bits :]
        with m.If(self.add_class):
            m.d.sync += self.classes.eq(self.classes + 1)
        accepted, finished = Signal(FRAME_COUNT_BITS), Signal(FRAME_COUNT_BITS)
        m.d.sync += [
            accepted.eq(accepted + self.frame_accepted),
            finished.eq(finished + self.frame_finished),
        ]
        m.d.comb += bus.done.eq(self.serve)
        m.d.sync += [self.exemplars.start.eq(0), self.counters.start.eq(0)]

        # What was never written cannot be read, so power-up contents never reach the bus.
        word, label = _split(offset, spec.words)
        readable = label < self.classes
        in_exemplars = (word < spec.words) & (label < spec.class_slots) & (bus.write | readable)
        word, bank = _split(offset, spec.counter_words)
        in_counters = (word < spec.counter_words) & (bank < spec.hardware.counter_banks)
        in_counters &= Mux(
            bus.write, ~self.bank_tag.in_use & ~self._taken(bank), self.bank_tag.in_use
        )
        m.d.comb += [self.bank.eq(bank), self.named.eq(bus.write_data[8:])]

        with m.If((region == Region.EXEMPLARS) & in_exemplars):
            self._forward(m, self.exemplars)
        with m.Elif((region == Region.COUNTERS) & in_counters):
            self._forward(m, self.counters)
        with m.Elif(region == Region.REGISTERS):
            self._registers(m, offset, frames=Cat(accepted, finished))
        with m.Else():
            m.d.comb += bus.error.eq(1)
        for port in (self.exemplars, self.counters):
            m.d.comb += [
                port.write.eq(bus.write),
                port.address.eq(offset),
                port.write_data.eq(bus.write_data),
            ]
        return m

    def _taken(self, bank: Value) -> Value:
        return (self.status.mode != Mode.STOPPED) & (bank == self.learning_bank)

    def _forward(self, m: Module, port: wiring.PureInterface) -> None:
        bus = self.bus
        m.d.sync += port.start.eq(self.serve)
        m.d.comb += [
            bus.done.eq(port.done),
            bus.read_data.eq(port.read_data),
            bus.error.eq(port.error),
        ]

    def _registers(self, m: Module, offset: Value, *, frames: Value) -> None:
        spec, bus = self._spec, self.bus
        writing, learning = self.serve & bus.write, self.status.mode != Mode.STOPPED
        read_only = {
            Register.FRAMES: frames,
            Register.KIND: KIND_ID,
            Register.SHAPE: spec.shape_id,
            Register.CLASS_SLOTS: spec.class_slots,
            Register.COUNTER_BANKS: spec.hardware.counter_banks,
            Register.STATUS: self.status,
        }
        bank, page = _split(offset, Register.TAGS // WORD_BYTES)
        with m.Switch(offset):
            for register, value in read_only.items():
                with m.Case(register // WORD_BYTES):
                    m.d.comb += [bus.read_data.eq(value), bus.error.eq(bus.write)]
            with m.Case(Register.CLASSES // WORD_BYTES):
                m.d.comb += bus.read_data.eq(self.classes)
                with m.If(learning | (bus.write_data > spec.class_slots)):
                    m.d.comb += bus.error.eq(bus.write)
                with m.Elif(writing):
                    m.d.sync += self.classes.eq(bus.write_data)
                    m.d.comb += self.classes_written.eq(1)
            with m.Case(Register.PAUSE // WORD_BYTES):
                m.d.comb += bus.read_data.eq(self.paused)
                with m.If(writing):
                    m.d.sync += self.paused.eq(bus.write_data[0])
            with m.Case(Register.COMMAND // WORD_BYTES):
                with m.If(bus.write & (bus.write_data[:8] <= max(Mode))):
                    m.d.comb += [self.commanded.eq(self.serve), bus.done.eq(self.acknowledge)]
                with m.Else():
                    m.d.comb += bus.error.eq(1)
            with m.Default():
                new = TAG_WORD(bus.write_data[: TAG_WORD.size])
                m.d.comb += [self.bank.eq(bank), self.named.eq(new.label)]
                m.d.comb += bus.read_data.eq(Cat(self.bank_tag))
                unusable = new.in_use & (self.named_found | (new.label >= self.classes))
                is_tag = (page == 1) & (bank < spec.hardware.counter_banks)
                with m.If(~is_tag | (bus.write & (self._taken(bank) | unusable))):
                    m.d.comb += bus.error.eq(1)
                with m.Else():
                    m.d.comb += self.tag_written.eq(writing)


def _split(offset: Signal, count: int) -> tuple[Value, Value]:
    """The index among `count` things, and the address bits above it."""
    return offset[: field_bits(count)], offset[field_bits(count) :]
