"""LOAD and STORE: granules between bus beats and a buffer, one in each cycle."""

from amaranth.hdl import Cat, Module, Mux, Signal, signed
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.fifo import Fifo
from hdforge.rtl.common.pipeline import count_round, delay, register, select, valid_chain
from hdforge.rtl.common.ports import flow, plain_ports
from hdforge.rtl.common.wheel import Wheel
from hdforge.rtl.nnpe.control import INSTRUCTION, buffer_read, buffer_write
from hdforge.rtl.nnpe.data_buffers import DataBuffers
from hdforge.rtl.nnpe.dma import store_beat
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import PLACE_BITS
from hdforge.spec.params import field_bits, index_bits

_QUEUED_BEATS = 16


class Mover(wiring.Component):
    """Walks every granule of every beat; those outside the instruction's `extent` are left alone.

    So a transfer may start and end anywhere in a beat.
    """

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        inputs = {"op": INSTRUCTION, "start": 1, "halt": 1, "stores": 1}
        super().__init__(
            plain_ports(inputs=inputs, outputs={"busy": 1})
            | {
                "loaded": In(stream.Signature(engine.bus_bits)),
                "write": Out(buffer_write(engine)),
                "read": Out(buffer_read(engine)),
                "answer": In(flow(8 * engine.granule)),
                "stored": Out(stream.Signature(store_beat(engine))),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine, op = self._engine, self.op
        slot, index = Signal(field_bits(engine.bus_granules)), Signal(signed(PLACE_BITS + 1))
        queued, beats = Signal(range(_QUEUED_BEATS + 1)), Wheel(op.beats, name="beats")
        step = self.busy & Mux(self.stores, queued != _QUEUED_BEATS, self.loaded.valid)
        beat_ends = slot == engine.bus_granules - 1
        beats.run(m, start=self.start, step=step & beat_ends)
        with m.If(step):
            count_round(m, slot, engine.bus_granules)
            m.d.sync += [index.eq(index + 1), self.busy.eq(~(beat_ends & beats.last))]
        with m.If(self.start | self.halt):
            skipped = op.external[index_bits(engine.granule) : index_bits(engine.bus_bytes)]
            m.d.sync += [
                self.busy.eq(self.start),
                slot.eq(0),
                index.eq(-skipped if len(skipped) else 0),
            ]

        inside = register(m, index.as_unsigned() < op.extent, name="inside")
        place = register(
            m, (Mux(self.stores, op.source, op.target) + index)[:PLACE_BITS], name="place"
        )
        stepped = valid_chain(m, step, 1, name="stepped")[-1]
        granule = register(m, select(self.loaded.payload, slot, 8 * engine.granule), name="granule")
        m.d.comb += [
            self.loaded.ready.eq(self.busy & ~self.stores & beat_ends),
            self.write.valid.eq(stepped & ~self.stores & inside),
            self.write.payload.place.eq(place),
            self.write.payload.buffer.eq(op.target_buffer),
            self.write.payload.bytes.eq(granule),
            self.read.valid.eq(stepped & self.stores),
            self.read.payload.place.eq(place),
            self.read.payload.inside.eq(inside),
        ]

        beat = Signal(store_beat(engine), reset_less=True)
        m.submodules.queue = queue = Fifo(width=beat.shape().size, depth=_QUEUED_BEATS)
        m.d.comb += [self.stored.valid.eq(queue.r_rdy), self.stored.payload.eq(queue.r_data)]
        m.d.comb += queue.r_en.eq(self.stored.ready)
        complete = valid_chain(
            m, step & beat_ends & self.stores, DataBuffers.latency + 2, name="complete"
        )
        m.d.sync += [
            queued.eq(queued + complete[0] - (self.stored.valid & self.stored.ready)),
            beat.last.eq(delay(m, beats.last, DataBuffers.latency + 1, name="last")),
        ]
        used = delay(m, inside, DataBuffers.latency, name="used")
        with m.If(self.answer.valid):
            m.d.sync += beat.data.eq(
                Cat(beat.data[len(self.answer.payload) :], self.answer.payload)
            )
            m.d.sync += beat.used.eq(Cat(beat.used[1:], used))
        m.d.comb += [queue.w_en.eq(complete[-1]), queue.w_data.eq(beat)]
        return m
