"""The order of the lookups: steps of one table in each lane, each at every placement."""

from amaranth.hdl import Cat, Module, Signal, Value
from amaranth.lib import data, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.memory import Ram
from hdforge.rtl.common.pipeline import delay, register, valid_chain
from hdforge.rtl.common.ports import flow
from hdforge.rtl.common.wheel import Wheel
from hdforge.rtl.stridehd.folded import ports
from hdforge.spec.params import field_bits
from hdforge.spec.stridehd_folded import TAP_FLAGS_AT, TAP_LEVEL_AT, Capacity, Flag


class Sequencer(wiring.Component):
    """A step's taps are fetched into a shift register while the step before it runs.

    After a step that drains, it waits while `Popcount` empties its counters.

    start   begins an image; not before the last one's result is there
    o       a placement every cycle. The first comes `latency` cycles after `start`
    offset  beside `o`: what that placement adds to each tap's feature
    taps    beside `o`: by lane, then from the lowest address bit
    """

    def __init__(self, capacity: Capacity) -> None:
        self._capacity = capacity
        self.latency = capacity.fetch_cycles + 3
        super().__init__(
            {
                "start": In(1),
                "sizes": ports.sizes(capacity),
                "load_taps": In(ports.loading(capacity.windows["taps"])),
                "load_placements": In(ports.loading(capacity.windows["placements"])),
                "o": Out(flow(ports.tag(capacity))),
                "offset": Out(capacity.feature_bits),
                "taps": Out(ports.tap(capacity)).array(capacity.step_taps),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        capacity, start = self._capacity, self.start
        stepping, fetching, draining = Signal(), Signal(), Signal()
        step_ends = stepping & Wheel(self.sizes.step_cycles, name="step").run(
            m, start=start, step=stepping
        )
        fetched = fetching & Wheel(capacity.fetch_cycles - 1, name="fetch").run(
            m, start=start, step=fetching
        )
        drained = draining & Wheel(capacity.counters - 1, name="drain").run(
            m, start=start, step=draining
        )
        taps, flags = self._fetch(m, fetching)
        begins = start | drained | (step_ends & ~flags.drain)
        m.d.sync += [
            stepping.eq(begins | (stepping & ~step_ends)),
            fetching.eq(begins | (fetching & ~fetched)),
            draining.eq((step_ends & flags.drain & ~flags.last_step) | (draining & ~drained)),
        ]

        loaded = valid_chain(m, fetched, 2, name="fetched")[-1]
        for index, (output, tap) in enumerate(zip(self.taps, taps, strict=False)):
            m.d.comb += output.eq(register(m, tap, name=f"tap_{index}", enable=loaded))
        held = flags.shape()(register(m, flags.as_value(), name="step_flags", enable=loaded))
        step = Signal(field_bits(capacity.steps), reset_less=True)
        with m.If(start):
            m.d.sync += step.eq(-1)
        with m.Elif(loaded):
            m.d.sync += step.eq(step + 1)
        last_placement = self._place(m, fetched)
        m.d.comb += [self.o.payload.step.eq(step), self.o.payload.flags.eq(held)]
        m.d.comb += self.o.payload.flags.drain.eq(held.drain & last_placement)
        return m

    def _fetch(self, m: Module, fetching: Value) -> tuple[list[Value], data.View]:
        """The taps are whole two cycles after the last read; the flags two after the first."""
        capacity, port = self._capacity, self.load_taps
        pointer = Signal.like(port.index, reset_less=True)
        with m.If(self.start):
            m.d.sync += pointer.eq(0)
        with m.Elif(fetching):
            m.d.sync += pointer.eq(pointer + 1)
        arrives = valid_chain(m, fetching, 1, name="fetching")[-1]
        tap = Cat(
            port.data[: capacity.feature_bits], port.data[TAP_LEVEL_AT:][: capacity.code_bits]
        )
        kept_flags = len(Flag) if capacity.max_rows > 1 else Flag.FIRST_ROW
        flags, taps = Signal(ports.flags(), reset_less=True), []
        for bank in range(capacity.tap_banks):
            word = tap if bank else Cat(tap, port.data[TAP_FLAGS_AT:][:kept_flags])
            ram = Ram(width=len(word), depth=capacity.windows["taps"].depth)
            m.submodules[f"taps_{bank}"] = ram
            m.d.comb += ports.load_bank(ram, port, bank, word)
            m.d.comb += [ram.read.eq(fetching), ram.read_address[0].eq(pointer)]
            chain = [ram.read_data[0][: len(tap)]]
            for at in range(capacity.fetch_cycles):
                chain.append(register(m, chain[-1], name=f"next_{bank}_{at}", enable=arrives))
            taps += chain[:0:-1]
            if not bank:
                with m.If(arrives):
                    m.d.sync += flags.eq(ram.read_data[0][len(tap) :])
        return taps, flags

    def _place(self, m: Module, fetched: Value) -> Value:
        """Drives the outputs that follow the placements, and marks the last."""
        capacity, placing = self._capacity, Signal()
        last = Wheel(self.sizes.placements, name="placement").run(m, start=fetched, step=placing)
        index = Signal(field_bits(capacity.max_placements), reset_less=True)
        m.d.sync += [placing.eq(fetched | (placing & ~last)), index.eq(index + 1)]
        with m.If(fetched):
            m.d.sync += index.eq(0)
        ram = Ram(width=capacity.feature_bits, depth=capacity.max_placements)
        m.submodules.placements = ram
        m.d.comb += ports.load_bank(ram, self.load_placements)
        m.d.comb += [
            ram.read.eq(placing),
            ram.read_address[0].eq(index),
            self.offset.eq(register(m, ram.read_data[0], name="offset")),
            self.o.valid.eq(valid_chain(m, placing, 2, name="placing")[-1]),
            self.o.payload.placement.eq(delay(m, index, 2, name="placement")),
        ]
        return delay(m, last, 2, name="last_placement")
