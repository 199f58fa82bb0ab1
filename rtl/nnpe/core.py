"""The NNPE: runs a program from memory, between a start on AXI4-Lite and an interrupt."""

from typing import Any

from amaranth.hdl import Module, Mux, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.pipeline import delay, valid_chain
from hdforge.rtl.common.ports import axi, axi_lite
from hdforge.rtl.nnpe.addresser import Addresser
from hdforge.rtl.nnpe.cell import Cell
from hdforge.rtl.nnpe.collector import Collector
from hdforge.rtl.nnpe.data_buffers import DataBuffers
from hdforge.rtl.nnpe.dma import Dma
from hdforge.rtl.nnpe.mover import Mover
from hdforge.rtl.nnpe.output_stage import OutputStage
from hdforge.rtl.nnpe.parameter_buffers import TAKE, ParameterBuffers
from hdforge.rtl.nnpe.pool import Pool
from hdforge.rtl.nnpe.registers import Registers
from hdforge.rtl.nnpe.sacc import SaccArrays
from hdforge.rtl.nnpe.sequencer import Sequencer
from hdforge.spec.nnpe_engine import ADDRESS_BITS, REGISTER_ADDRESS_BITS, Engine

# From a step of the addresser to its vector.
_READ_LATENCY = Addresser.latency + DataBuffers.latency


def _drive(m: Module, block: wiring.Component, **inputs: Value) -> None:
    m.d.comb += [getattr(block, name).eq(value) for name, value in inputs.items()]


