"""Takes turns between frames and the host, and carries out the learning commands."""

from itertools import pairwise

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.axi_lite import AxiLiteBridge
from hdforge.rtl.common.ports import axi_lite, plain_ports
from hdforge.rtl.hd.double_buffer import MARKS
from hdforge.rtl.hd.learner import Change, counters_port, pass_port
from hdforge.rtl.hd.registers import STATUS, TAG_WORD, Registers
from hdforge.rtl.hd.search import exemplar_port
from hdforge.rtl.hd.tags import Tags
from hdforge.spec.hd_core import Fault, Flag, HdCoreSpec, Mode

FLAGS = data.StructLayout({str(flag.name).lower(): 1 for flag in Flag})


class Sequencer(wiring.Component):
    """One thing happens at a time, so every access falls between two frames.

    A frame starts only once the result before it has been taken. It then ends without outside
    help, unless it waits for counters, and meanwhile the host is served: the bus never hangs.
    """

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        frames = range(spec.shape.window + 1)
        inputs = {"frame_waiting": 1, "marks": MARKS, "searched": 1, "winner": spec.label_bits}
        inputs |= {"window_frames": frames, "result_ready": 1, "frame_accepted": 1}
        pulses = ("frame_begins", "start_search", "advance_window", "clear_window", "release_frame")
        outputs = {"last_label": spec.label_bits, "result_valid": 1, "frames": frames}
        outputs |= {"flags": FLAGS, "irq": 1} | dict.fromkeys(pulses, 1)
        super().__init__(
            {
                "s_axil": In(axi_lite(spec.address_bits)),
                "exemplars": Out(exemplar_port(spec)),
                "counters": Out(counters_port(spec)),
                "passes": Out(pass_port(spec)),
                **plain_ports(inputs=inputs, outputs=outputs),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.submodules.bridge = bridge = AxiLiteBridge(self._spec.address_bits)
        m.submodules.registers = self._registers = registers = Registers(self._spec)
        m.submodules.tags = self._tags = tags = Tags(self._spec)
        wiring.connect(m, wiring.flipped(self.s_axil), bridge.s_axil)
        wiring.connect(m, bridge.bus, registers.bus)
        wiring.connect(m, registers.exemplars, wiring.flipped(self.exemplars))
        wiring.connect(m, registers.counters, wiring.flipped(self.counters))

        self._status = status = Signal(STATUS)
        self._bank, self._bundled = Signal(self._spec.bank_bits), Signal()
        self._access_pending = Signal()
        written = TAG_WORD(registers.bus.write_data[: TAG_WORD.size])
        m.d.comb += [
            registers.status.eq(status),
            registers.frame_accepted.eq(self.frame_accepted),
            registers.frame_finished.eq(self.release_frame),
            registers.learning_bank.eq(self._bank),
            registers.bank_tag.label.eq(tags.tag.label),
            registers.bank_tag.in_use.eq(tags.tag.in_use),
            registers.named_found.eq(tags.found),
            tags.bank.eq(registers.bank),
            tags.write.eq(registers.tag_written),
            tags.new_tag.label.eq(written.label),
            tags.new_tag.in_use.eq(written.in_use),
            tags.release_all.eq(registers.classes_written),
            self.clear_window.eq(registers.classes_written),
            self.irq.eq(status.waiting),
        ]
        m.d.sync += [self.last_label.eq(registers.classes - 1), self.passes.start.eq(0)]
        with m.If(registers.bus.start):
            m.d.sync += self._access_pending.eq(1)
        with m.If(self.result_ready):
            m.d.sync += self.result_valid.eq(0)

        with m.FSM():
            self._frame_states(m)
            self._correction_states(m)
            self._host_states(m)
        return m

    def _look_up(self, m: Module, state: str, label: Value, *, then: str) -> None:
        """States that give the tags time to answer."""
        names = [state, *(f"{state} {cycle}" for cycle in range(Tags.latency)), then]
        for name, following in pairwise(names):
            with m.State(name):
                m.d.sync += self._tags.wanted.eq(label)
                m.next = following

    def _start_pass(self, m: Module, change: Change, bank: Value, commit_to: Value | None) -> None:
        order = self.passes.order
        m.d.sync += [self.passes.start.eq(1), order.change.eq(change), order.bank.eq(bank)]
        m.d.sync += order.commit.eq(commit_to is not None)
        if commit_to is not None:
            m.d.sync += order.label.eq(commit_to)

    def _frame_states(self, m: Module) -> None:
        status, flags = self._status, self.flags
        with m.State("idle"):
            with m.If(self._access_pending):
                m.next = "decode"
            with m.Elif(self.frame_waiting & ~self._registers.paused & ~self.result_valid):
                m.next = "begin"
        with m.State("begin"):
            m.d.comb += [self.frame_begins.eq(1), self.clear_window.eq(self.marks.clip_start)]
            m.d.sync += [flags.eq(0), self.frames.eq(0)]
            with m.If(self.marks.malformed):
                m.d.sync += [flags.malformed.eq(1), self.result_valid.eq(1)]
                m.next = "release"
            with m.Elif(self._registers.classes == 0):
                m.next = "advance"
            with m.Else():
                m.d.comb += self.start_search.eq(1)
                m.next = "search"
        with m.State("search"):
            with m.If(self.searched):
                m.next = "advance"
        with m.State("advance"):
            m.d.comb += self.advance_window.eq(1)
            m.next = "find winner"
        self._look_up(m, "find winner", self.winner, then="report")
        with m.State("report"):
            m.d.sync += [self.result_valid.eq(1), self.frames.eq(self.window_frames)]
            m.d.sync += flags.full.eq(self.window_frames == self._spec.shape.window)
            m.next = "release"
            with m.If((status.mode == Mode.NEW) | (status.mode == Mode.EXTEND)):
                m.d.sync += [flags.learned.eq(1), self._bundled.eq(1)]
                self._start_pass(m, Change.ADD, self._bank, None)
                m.next = "add"
            with m.Elif((status.mode == Mode.CORRECT) & (self.winner != status.label)):
                m.d.sync += [flags.learned.eq(1), flags.needs_counters.eq(~self._tags.found)]
                m.next = "correct"
        with m.State("add"):
            with m.If(self.passes.done):
                m.next = "release"
        with m.State("release"):
            m.d.comb += self.release_frame.eq(1)
            m.next = "idle"

    def _correction_states(self, m: Module) -> None:
        status, tags = self._status, self._tags
        self._look_up(m, "find again", self.winner, then="correct")
        with m.State("correct"):
            m.d.sync += [status.waiting.eq(~tags.found), status.needed.eq(self.winner)]
            with m.If(tags.found):
                self._start_pass(m, Change.SUBTRACT, tags.found_bank, self.winner)
                m.next = "subtract"
            with m.Elif(self._access_pending):
                m.next = "decode"
        with m.State("subtract"):
            with m.If(self.passes.done):
                self._start_pass(m, Change.ADD, self._bank, status.label)
                m.next = "add"

    def _host_states(self, m: Module) -> None:
        registers, status = self._registers, self._status
        self._look_up(m, "decode", registers.named, then="serve")
        with m.State("serve"):
            m.d.comb += registers.serve.eq(1)
            m.d.sync += self._access_pending.eq(0)
            with m.If(registers.commanded):
                m.next = "command"
            with m.Elif(registers.bus.done):
                m.next = "resume"
            with m.Else():
                m.next = "access"
        with m.State("access"):
            with m.If(registers.bus.done):
                m.next = "resume"
        with m.State("command"):
            m.next = "acknowledge"
            m.d.sync += status.fault.eq(Fault.NONE)
            mode = registers.bus.write_data[:2]
            with m.If(mode == Mode.STOPPED):
                self._stop(m)
            with m.Else():
                self._start(m, mode)
        with m.State("finish pass"):
            with m.If(self.passes.done):
                m.next = "acknowledge"
        with m.State("acknowledge"):
            m.d.comb += registers.acknowledge.eq(1)
            m.next = "resume"
        with m.State("resume"):
            with m.If(status.waiting):
                m.next = "find again"
            with m.Else():
                m.next = "idle"

    def _start(self, m: Module, mode: Value) -> None:
        registers, status, tags = self._registers, self._status, self._tags
        new, named = mode == Mode.NEW, registers.bus.write_data[8:16]
        faults = {
            Fault.ALREADY_LEARNING: status.mode != Mode.STOPPED,
            Fault.TABLE_FULL: new & (registers.classes == self._spec.class_slots),
            Fault.NO_FREE_BANK: new & ~tags.has_free,
            Fault.NO_SUCH_CLASS: ~new & (named >= registers.classes),
            Fault.COUNTERS_ABSENT: ~new & ~tags.found,
        }
        for index, (fault, happens) in enumerate(faults.items()):
            with (m.Elif if index else m.If)(happens):
                m.d.sync += status.fault.eq(fault)
        with m.Else():
            m.d.sync += [
                status.mode.eq(mode),
                status.label.eq(Mux(new, registers.classes, named)),
                self._bank.eq(Mux(new, tags.free_bank, tags.found_bank)),
                self._bundled.eq(0),
            ]
            with m.If(new):
                self._start_pass(m, Change.CLEAR, tags.free_bank, None)
                m.next = "finish pass"

    def _stop(self, m: Module) -> None:
        status, tags = self._status, self._tags
        m.d.sync += [status.mode.eq(Mode.STOPPED), status.waiting.eq(0), self._bundled.eq(0)]
        # A correction that still waits for counters is dropped.
        m.d.comb += self.release_frame.eq(status.waiting)
        with m.If(self._bundled):
            m.d.comb += self.clear_window.eq(1)
            self._start_pass(m, Change.NONE, self._bank, status.label)
            m.next = "finish pass"
            with m.If(status.mode == Mode.NEW):
                m.d.comb += [self._registers.add_class.eq(1), tags.write.eq(1)]
                m.d.comb += [tags.bank.eq(self._bank), tags.new_tag.label.eq(status.label)]
                m.d.comb += tags.new_tag.in_use.eq(1)
