"""Position XOR level, for one group of features and one block of dimensions in each cycle.

The steps of a frame come block by block, and within a block group by group.
"""

import numpy as np
from amaranth.hdl import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.memory import Rom, as_words
from hdforge.rtl.common.pipeline import register, select, valid_chain
from hdforge.rtl.common.ports import flow
from hdforge.spec.hd import BLOCK, Lfsr
from hdforge.spec.hd_core import HdCoreSpec


class _Items(wiring.Component):
    """restart  high between frames; o  for each dimension of the block, a bit for each lane"""

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        levels = data.ArrayLayout(spec.shape.level_bits, spec.lanes)
        step = data.StructLayout({"levels": levels, "last_group": 1})
        super().__init__({"restart": In(1), "i": In(flow(step)), "o": Out(flow(spec.lanes, BLOCK))})


def _ahead(lfsr: Lfsr, state: Value, start: int, count: int) -> Value:
    """`count` bits of the sequence, from `start` bits after `state` on; each is an XOR of state."""
    terms = [1 << index for index in range(lfsr.DEGREE)]
    while len(terms) < start + count:
        terms.append(terms[-lfsr.DEGREE] ^ terms[lfsr.tap - lfsr.DEGREE])
    return Cat(
        Cat(bit for index, bit in enumerate(state) if term >> index & 1).xor()
        for term in terms[start : start + count]
    )


class GeneratedItems(_Items):
    """Two LFSRs give the positions, and one rising threshold gives the levels. Latency: 1 cycle."""

    latency = 1

    def elaborate(self, platform: object) -> Module:
        m = Module()
        shape, lanes, step = self._spec.shape, self._spec.lanes, self.i.payload
        block_start, shifts, signs = (
            Signal(Lfsr.DEGREE, name=name, reset_less=True)
            for name in ("block_start", "shifts", "signs")
        )
        # threshold * blocks + remainder = block * (levels - 1)
        threshold = Signal(shape.level_bits, reset_less=True)
        remainder = Signal(range(shape.blocks), reset_less=True)

        with m.If(self.restart):
            m.d.sync += [block_start.eq(shape.shifts.state), shifts.eq(shape.shifts.state)]
            m.d.sync += [signs.eq(shape.signs.state), threshold.eq(0), remainder.eq(0)]
        with m.Elif(self.i.valid & step.last_group):
            next_block = _ahead(shape.shifts, block_start, BLOCK, Lfsr.DEGREE)
            m.d.sync += [block_start.eq(next_block), shifts.eq(next_block)]
            m.d.sync += [signs.eq(shape.signs.state), remainder.eq(remainder + (shape.levels - 1))]
            wrap = shape.blocks - (shape.levels - 1)
            with m.If(remainder >= wrap):
                m.d.sync += [remainder.eq(remainder - wrap), threshold.eq(threshold + 1)]
        with m.Elif(self.i.valid):
            m.d.sync += [
                shifts.eq(_ahead(shape.shifts, shifts, lanes, Lfsr.DEGREE)),
                signs.eq(_ahead(shape.signs, signs, lanes, Lfsr.DEGREE)),
            ]

        above = Cat(level > threshold for level in step.levels)
        flips = register(m, above ^ _ahead(shape.signs, signs, 0, lanes), name="flips")
        span = register(m, _ahead(shape.shifts, shifts, 0, lanes + BLOCK - 1), name="span")
        for dimension, bound in enumerate(self.o.payload):
            m.d.comb += bound.eq(flips ^ span[dimension : dimension + lanes])
        m.d.sync += self.o.valid.eq(self.i.valid)
        return m


class StoredItems(_Items):
    """Two ROMs, as in BinHD; every lane picks its own level's bits. Latency: 2 cycles."""

    latency = 2

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, model, step = self._spec, self._spec.model, self.i.payload
        blocks, levels = spec.encode_steps // spec.groups, spec.shape.levels
        extra = (0, blocks * BLOCK - spec.shape.dimensions)
        tiles = np.pad(model.positions, ((0, -spec.shape.features % spec.lanes), extra))
        tiles = tiles.reshape(spec.groups, spec.lanes, blocks, BLOCK).transpose(2, 0, 3, 1)
        by_block = np.pad(model.level_vectors, ((0, 0), extra)).reshape(levels, blocks, BLOCK)
        m.submodules.positions = positions = Rom(
            width=BLOCK * spec.lanes, contents=as_words(tiles.reshape(spec.encode_steps, -1))
        )
        m.submodules.levels = level_rom = Rom(
            width=BLOCK * levels, contents=as_words(by_block.swapaxes(0, 1).reshape(blocks, -1))
        )
        for rom, advance in ((positions, Const(1)), (level_rom, step.last_group)):
            address = rom.read_address[0]
            m.d.comb += rom.read.eq(self.i.valid)
            with m.If(self.restart):
                m.d.sync += address.eq(0)
            with m.Elif(self.i.valid & advance):
                m.d.sync += address.eq(address + 1)

        chosen = [
            select(level_rom.read_data[0], register(m, level, name=f"level_{lane}"), BLOCK)
            for lane, level in enumerate(step.levels)
        ]
        for dimension, bound in enumerate(self.o.payload):
            position = positions.read_data[0].word_select(dimension, spec.lanes)
            bits = position ^ Cat(vector[dimension] for vector in chosen)
            m.d.comb += bound.eq(register(m, bits, name=f"bound_{dimension}"))
        m.d.comb += self.o.valid.eq(valid_chain(m, self.i.valid, self.latency)[-1])
        return m


def items_for(spec: HdCoreSpec) -> type[GeneratedItems | StoredItems]:
    return StoredItems if spec.shape.items == "stored" else GeneratedItems
