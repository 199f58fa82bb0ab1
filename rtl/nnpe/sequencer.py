"""Fetches instructions and runs them one at a time, until END or a fault."""

from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In

from hdforge.rtl.common.pipeline import register
from hdforge.rtl.common.ports import flow, plain_ports
from hdforge.rtl.nnpe.control import INSTRUCTION
from hdforge.rtl.nnpe.dma import REQUEST
from hdforge.spec.nnpe_engine import ADDRESS_BITS, BUFFERS, Engine, Status
from hdforge.spec.nnpe_isa import INSTRUCTION_BYTES, Opcode
from hdforge.spec.nnpe_numbers import WEIGHT_BITS

# Longer than the deepest pipeline, so that nothing of a failed instruction reaches the next run.
_FLUSH_CYCLES = 128


class Sequencer(wiring.Component):
    """Every wait ends when the bus answers, whatever the program says.

    convolves, sweeps, stores, updates  what the instruction is: CONV, CONV or POOL, STORE, CELL
    start_*   one cycle;  halt  stops every block after a fault
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        inputs = {"run": 1, "program": ADDRESS_BITS, "data": ADDRESS_BITS}
        inputs |= dict.fromkeys(
            ("dma_busy", "dma_error", "loading", "working", "swept", "fault"), 1
        )
        flags = ("convolves", "sweeps", "stores", "updates", "fetching", "halt", "finish")
        starts = (f"start_{what}" for what in ("read", "write", "move", "sweep", "cell"))
        outputs = {"op": INSTRUCTION, "counter": ADDRESS_BITS, "outcome": Status, **REQUEST}
        outputs |= dict.fromkeys((*flags, *starts), 1)
        super().__init__(
            plain_ports(inputs=inputs, outputs=outputs) | {"fetched": In(flow(engine.bus_bits))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine, op = self._engine, self.op
        word = Signal(8 * INSTRUCTION_BYTES, reset_less=True)
        with m.If(self.fetching & self.fetched.valid):
            m.d.sync += word.eq(Cat(word[engine.bus_bits :], self.fetched.payload))
        m.d.comb += op.eq(word)
        pulses = [
            self.start_read,
            self.start_write,
            self.start_move,
            self.start_sweep,
            self.start_cell,
        ]
        m.d.sync += [pulse.eq(0) for pulse in pulses]
        legal = register(m, self._legal(), name="legal")
        checks = op.opcode == Opcode.CHECK
        foreign = register(
            m, Mux(checks, op.external != engine.shape_id, self.counter == 0), name="foreign"
        )
        flushed = Signal(range(_FLUSH_CYCLES))

        def stop(outcome: Status) -> None:
            m.d.sync += [self.outcome.eq(outcome), self.halt.eq(1), flushed.eq(0)]
            m.next = "flush"

        with m.FSM():
            with m.State("idle"):
                with m.If(self.run):
                    m.d.sync += self.counter.eq(0)
                    m.next = "fetch"
            with m.State("fetch"):
                m.d.sync += [self.start_read.eq(1), self.fetching.eq(1)]
                m.d.sync += self.address.eq(self.program + self.counter)
                m.d.sync += self.beats.eq(INSTRUCTION_BYTES // engine.bus_bytes - 1)
                m.next = "receive"
            with m.State("receive"):
                with m.If(~self.start_read & ~self.dma_busy):
                    m.d.sync += self.fetching.eq(0)
                    m.next = "dispatch"
                    with m.If(self.dma_error):
                        stop(Status.BUS_ERROR)
                    with m.Else():
                        self._decode(m)
            with m.State("dispatch"):
                with m.If(~legal):
                    stop(Status.ILLEGAL_INSTRUCTION)
                with m.Elif(foreign):
                    stop(Status.WRONG_ENGINE)
                with m.Elif(op.opcode == Opcode.END):
                    m.d.sync += self.outcome.eq(Status.DONE)
                    m.next = "finish"
                with m.Else():
                    moves = (op.opcode == Opcode.LOAD) | self.stores
                    reads = (op.opcode == Opcode.LOAD) | self.sweeps
                    starts = (reads, self.stores, moves, self.sweeps, self.updates)
                    m.d.sync += [
                        pulse.eq(start) for pulse, start in zip(pulses, starts, strict=True)
                    ]
                    m.next = "begin"
            with m.State("begin"):
                m.next = "execute"
            with m.State("execute"):
                # A write cannot be cut short, so its error counts once it is over.
                with m.If(self.dma_error & ~(self.stores & self.dma_busy)):
                    stop(Status.BUS_ERROR)
                with m.Elif(self.fault | (self.sweeps & (self.loading != self.dma_busy))):
                    stop(Status.ILLEGAL_INSTRUCTION)
                with m.Elif(Mux(self.sweeps, self.swept, ~self.working & ~self.dma_busy)):
                    m.d.sync += self.counter.eq(self.counter + INSTRUCTION_BYTES)
                    m.next = "fetch"
            with m.State("flush"):
                with m.If(~flushed.all()):
                    m.d.sync += flushed.eq(flushed + 1)
                with m.Elif(~self.dma_busy):
                    m.d.sync += self.halt.eq(0)
                    m.next = "finish"
            with m.State("finish"):
                m.d.comb += self.finish.eq(1)
                m.next = "idle"
        return m

    def _decode(self, m: Module) -> None:
        op = self.op
        m.d.sync += [
            self.convolves.eq(op.opcode == Opcode.CONV),
            self.sweeps.eq(op.opcode.matches(Opcode.CONV, Opcode.POOL)),
            self.stores.eq(op.opcode == Opcode.STORE),
            self.updates.eq(op.opcode == Opcode.CELL),
            self.address.eq(Mux(op.in_data, self.data, self.program) + op.external),
            self.beats.eq(op.beats),
        ]

    def _legal(self) -> Value:
        op, engine = self.op, self._engine
        buffers = Cat(op[f"{role}_buffer"] < BUFFERS for role in ("source", "target", "residual"))
        one_port = op.add_residual & (op.source_buffer == op.residual_buffer)
        overfull = (op.words >= engine.weight_words) & Cat(op.height, op.width).any()
        bad_conv = (op.opcode == Opcode.CONV) & (overfull | (op.weight_bits < min(WEIGHT_BITS) - 1))
        # A program must not write over itself.
        bad_store = (op.opcode == Opcode.STORE) & ~op.in_data
        return op.opcode.matches(*Opcode) & buffers.all() & ~(one_port | bad_conv | bad_store)
