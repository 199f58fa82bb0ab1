"""Takes each pixel's sums to the output stage, a granule in each cycle, and says where they go."""

from amaranth.hdl import Module, Mux, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.pipeline import delay, register, select, valid_chain
from hdforge.rtl.common.ports import flow, plain_ports
from hdforge.rtl.nnpe.control import ENDS, INSTRUCTION, offset
from hdforge.rtl.nnpe.parameter_buffers import TAKE
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.nnpe_isa import PLACE_BITS
from hdforge.spec.nnpe_numbers import ACCUMULATOR_BITS
from hdforge.spec.params import field_bits


class Collector(wiring.Component):
    """`pixels` comes a cycle before a pixel's sums. `o` follows `take` by 2 cycles.

    o  `write` is low for the granules that the last tile does not use; `final` ends the instruction
    """

    def __init__(self, engine: Engine) -> None:
        self._engine, width = engine, ACCUMULATOR_BITS * engine.granule
        inputs = {"op": INSTRUCTION, "convolves": 1, "start": 1, "pool_sums": width}
        inputs["array_sums"] = ACCUMULATOR_BITS * engine.rows
        result = {
            "sums": width,
            "target": PLACE_BITS,
            "residual": PLACE_BITS,
            "write": 1,
            "final": 1,
        }
        super().__init__(
            plain_ports(inputs=inputs, outputs=TAKE)
            | {"pixels": In(flow(ENDS)), "o": Out(flow(data.StructLayout(result)))}
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        op, granules, result = self.op, self._engine.tile_granules, self.o.payload
        index, ends = Signal(field_bits(granules)), Signal(ENDS)
        m.d.comb += [
            self.wraps.eq(~self.convolves | (index == granules - 1)),
            self.frees.eq(ends.row & ends.tile),
        ]
        with m.If(self.pixels.valid):
            m.d.sync += [self.take.eq(1), index.eq(0), ends.eq(self.pixels.payload)]
        with m.Elif(self.wraps):
            m.d.sync += self.take.eq(0)
        with m.Else():
            m.d.sync += index.eq(index + 1)

        pixel_done = self.take & self.wraps
        row_done, tile_done = pixel_done & ends.row, pixel_done & self.frees
        tile = offset(
            m, name="tile", clear=self.start, step=tile_done, by=Mux(self.convolves, granules, 1)
        )
        channel = register(m, (tile + index)[:PLACE_BITS], name="channel")

        def place(role: str) -> Value:
            row = Signal(PLACE_BITS, name=f"{role}_row", reset_less=True)
            with m.If(self.start | tile_done):
                m.d.sync += row.eq(op[role])
            with m.Elif(row_done):
                m.d.sync += row.eq(row + op[f"{role}_y_step"])
            x = offset(
                m,
                name=f"{role}_x",
                clear=self.start | row_done,
                step=pixel_done,
                by=op[f"{role}_x_step"],
            )
            pixel = register(m, (row + x)[:PLACE_BITS], name=f"{role}_pixel")
            return register(m, (pixel + channel)[:PLACE_BITS], name=f"{role}_place")

        drained = register(m, select(self.array_sums, index, len(result.sums)), name="drained")
        pooled = register(m, self.pool_sums, name="pooled")
        used = ~ends.in_last_tile | (index <= op.last_tile_granules)
        m.d.comb += [
            self.o.valid.eq(valid_chain(m, self.take, 2)[-1]),
            result.sums.eq(register(m, Mux(self.convolves, drained, pooled), name="sums")),
            result.target.eq(place("target")),
            result.residual.eq(place("residual")),
            result.write.eq(delay(m, used, 2, name="used")),
            result.final.eq(delay(m, tile_done & ends.in_last_tile, 2, name="final")),
        ]
        return m
