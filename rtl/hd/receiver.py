"""AXI4-Stream features to levels in the feature buffer."""

from amaranth.hdl import Cat, Module, Signal
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.ports import axi_stream, ends_after
from hdforge.rtl.hd.double_buffer import frame_writer
from hdforge.spec.hd import FEATURE_BITS
from hdforge.spec.hd_core import HdCoreSpec


class Receiver(wiring.Component):
    """Takes a beat every cycle while the buffer has room. TUSER on any beat starts a clip."""

    def __init__(self, spec: HdCoreSpec) -> None:
        self._spec = spec
        super().__init__(
            {
                "s_axis": In(axi_stream(spec.beat_bytes, keep=True, user_bits=1)),
                "o": Out(frame_writer(spec.beat_bytes * spec.shape.level_bits, spec.beats)),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        spec, source, o = self._spec, self.s_axis, self.o
        accepted, at_end = source.tvalid & o.has_room, o.index == spec.beats - 1
        overrun, clip_start = Signal(), Signal()
        with m.If(accepted):
            m.d.sync += clip_start.eq(o.marks.clip_start)
            with m.If(source.tlast):
                m.d.sync += [o.index.eq(0), overrun.eq(0), clip_start.eq(0)]
            with m.Elif(at_end):
                m.d.sync += overrun.eq(1)
            with m.Else():
                m.d.sync += o.index.eq(o.index + 1)

        features = (source.tdata.word_select(k, FEATURE_BITS) for k in range(spec.beat_bytes))
        last_bytes = spec.shape.features - (spec.beats - 1) * spec.beat_bytes
        m.d.comb += [
            source.tready.eq(o.has_room),
            o.write.eq(accepted),
            o.data.eq(Cat(feature[-spec.shape.level_bits :] for feature in features)),
            o.publish.eq(accepted & source.tlast),
            o.marks.clip_start.eq(clip_start | source.tuser),
            o.marks.malformed.eq(overrun | ~at_end | ~ends_after(source.tkeep, last_bytes)),
        ]
        return m
