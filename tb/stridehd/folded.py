"""One folded core, many models. The job's folder holds them, beside the core's own."""

import random
from pathlib import Path
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from hdforge.driver.stridehd import frame_bytes
from hdforge.driver.stridehd_folded import FoldedDriver, Schedule
from hdforge.golden import stridehd as golden
from hdforge.modelfile import load_model
from hdforge.spec.errors import CheckError, InputError
from hdforge.spec.registers import WORD_BYTES
from hdforge.spec.stridehd_folded import Register
from hdforge.spec.stridehd_sizing import FoldedCoreSpec
from hdforge.tb.common.cover import CoverPoints
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.registers import (
    check_decoding,
    check_held_read,
    check_register,
    check_resets_in_accesses,
    check_turns,
    read_word,
    write_word,
)
from hdforge.tb.job import is_thorough
from hdforge.tb.stridehd.core import CoreBench
from hdforge.tb.stridehd.stimulus import corner_images, threshold_images

COVER = CoverPoints(
    "three channels",
    "16-bit pixels",
    "a partial pool at an edge",
    "several rows",
    "several placements",
    "more patterns than lanes",
    "an idle lane",
    "the last class slot wins",
)
reaches_every_cover_point = COVER.closing_test()


def _models(pattern: str) -> list[Any]:
    models = [load_model(path) for path in sorted(Path().glob(pattern))]
    assert models
    return models


@cocotb.test(**TIMEOUT)
async def runs_each_model_that_fits(dut: Any) -> None:
    bench = CoreBench(dut, idle=0.05, back_pressure=0.3)
    await bench.start()
    for model in _models("fits_*.hdm"):
        await bench.load(model)
        images = np.concatenate([corner_images(model, 12), threshold_images(model)])
        await bench.check_images(images)

        assert isinstance(bench.spec, FoldedCoreSpec)
        image, capacity = model.spec.image, bench.spec.capacity
        tall, wide = model.spec.pool
        COVER.note("three channels", image.channels == 3)
        COVER.note("16-bit pixels", image.pixel_bits == 16)
        COVER.note("a partial pool at an edge", image.height % tall or image.width % wide)
        COVER.note("several rows", model.rows > 1)
        COVER.note("several placements", len(model.placements) > 1)
        COVER.note("more patterns than lanes", model.patterns > capacity.lanes)
        COVER.note("an idle lane", model.patterns % capacity.lanes)
        winners = golden.stages(model, images).predictions
        COVER.note("the last class slot wins", capacity.max_classes - 1 in winners)


@cocotb.test(**TIMEOUT)
async def takes_the_scheduled_cycles_with_each_model(dut: Any) -> None:
    bench, depths = await CoreBench(dut).started(), set()
    assert isinstance(bench.spec, FoldedCoreSpec)
    for model in _models("fits_*.hdm")[:: 1 if is_thorough() else 8]:
        await bench.load(model)
        depths.add(await bench.measure_latency() - Schedule(model, bench.spec.capacity).cycles)
    assert len(depths) == 1


@cocotb.test(**TIMEOUT)
async def takes_no_pixels_until_it_is_loaded(dut: Any) -> None:
    bench = CoreBench(dut)
    await bench.start()
    await check_turns(bench, Register.RUN)
    images = corner_images(bench.model, 3)
    bench.send(images)
    await bench.expect_silence(bench.spec.beats + bench.latency)
    await bench.load(bench.model)
    await bench.expect(images)