class NnpeCore(wiring.Component):
    """Only the addresser waits, for weights; all that follows it runs at a fixed latency."""

    def __init__(self, engine: Engine) -> None:
        self._engine = engine
        super().__init__(
            {
                "s_axil": In(axi_lite(REGISTER_ADDRESS_BITS)),
                "m_axi": Out(axi(address_bits=ADDRESS_BITS, data_bits=engine.bus_bits)),
                "irq": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m, engine = Module(), self._engine
        blocks: dict[str, Any] = {
            "registers": Registers(engine),
            "sequencer": Sequencer(engine),
            "dma": Dma(engine),
            "mover": Mover(engine),
            "parameter_buffers": ParameterBuffers(engine, lag=_READ_LATENCY - 2),
            "addresser": Addresser(engine),
            "data_buffers": DataBuffers(engine),
            "sacc": SaccArrays(engine),
            "pool": Pool(engine),
            "collector": Collector(engine),
            "output_stage": OutputStage(engine.granule),
            "lstm_cell": Cell(engine),
        }
        for name, block in blocks.items():
            m.submodules[name] = block
        self._connect_control(m, **blocks)
        self._connect_sweep(m, **blocks)
        self._connect_buffers(m, **blocks)
        return m

    def _connect_control(
        self, m: Module, *, registers: Registers, sequencer: Sequencer, dma: Dma, **other: Any
    ) -> None:
        mover, parameters, cell = other["mover"], other["parameter_buffers"], other["lstm_cell"]
        addresser, op = other["addresser"], sequencer.op
        wiring.connect(m, wiring.flipped(self.s_axil), registers.s_axil)
        wiring.connect(m, dma.m_axi, wiring.flipped(self.m_axi))
        wiring.connect(m, mover.stored, dma.stored)
        for reader in (sequencer.fetched, mover.loaded, parameters.beats):
            m.d.comb += [reader.valid.eq(dma.loaded.valid), reader.payload.eq(dma.loaded.payload)]
        m.d.comb += [
            dma.loaded.ready.eq(sequencer.fetching | mover.loaded.ready | parameters.beats.ready),
            self.irq.eq(registers.irq),
        ]
        _drive(
            m,
            registers,
            finish=sequencer.finish,
            outcome=sequencer.outcome,
            counter=sequencer.counter,
        )
        m.d.sync += registers.stalled.eq(addresser.starved)
        _drive(m, sequencer, run=registers.start, program=registers.program, data=registers.data)
        _drive(m, sequencer, dma_busy=dma.busy, dma_error=dma.error, loading=parameters.loading)
        _drive(m, sequencer, fault=addresser.fault | other["data_buffers"].fault)
        # The last write of a LOAD or CELL, and so any fault, trails its block by a few cycles.
        busy = mover.busy | cell.busy
        trailing = valid_chain(m, busy, 2, name="trailing")
        _drive(m, sequencer, working=trailing[0] | trailing[1] | trailing[2])
        _drive(m, dma, start_read=sequencer.start_read, start_write=sequencer.start_write)
        _drive(m, dma, address=sequencer.address, beats=sequencer.beats, discard=sequencer.halt)
        _drive(
            m,
            mover,
            op=op,
            start=sequencer.start_move,
            halt=sequencer.halt,
            stores=sequencer.stores,
        )
        _drive(m, cell, op=op, start=sequencer.start_cell, halt=sequencer.halt)
        for block in (addresser, parameters, other["collector"]):
            _drive(m, block, op=op, convolves=sequencer.convolves, start=sequencer.start_sweep)
        for block in (addresser, parameters):
            _drive(m, block, halt=sequencer.halt)

    def _connect_sweep(
        self,
        m: Module,
        *,
        sequencer: Sequencer,
        addresser: Addresser,
        sacc: SaccArrays,
        pool: Pool,
        collector: Collector,
        **other: Any,
    ) -> None:
        parameters, buffers, stage = (
            other["parameter_buffers"],
            other["data_buffers"],
            other["output_stage"],
        )
        op, convolves, steps = sequencer.op, sequencer.convolves, addresser.steps
        ending = steps.valid & steps.payload.pixel
        _drive(m, addresser, available=parameters.available)
        _drive(
            m, parameters, weights_take=steps.valid & convolves, weights_wraps=steps.payload.pixel
        )
        _drive(
            m,
            parameters,
            weights_frees=addresser.in_last_pixel,
            tile_done=ending & addresser.in_last_pixel,
        )
        _drive(m, parameters, **{f"settings_{name}": getattr(collector, name) for name in TAKE})

        ended = valid_chain(m, ending, _READ_LATENCY + sacc.latency - 1, name="ended")
        for unit in (sacc, pool):
            _drive(
                m,
                unit,
                start=sequencer.start_sweep,
                valid=buffers.vector.valid,
                last=ended[_READ_LATENCY],
            )
        _drive(m, sacc, activations=buffers.vector.payload, weights=parameters.weights)
        _drive(m, pool, taps=buffers.vector.payload, maximum=op.maximum, shift=op.pool_shift)

        pooled = _READ_LATENCY + pool.latency - 1
        early = delay(m, steps.payload.as_value(), pooled, name="ends")
        late = delay(m, early, sacc.latency - pool.latency, name="late_ends")
        m.d.comb += [
            collector.pixels.valid.eq(Mux(convolves, ended[-1], ended[pooled])),
            collector.pixels.payload.eq(Mux(convolves, late, early)),
            buffers.residual_read.valid.eq(
                collector.o.valid & collector.o.payload.write & op.add_residual
            ),
            buffers.residual_read.payload.eq(collector.o.payload.residual),
        ]
        _drive(m, collector, array_sums=sacc.sums, pool_sums=pool.sums)
        _drive(
            m,
            stage,
            sums=collector.o.payload.sums,
            settings=parameters.settings,
            residual=buffers.residual,
        )
        _drive(m, stage, low=op.low, high=op.high, use_table=op.table)

    def _connect_buffers(
        self,
        m: Module,
        *,
        sequencer: Sequencer,
        data_buffers: DataBuffers,
        mover: Mover,
        lstm_cell: Cell,
        **other: Any,
    ) -> None:
        buffers, op, stage, result = (
            data_buffers,
            sequencer.op,
            other["output_stage"],
            other["collector"].o,
        )
        _drive(
            m,
            buffers,
            source_buffer=op.source_buffer,
            residual_buffer=op.residual_buffer,
            pad=op.pad,
        )
        for block in (mover, lstm_cell):
            m.d.comb += [
                block.answer.valid.eq(buffers.vector.valid),
                block.answer.payload.eq(buffers.vector.payload),
            ]

        read, write = other["addresser"].read, buffers.write
        others = Mux(sequencer.updates, lstm_cell.read.payload, mover.read.payload)
        m.d.comb += [
            buffers.read.valid.eq(read.valid | mover.read.valid | lstm_cell.read.valid),
            buffers.read.payload.eq(Mux(sequencer.sweeps, read.payload, others)),
        ]
        written = valid_chain(
            m, result.valid & result.payload.write, stage.latency, name="written"
        )[-1]
        m.d.sync += [
            write.valid.eq(written | mover.write.valid | lstm_cell.write.valid),
            write.payload.eq(Mux(sequencer.updates, lstm_cell.write.payload, mover.write.payload)),
        ]
        target = delay(m, result.payload.target, stage.latency, name="target")
        with m.If(sequencer.sweeps):
            m.d.sync += [write.payload.bytes.eq(stage.results), write.payload.place.eq(target)]
        # Late enough for a fault in the last write to be seen.
        final = valid_chain(m, result.valid & result.payload.final, stage.latency + 2, name="final")
        _drive(m, sequencer, swept=final[-1])
