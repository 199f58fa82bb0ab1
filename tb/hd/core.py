"""Inference through the core's AXI ports."""

from itertools import pairwise
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles
from cocotb.utils import get_sim_steps

from hdforge.rtl.hd.core import cycles_per_frame, latency_cycles
from hdforge.spec.hd_core import Mode, Register
from hdforge.tb.clocking import PERIOD_NS, reset
from hdforge.tb.common.cover import CoverPoints, waits
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.registers import write_word
from hdforge.tb.common.resets import reset_moments
from hdforge.tb.common.words import generator
from hdforge.tb.hd.bench import CoreBench
from hdforge.tb.hd.block import corner_frames

COVER = CoverPoints(
    "a window that is not full",
    "a full window slides",
    "a tie for the nearest class",
    "a result waits for TREADY",
    "a beat waits for TREADY",
    "a frame too short",
    "a frame too long",
    "a reset while learning",
)
reaches_every_cover_point = COVER.closing_test()


@cocotb.test(**TIMEOUT)
async def matches_golden_across_clips(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.3, back_pressure=0.8).started()
    window = bench.spec.shape.window
    COVER.watch(dut, "a result waits for TREADY", lambda: waits(dut, "m_axis_t"))
    COVER.watch(dut, "a beat waits for TREADY", lambda: waits(dut, "s_axis_t"))
    matches = await bench.check(2 * window + 6, starts=(0, 1, window + 3))
    assert {match.frames for match in matches} == set(range(1, window + 1))
    COVER.note("a window that is not full", not all(match.full for match in matches))
    COVER.note("a full window slides", any(a.full and b.full for a, b in pairwise(matches)))
    await bench.expect_silence(100)


@cocotb.test(**TIMEOUT)
async def sustains_the_predicted_rate(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    bench.send(corner_frames(bench.spec, 4))
    times = [(await bench.sink.recv()).sim_time_end for _ in range(4)]
    cycles = np.diff(times) // get_sim_steps(PERIOD_NS, "ns")
    assert set(cycles.tolist()) == {cycles_per_frame(bench.spec)}


@cocotb.test(**TIMEOUT)
async def serves_the_bus_and_loses_nothing_while_the_output_is_blocked(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    bench.sink.pause = True
    frames = corner_frames(bench.spec, 7)
    bench.send(frames)
    await ClockCycles(dut.aclk, 4 * cycles_per_frame(bench.spec) + 5 * bench.spec.beats)
    assert (dut.m_axis_tvalid.value, dut.s_axis_tready.value) == (1, 0)
    await bench.check_model()
    bench.sink.pause = False
    await bench.expect(frames)


@cocotb.test(**TIMEOUT)
async def handles_ties_one_class_and_none(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    model = bench.spec.model
    for count in (bench.spec.class_slots, 1, 0):
        await bench.load(
            model.with_classes(list(map(str, range(count))), model.counters[[0] * count])
        )
        for match in await bench.check(2):
            COVER.note(
                "a tie for the nearest class",
                count > 1 and match.distance == match.runner_up_distance,
            )
            assert (match.label, match.runner_up) == (
                0 if count else None,
                1 if count > 1 else None,
            )


@cocotb.test(**TIMEOUT)
async def measures_distances_from_zero_to_d(dut: Any) -> None:
    bench = CoreBench(dut)
    model, slots, window = bench.spec.model, bench.spec.class_slots, bench.spec.shape.window
    frames = corner_frames(bench.spec, 3)[[1] * (window + 1)]
    same = np.where(bench.encode(frames)[0], 1, -1).astype(np.int16)
    await bench.start()
    for counters in ([-same, same], [*[-same] * (slots - 1), same]):
        await bench.load(
            model.with_classes(list(map(str, range(len(counters)))), np.array(counters))
        )
        bench.send(frames)
        match = (await bench.expect(frames))[-1]
        assert (match.distance, match.runner_up_distance) == (0, window * len(same))


@cocotb.test(**TIMEOUT)
async def ranks_distances_of_every_size(dut: Any) -> None:
    """Random classes all lie near D / 2. These lie anywhere, or close together at any size."""
    bench, rng = CoreBench(dut), generator()
    model, slots, size = bench.spec.model, bench.spec.class_slots, bench.spec.shape.dimensions
    await bench.start()
    for low, high in ((0, 1), (0, 1), (0, 0.1), (0.2, 0.4), (0.55, 0.6), (0.6, 1), (0.95, 1)):
        frames = corner_frames(bench.spec, 3)[[1] * min(bench.spec.shape.window, 4)]
        differs = rng.random((slots, size)) < rng.uniform(low, high, (slots, 1))
        counters = np.where(bench.encode(frames)[0] ^ differs, 1, -1).astype(np.int16)
        await bench.load(model.with_classes(list(map(str, range(slots))), counters))
        bench.send(frames)
        await bench.expect(frames)


@cocotb.test(**TIMEOUT)
async def flags_frames_of_the_wrong_length(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.1, back_pressure=0.2).started()
    size, beat = bench.spec.shape.features, bench.spec.beat_bytes
    lengths = {1, size - beat, size - 1, size + 1, size + beat, 2 * size}
    for length in sorted(length for length in lengths if 0 < length != size):
        starts_clip = length == size + 1
        bench.send(np.zeros((1, length), np.uint8), starts=[0] * starts_clip)
        frames = corner_frames(bench.spec, 3)[1:2]
        bench.send(frames)
        assert await bench.result() is None
        COVER.note("a frame too short" if length < size else "a frame too long")
        await bench.expect(frames, starts=[0] * starts_clip)


@cocotb.test(**TIMEOUT)
async def survives_a_reset_at_any_cycle(dut: Any) -> None:
    bench = await CoreBench(dut, back_pressure=0.3).started()
    whole = bench.spec.beats + latency_cycles(bench.spec) + 20
    for turn, cycles in enumerate([whole + 50, *reset_moments(whole, few=3)]):
        learning = turn % 2 == 0
        if learning:
            await write_word(bench, Register.COMMAND, Mode.NEW)
        bench.send(corner_frames(bench.spec, 4)[1:])
        await ClockCycles(dut.aclk, cycles)
        COVER.note("a reset while learning", learning and not bench.sink.empty())
        bench.source.clear()
        await reset(dut)
        bench.sink.clear()
        # The exemplars outlast it.
        await write_word(bench, Register.CLASSES, len(bench.spec.shape.classes))
        bench.golden.clear_window()
        frames = corner_frames(bench.spec, 3)[1:2]
        bench.send(frames)
        await bench.expect(frames)
    await bench.load(bench.spec.model)
    await bench.check(2)
    await bench.check_model()