@cocotb.test(**TIMEOUT)
async def stops_between_frames(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    driver = await bench.host(lambda: FoldedDriver(bench, bench.model))
    images = corner_images(bench.model, 16)
    bench.send(images)
    for _ in range(6):
        await ClockCycles(dut.aclk, random.randrange(1, bench.spec.beats))
        await bench.host(driver.load)
    await bench.expect(images)
    bench.send(images[:1])
    await bench.source.wait()
    await check_held_read(bench, Register.BUSY, cycles=bench.latency)


@cocotb.test(**TIMEOUT)
async def keeps_its_model_from_bad_accesses(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    driver = await bench.host(lambda: FoldedDriver(bench, bench.model))
    capacity, ones = driver.capacity, b"\xff" * WORD_BYTES
    model_words = [*capacity.sizes, *map(capacity.address, capacity.windows)]
    for address in model_words:
        assert await bench.refuses_write(address, ones)

    # A result that has not left keeps the model in use.
    bench.sink.pause = True
    images = corner_images(bench.model, 3)[2:]
    bench.source.send_nowait(bytes(frame_bytes(bench.model, images)[0]))
    await bench.source.wait()
    await bench.host(lambda: bench.write(Register.RUN, [0]))
    assert await bench.refuses_write(Register.WIDTH, ones)
    bench.sink.pause = False
    await bench.expect(images)

    await bench.host(driver.stop)
    for address in model_words:
        assert await bench.refuses_read(address)
        assert await bench.refuses_write(address, b"\xff")
    for address in (Register.BUSY, Register.LANES, Register.STEP_CYCLES + WORD_BYTES):
        assert await bench.refuses_write(address, ones)
    for name, window in capacity.windows.items():
        if window.depth < 1 << window.index_bits:
            past = capacity.address(name) + window.depth * WORD_BYTES
            assert await bench.refuses_write(past, ones)
    assert await bench.refuses_write(capacity.address("placements", bank=1), ones)
    await bench.host(driver.start)
    await bench.check(4)


@cocotb.test(**TIMEOUT)
async def keeps_its_model_through_a_reset_in_an_access(dut: Any) -> None:
    bench, model = CoreBench(dut), _models("fits_*.hdm")[-1]
    await bench.start()
    await bench.load(model)
    driver = await bench.host(lambda: FoldedDriver(bench, model))
    await bench.host(driver.stop)
    (first_size, sizes), *banks = Schedule(model, driver.capacity).runs
    again = {first_size + at * WORD_BYTES: size for at, size in enumerate(sizes.tolist())}
    again |= {start + (len(words) - 1) * WORD_BYTES: int(words[-1]) for start, words in banks}
    await check_resets_in_accesses(bench, again)
    await bench.host(driver.start)
    await bench.check_images(np.concatenate([corner_images(model, 8), threshold_images(model)]))


@cocotb.test(**TIMEOUT)
async def has_only_its_registers_and_windows(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.2, back_pressure=0.2).started()
    assert isinstance(bench.spec, FoldedCoreSpec)
    capacity = bench.spec.capacity
    assert await read_word(bench, Register.SHAPE) == capacity.shape_id
    await check_register(bench, Register.RUN, kept=1)
    banks = [
        range(start := capacity.address(name, bank), start + window.depth * WORD_BYTES)
        for name, window in capacity.windows.items()
        for bank in range(window.banks)
    ]
    await check_decoding(
        bench,
        [
            Register.RUN,
            Register.MAX_CLASSES,
            Register.WIDTH,
            *map(capacity.address, capacity.windows),
        ],
        readable=lambda at: at in list(Register) and at not in capacity.sizes,
        writable=lambda at: at in (Register.RUN, *capacity.sizes) or any(at in b for b in banks),
    )
    await write_word(bench, Register.RUN, 1)
    await bench.check(4)


@cocotb.test(expect_error=CheckError, **TIMEOUT)
async def driver_gives_up_on_a_result_that_nobody_takes(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    bench.sink.pause = True
    bench.source.send_nowait(b"\0")
    await bench.source.wait()
    await bench.load(bench.model)


@cocotb.test(expect_error=InputError, **TIMEOUT)
async def driver_refuses_a_model_that_does_not_fit(dut: Any) -> None:
    bench = CoreBench(dut)
    await bench.start()
    await bench.load(_models("too_large.hdm")[0])
