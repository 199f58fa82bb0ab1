"""Weights and channel settings, filled from memory while the tiles before them compute."""

from amaranth.hdl import Cat, Const, Module, Mux, Signal
from amaranth.lib import stream, wiring
from amaranth.lib.wiring import In

from hdforge.rtl.common.memory import BankedRam
from hdforge.rtl.common.pipeline import delay, register, select, valid_chain
from hdforge.rtl.common.ports import plain_ports
from hdforge.rtl.common.wheel import Wheel
from hdforge.rtl.nnpe.control import INSTRUCTION
from hdforge.spec.nnpe_engine import CHANNEL_BITS, Engine
from hdforge.spec.nnpe_numbers import MAX_WEIGHT_BITS, WEIGHT_BITS
from hdforge.spec.params import field_bits, index_bits

# Takes the next word; with `wraps` the same words come again, unless `frees` gives up their place.
TAKE = {"take": 1, "wraps": 1, "frees": 1}


class Ring(wiring.Component):
    """Words of `beats` bus beats, read in order many times over. Latency: `lag` + 1."""

    def __init__(self, *, bus_bits: int, beats: int, depth: int, lag: int) -> None:
        self._shape, self._lag = {"width": bus_bits, "banks": beats, "depth": depth}, lag
        inputs = {"start": 1, "write": 1, "beat": field_bits(beats), "data": bus_bits, "push": 1}
        outputs = {"has_room": 1, "available": 1, "word": bus_bits * beats}
        super().__init__(plain_ports(inputs=inputs | TAKE, outputs=outputs))

    def elaborate(self, platform: object) -> Module:
        m = Module()
        depth = self._shape["depth"]
        head, tail, first, cursor = (
            Signal(index_bits(depth) + 1, name=name) for name in ("head", "tail", "first", "cursor")
        )
        with m.If(self.push):
            m.d.sync += head.eq(head + 1)
        with m.If(self.take):
            m.d.sync += cursor.eq(Mux(self.wraps & ~self.frees, first, cursor + 1))
            with m.If(self.wraps & self.frees):
                m.d.sync += first.eq(cursor + 1)
        with m.If(valid_chain(m, self.take & self.frees, self._lag, name="freed")[-1]):
            m.d.sync += tail.eq(tail + 1)
        with m.If(self.start):
            m.d.sync += [pointer.eq(0) for pointer in (head, tail, first, cursor)]

        m.submodules.ram = ram = BankedRam(**self._shape)
        m.d.comb += ram.write_one(
            enable=valid_chain(m, self.write, 1, name="writing")[-1],
            bank=register(m, self.beat, name="bank"),
            address=register(m, head[:-1], name="row"),
            data=register(m, self.data, name="held"),
        )
        m.d.comb += [
            self.has_room.eq(head ^ tail != depth),
            self.available.eq(cursor != head),
            ram.read.eq(valid_chain(m, self.take, self._lag, name="taken")[-1]),
            ram.read_address.eq(delay(m, cursor[:-1], self._lag, name="wanted")),
            self.word.eq(ram.read_data),
        ]
        return m


