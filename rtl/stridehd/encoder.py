"""Pixels to table addresses: thermometer, frame buffer, OR-pool, taps."""

from collections import defaultdict
from itertools import product

import numpy as np
from amaranth.hdl import Cat, Const, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.pipeline import delay, register, valid_chain
from hdforge.rtl.common.ports import flow
from hdforge.spec.stridehd_core import StrideCoreSpec

# (plane, y, x)
Place = tuple[int, int, int]


def _above(bit_planes: list[Value], threshold: int) -> Value:
    """`pixel > threshold` in every lane. As gates, a threshold such as 127 is a wire."""
    above = None
    for position, bits in enumerate(bit_planes):
        if not threshold >> position & 1:
            above = bits if above is None else bits | above
        elif above is not None:
            above = bits & above
    return Const(0, len(bit_planes[0])) if above is None else above


class Encoder(wiring.Component):
    """Every beat with `last` ends a frame and gives one set of addresses.

    Only the thermometer bits that some tap needs are stored. Each beat has its own slot, and a
    one-hot pointer is the slots' enable, so the frame buffer takes no LUTs.

    Takes a beat every cycle. Latency from the last beat: 1 cycle, or 2 with pooling.

    o          addresses, in the order pattern, row, placement
    malformed  beside `o.valid`: the frame was too short or too long
    """

    def __init__(self, spec: StrideCoreSpec) -> None:
        self._spec = spec
        self._pools = spec.model.spec.pool != (1, 1)
        self.latency = 1 + self._pools
        beat = data.StructLayout({"data": 8 * spec.beat_bytes, "keep": spec.beat_bytes, "last": 1})
        super().__init__(
            {
                "i": In(flow(beat)),
                "o": Out(flow(spec.model.address_bits, spec.lookups)),
                "malformed": Out(1),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, beat = self._spec, self.i.payload
        valid = valid_chain(m, self.i.valid & beat.last, self.latency)

        # After the last slot the pointer is empty, so the excess of a long frame goes nowhere.
        slot = Signal(spec.beats, init=1)
        with m.If(self.i.valid):
            m.d.sync += slot.eq(slot << 1)
            with m.If(beat.last):
                m.d.sync += slot.eq(1)
        final_bytes = beat.keep[spec.last_beat_bytes - 1 :][:2]
        malformed = ~slot[-1] | (final_bytes != 1)

        taps = self._placed_taps()
        covered = {place: self._pool_of(place) for place in sorted({p for t in taps for p in t})}
        stored = self._store_frame(m, slot, {p for pool in covered.values() for p in pool})
        features = {place: stored[pool[0]] for place, pool in covered.items()}
        if self._pools:
            for place, pool in covered.items():
                features[place] = register(
                    m,
                    Cat(stored[pixel] for pixel in pool).any(),
                    name="pooled_{}_{}_{}".format(*place),
                    enable=valid[1],
                )

        for address, places in zip(self.o.payload, taps, strict=True):
            m.d.comb += address.eq(Cat(features[place] for place in reversed(places)))
        m.d.comb += [
            self.o.valid.eq(valid[-1]),
            self.malformed.eq(delay(m, malformed, self.latency, name="malformed")),
        ]
        return m

    def _placed_taps(self) -> list[list[Place]]:
        model = self._spec.model
        offsets = np.pad(model.placements.astype(int), ((0, 0), (1, 0)))
        placed = model.taps[:, :, None] + offsets[:, None]
        rows = placed.reshape(-1, model.address_bits, 3).tolist()
        return [[(plane, y, x) for plane, y, x in row] for row in rows]

    def _pool_of(self, place: Place) -> list[Place]:
        plane, y, x = place
        image, (tall, wide) = self._spec.model.spec.image, self._spec.model.spec.pool
        rows = range(y * tall, min((y + 1) * tall, image.height))
        columns = range(x * wide, min((x + 1) * wide, image.width))
        return list(product([plane], rows, columns))

    def _thermometer(self, m: Module) -> list[Value]:
        """For each plane, one bit a lane."""
        model = self._spec.model
        bits, pixel_bits = model.spec.image.pixel_bits, 8 * self._spec.pixel_bytes
        planes: list[Value] = []
        for channel, thresholds in enumerate(model.thresholds.tolist()):
            bit_planes = [
                self.i.payload.data[channel * bits + k :: pixel_bits] for k in range(bits)
            ]
            for threshold in thresholds:
                planes.append(Signal(self._spec.pixels_per_beat, name=f"plane_{len(planes)}"))
                m.d.comb += planes[-1].eq(_above(bit_planes, threshold))
        return planes

    def _store_frame(self, m: Module, slot: Signal, needed: set[Place]) -> dict[Place, Value]:
        planes = self._thermometer(m)
        by_beat = defaultdict(list)
        for plane, y, x in sorted(needed):
            pixel = y * self._spec.model.spec.image.width + x
            beat, lane = divmod(pixel, self._spec.pixels_per_beat)
            by_beat[beat, plane].append(((plane, y, x), planes[plane][lane]))
        stored: dict[Place, Value] = {}
        for (beat, plane), members in by_beat.items():
            places, bits = zip(*members, strict=True)
            # A slot may fill while the stream idles: its own beat is the last to be written.
            held = register(m, Cat(bits), name=f"beat_{beat}_plane_{plane}", enable=slot[beat])
            stored.update(zip(places, held, strict=True))
        return stored
