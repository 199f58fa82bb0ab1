"""Either architecture through its AXI ports. Every score is compared, not only the class."""

import random
from typing import Any, Self

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles, RisingEdge
from cocotb.utils import get_sim_steps, get_sim_time
from numpy.typing import NDArray

from hdforge.driver.stridehd import decode_result, driver_for, frame_bytes
from hdforge.golden import stridehd as golden
from hdforge.spec.stridehd import StrideModel
from hdforge.spec.stridehd_core import FIELD_BITS
from hdforge.spec.stridehd_sizing import core_spec
from hdforge.tb.clocking import PERIOD_NS, reset
from hdforge.tb.common.axi import AxiBench
from hdforge.tb.common.cover import CoverPoints, high, waits
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.resets import reset_moments
from hdforge.tb.job import Job, is_thorough
from hdforge.tb.stridehd.stimulus import (
    climbing_images,
    corner_images,
    entry_images,
    threshold_images,
)

COVER = CoverPoints(
    "a tie for the best score",
    "a class after the first wins",
    "a result waits for TREADY",
    "a beat waits for TREADY",
    "a frame ends as a result leaves",
    "a frame too short",
    "a frame too long",
    "a reset while a result is owed",
)
reaches_every_cover_point = COVER.closing_test()


class CoreBench(AxiBench):
    def __init__(self, dut: Any, **pacing: float) -> None:
        super().__init__(dut, **pacing)
        job = Job.load()
        self.spec = core_spec(job.model, job.settings["set"])
        self.latency, self.cycles = job.settings["latency"], job.settings["cycles"]
        self.driver = driver_for(self.spec)
        self.model = self.spec.model

    async def started(self) -> Self:
        await self.start()
        if self.spec.loadable:
            await self.load(self.model)
        return self

    async def load(self, model: StrideModel) -> None:
        await self.host(lambda: self.driver(self, model).load())
        self.model = model

    def send(self, images: NDArray[np.integer]) -> None:
        for packet in frame_bytes(self.model, images):
            self.source.send_nowait(bytes(packet))

    async def expect(self, images: NDArray[np.integer]) -> None:
        stages = golden.stages(self.model, images)
        for label, scores in zip(stages.predictions, stages.scores.tolist(), strict=True):
            COVER.note("a tie for the best score", scores.count(max(scores)) > 1)
            COVER.note("a class after the first wins", label)
            data, flagged = await self.receive()
            spare = [0] * (self.spec.result_bytes * 8 // FIELD_BITS - 1 - len(scores))
            assert (decode_result(data), flagged) == ((label, scores + spare), 0)

    async def measure_latency(self) -> int:
        """Cycles from an image's last beat to its result. The bench must not pause."""
        dut = self.dut
        self.send(corner_images(self.model, 3)[2:])
        while not high(dut.s_axis_tvalid, dut.s_axis_tready, dut.s_axis_tlast):
            await RisingEdge(dut.aclk)
        last_beat = get_sim_time()
        answered = (await self.sink.recv()).sim_time_end
        return (answered - last_beat) // get_sim_steps(PERIOD_NS, "ns")

    async def check(self, count: int) -> None:
        await self.check_images(corner_images(self.model, count))

    async def check_images(self, images: NDArray[np.integer]) -> None:
        self.send(images)
        await self.expect(images)


@cocotb.test(**TIMEOUT)
@cocotb.parametrize((("idle", "back_pressure"), [(0.4, 0), (0, 0.8), (0.3, 0.4)]))
async def matches_golden(dut: Any, idle: float, back_pressure: float) -> None:
    bench = await CoreBench(dut, idle=idle, back_pressure=back_pressure).started()
    COVER.watch(dut, "a result waits for TREADY", lambda: waits(dut, "m_axis_t"))
    await bench.check(30)
    await bench.expect_silence(100)


@cocotb.test(**TIMEOUT)
async def tells_the_two_sides_of_each_threshold(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    await bench.check_images(threshold_images(bench.model))


@cocotb.test(**TIMEOUT)
async def reads_rare_entries_and_reaches_high_scores(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    tries, steps = (2000, 100) if is_thorough() else (4, 1)
    await bench.check_images(entry_images(bench.model, tries=tries))
    await bench.check_images(climbing_images(bench.model, steps=steps))


@cocotb.test(**TIMEOUT)
async def sustains_full_rate(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    bench.send(corner_images(bench.model, 40))
    times = [(await bench.sink.recv()).sim_time_end for _ in range(40)]
    cycles = np.array(times) // get_sim_steps(PERIOD_NS, "ns")
    # The folded core's two buffers may make long and short gaps alternate.
    assert set(cycles[2:] - cycles[:-2]) == {2 * bench.cycles}


@cocotb.test(**TIMEOUT)
async def answers_after_the_stated_latency(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    assert await bench.measure_latency() == bench.latency


@cocotb.test(**TIMEOUT)
async def loses_nothing_while_the_output_is_blocked(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    COVER.watch(dut, "a beat waits for TREADY", lambda: waits(dut, "s_axis_t"))
    bench.sink.pause = True
    images = corner_images(bench.model, int(bench.latency / bench.cycles) + 6)
    bench.send(images)
    await ClockCycles(dut.aclk, len(images) * bench.spec.beats + bench.latency)
    assert dut.m_axis_tvalid.value == 1
    assert dut.s_axis_tready.value == 0
    bench.sink.pause = False
    await bench.expect(images)


@cocotb.test(**TIMEOUT)
async def holds_back_a_flood_of_single_beats(dut: Any) -> None:
    """Each is a frame of the wrong length, so a result is owed for every cycle."""
    bench = await CoreBench(dut).started()
    size = frame_bytes(bench.model, corner_images(bench.model, 2)).shape[1]
    # Two meet in either half of the folded core's memory.
    for count in (2, 2, int(bench.latency / bench.cycles) + 6):
        bench.sink.pause = True
        for _ in range(count):
            bench.source.send_nowait(bytes(1 + (size == 1)))
        await ClockCycles(dut.aclk, count + bench.latency)
        bench.sink.pause = False
        for _ in range(count):
            assert await bench.receive() == (bytes(bench.spec.result_bytes), 1)
        await bench.expect_silence(10)
        await bench.check(3)
    # Nor does one spoil the frame just before it.
    for image in corner_images(bench.model, 30 if is_thorough() else 4)[2:, None]:
        bench.send(image)
        bench.source.send_nowait(random.randbytes(min(bench.spec.beat_bytes, size - 1) or 2))
        await bench.expect(image)
        assert await bench.receive() == (bytes(bench.spec.result_bytes), 1)


@cocotb.test(**TIMEOUT)
async def keeps_count_when_a_frame_and_a_result_cross(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    moves = [dut[f"{side}_axis_t{name}"] for side in "sm" for name in ("valid", "ready", "last")]
    COVER.watch(dut, "a frame ends as a result leaves", lambda: high(*moves))
    for lead in range(-3, 3):
        bench.sink.pause = True
        images = corner_images(bench.model, 4)[2:]
        bench.send(images[:1])
        await RisingEdge(dut.m_axis_tvalid)
        bench.send(images[1:])
        await ClockCycles(dut.aclk, max(bench.spec.beats + lead, 1))
        bench.sink.pause = False
        await bench.expect(images)
        await bench.expect_silence(3)


@cocotb.test(**TIMEOUT)
async def flags_frames_of_the_wrong_length(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.1, back_pressure=0.2).started()
    spec = bench.spec
    size, beat = frame_bytes(spec.model, corner_images(spec.model, 2)).shape[1], spec.beat_bytes
    lengths = {1, size - beat, size - 1, size + 1, size + beat, 2 * size, 3 * size + 2}
    for length in sorted(length for length in lengths if 0 < length != size):
        bench.source.send_nowait(random.randbytes(length))
        images = corner_images(bench.model, 3)[2:]
        bench.send(images)
        assert await bench.receive() == (bytes(spec.result_bytes), 1)
        COVER.note("a frame too short" if length < size else "a frame too long")
        await bench.expect(images)


@cocotb.test(**TIMEOUT)
async def survives_a_reset_at_any_cycle(dut: Any) -> None:
    bench = await CoreBench(dut, back_pressure=0.3).started()
    for cycles in reset_moments(2 * bench.spec.beats + bench.latency, few=12):
        bench.send(corner_images(bench.model, 3)[::-1])
        await ClockCycles(dut.aclk, cycles)
        COVER.note("a reset while a result is owed", bench.sink.count() < 3 - bench.source.count())
        bench.source.clear()
        await reset(dut)
        bench.sink.clear()
        if bench.spec.loadable:
            # What was loaded outlasts a reset.
            await bench.host(lambda: bench.driver(bench, bench.model).start())
        await bench.check_images(corner_images(bench.model, 3)[2:])
    await bench.expect_silence(100)