class ParameterBuffers(wiring.Component):
    """Sorts a stream into the two rings: for each tile its settings, then for a CONV its words.

    weights_*, settings_*  as in `TAKE`
    weights    `lag` + 2 cycles after it is taken;  settings  2 cycles after
    tile_done  the addresser has left a tile;  available  it may take its next step
    """

    def __init__(self, engine: Engine, *, lag: int) -> None:
        self._engine, self._lag = engine, lag
        inputs = {"op": INSTRUCTION, "convolves": 1, "start": 1, "halt": 1, "tile_done": 1}
        inputs |= {f"{ring}_{name}": 1 for ring in ("weights", "settings") for name in TAKE}
        outputs = {"loading": 1, "available": 1, "settings": CHANNEL_BITS * engine.granule}
        outputs["weights"] = MAX_WEIGHT_BITS * engine.rows * engine.vector
        beats = In(stream.Signature(engine.bus_bits))
        super().__init__(plain_ports(inputs=inputs, outputs=outputs) | {"beats": beats})

    def elaborate(self, platform: object) -> Module:
        m = Module()
        engine, bus = self._engine, {"bus_bits": self._engine.bus_bits}
        rings = {
            "weights": Ring(
                **bus, beats=engine.word_beats(), depth=engine.weight_words, lag=self._lag
            ),
            "settings": Ring(**bus, beats=engine.entry_beats, depth=engine.channel_entries, lag=0),
        }
        for name, ring in rings.items():
            m.submodules[f"{name}_ring"] = ring
            m.d.comb += [getattr(ring, port).eq(getattr(self, f"{name}_{port}")) for port in TAKE]
            m.d.comb += [ring.start.eq(self.start), ring.data.eq(self.beats.payload)]
        self._load(m, **rings)

        # The planes that a narrow layer leaves out hold an earlier layer's bits.
        lanes, planes = engine.rows * engine.vector, []
        for bit in range(MAX_WEIGHT_BITS):
            plane = rings["weights"].word.word_select(bit, lanes)
            if bit >= min(WEIGHT_BITS):
                plane = Mux(register(m, self.op.weight_bits < bit, name=f"lacks_{bit}"), 0, plane)
            planes.append(register(m, plane, name=f"plane_{bit}"))
        settings = rings["settings"].word[: len(self.settings)]
        m.d.comb += [
            self.weights.eq(Cat(planes)),
            self.settings.eq(register(m, settings, name="entry")),
        ]
        return m

    def _load(self, m: Module, *, weights: Ring, settings: Ring) -> None:
        engine, op = self._engine, self.op
        in_weights, beat = Signal(), Signal(max(len(weights.beat), len(settings.beat)))
        by_width = Cat(
            Const(engine.word_beats(b + 1) - 1, len(beat)) for b in range(MAX_WEIGHT_BITS)
        )
        word_end = register(m, select(by_width, op.weight_bits, len(beat)), name="word_end")
        accepted = self.beats.valid & self.beats.ready
        push = accepted & (beat == Mux(in_weights, word_end, engine.entry_beats - 1))

        entries = Wheel(Mux(self.convolves, engine.tile_granules - 1, 0), name="entries")
        words, tiles = Wheel(op.words, name="words"), Wheel(op.tiles, name="tiles")
        has_settings = push & ~in_weights & entries.last
        complete = Mux(self.convolves, push & in_weights & words.last, has_settings)
        entries.run(m, start=self.start, step=push & ~in_weights)
        words.run(m, start=self.start, step=push & in_weights)
        tiles.run(m, start=self.start, step=complete)
        with m.If(accepted):
            m.d.sync += beat.eq(Mux(push, 0, beat + 1))
        with m.If(complete):
            m.d.sync += [in_weights.eq(0), self.loading.eq(~tiles.last)]
        with m.Elif(has_settings):
            m.d.sync += in_weights.eq(1)

        # A pool has no words to wait for, so it counts the tiles whose settings are in.
        ready_tiles = Signal(range(engine.channel_entries + 1))
        m.d.sync += ready_tiles.eq(
            ready_tiles + register(m, has_settings, name="counted") - self.tile_done
        )
        with m.If(self.start | self.halt):
            m.d.sync += [
                self.loading.eq(self.start),
                in_weights.eq(0),
                beat.eq(0),
                ready_tiles.eq(0),
            ]
        for ring, chosen in ((weights, in_weights), (settings, ~in_weights)):
            m.d.comb += [
                ring.write.eq(accepted & chosen),
                ring.push.eq(push & chosen),
                ring.beat.eq(beat),
            ]
        m.d.comb += [
            self.beats.ready.eq(
                self.loading & Mux(in_weights, weights.has_room, settings.has_room)
            ),
            self.available.eq(Mux(self.convolves, weights.available, ready_tiles.any())),
        ]
