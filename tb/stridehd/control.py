"""Loadable tables, through AXI4-Lite."""

from dataclasses import replace
from typing import Any

import cocotb
import numpy as np
from cocotb.triggers import ClockCycles

from hdforge.driver.stridehd import StrideDriver
from hdforge.spec.errors import InputError
from hdforge.spec.registers import WORD_BYTES
from hdforge.spec.stridehd_core import Register
from hdforge.tb.common.cover import CoverPoints, high, waits
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.registers import (
    check_decoding,
    check_register,
    check_resets_in_accesses,
    check_turns,
    write_word,
)
from hdforge.tb.stridehd.core import CoreBench
from hdforge.tb.stridehd.stimulus import corner_images, load_spec

COVER = CoverPoints(
    "a stop in the middle of a frame",
    "a read and a write wait together",
    "a write response waits for BREADY",
    "read data waits for RREADY",
)
reaches_every_cover_point = COVER.closing_test()


@cocotb.test(**TIMEOUT)
async def takes_no_pixels_until_it_is_loaded(dut: Any) -> None:
    bench = CoreBench(dut)
    await bench.start()
    images = corner_images(bench.model, 3)
    bench.send(images)
    await bench.expect_silence(3 * bench.spec.beats + 100)
    await bench.load(bench.model)
    await bench.expect(images)


@cocotb.test(**TIMEOUT)
async def runs_retrained_tables(dut: Any) -> None:
    bench = await CoreBench(dut, idle=0.4, back_pressure=0.4).started()
    COVER.watch(dut, "a write response waits for BREADY", lambda: waits(dut, "s_axil_b"))
    COVER.watch(dut, "read data waits for RREADY", lambda: waits(dut, "s_axil_r"))
    await bench.check(5)
    await bench.load(replace(bench.model, tables=~bench.model.tables))
    await bench.check(5)


@cocotb.test(**TIMEOUT)
async def stopping_spoils_no_frame(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    driver = await bench.host(lambda: StrideDriver(bench, bench.model))
    spec, _ = load_spec()
    images = corner_images(bench.model, 60)
    bench.send(images)
    for cycles in range(1, 9):
        await ClockCycles(dut.aclk, cycles)
        # Queued together, so that the table access follows the stop as closely as it can.
        bench.master.init_write(Register.RUN, bytes(WORD_BYTES))
        await ClockCycles(dut.aclk, 2)
        assert not await bench.refuses_read(spec.table_base)
        COVER.note(
            "a stop in the middle of a frame", waits(dut, "s_axis_t") and not high(dut.s_axis_tlast)
        )
        await bench.host(driver.start)
    await bench.expect(images)


@cocotb.test(**TIMEOUT)
async def refuses_bad_accesses(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    spec, _ = load_spec()
    driver = await bench.host(lambda: StrideDriver(bench, bench.model))
    assert await bench.refuses_write(spec.table_base, b"\xff" * WORD_BYTES)
    assert await bench.refuses_read(spec.table_base)
    await bench.host(driver.stop)
    assert await bench.refuses_write(spec.table_base, b"\xff")
    assert await bench.refuses_write(Register.SHAPE)
    assert await bench.refuses_read(Register.RUN + WORD_BYTES)
    if spec.table_words * WORD_BYTES < spec.table_base:
        assert await bench.refuses_write(spec.table_base + spec.table_words * WORD_BYTES)
    assert np.array_equal(await bench.host(driver.read_tables), bench.model.tables)


@cocotb.test(**TIMEOUT)
async def keeps_its_tables_through_a_reset_in_an_access(dut: Any) -> None:
    bench, (spec, _) = CoreBench(dut), load_spec()
    ones = replace(bench.model, tables=bench.model.tables | True)
    await bench.start()
    await bench.load(ones)
    await write_word(bench, Register.RUN, 0)
    last = spec.table_base + (spec.table_words - 1) * WORD_BYTES
    # Any other word that this reaches is spoilt.
    await write_word(bench, last, 0)
    driver = await bench.host(lambda: StrideDriver(bench, ones))
    before = await bench.host(driver.read_tables)
    await check_resets_in_accesses(bench, {last: 0})
    assert np.array_equal(await bench.host(driver.read_tables), before)


@cocotb.test(**TIMEOUT)
async def has_only_its_registers_and_tables(dut: Any) -> None:
    bench = await CoreBench(dut).started()
    spec, _ = load_spec()
    both = dut.s_axil_arvalid, dut.s_axil_awvalid
    COVER.watch(dut, "a read and a write wait together", lambda: high(*both))
    await check_register(bench, Register.RUN, kept=1)
    await check_turns(bench, Register.RUN)
    tables = range(spec.table_base, spec.table_base + spec.table_words * WORD_BYTES, WORD_BYTES)
    await check_decoding(
        bench,
        [*Register, tables[0], tables[-1]],
        readable=lambda at: at in list(Register) or at in tables,
        writable=lambda at: at == Register.RUN or at in tables,
    )
    await write_word(bench, Register.RUN, 1)
    await bench.check(5)


@cocotb.test(expect_error=InputError, **TIMEOUT)
async def driver_refuses_a_model_with_other_thresholds(dut: Any) -> None:
    bench = CoreBench(dut)
    await bench.start()
    await bench.load(replace(bench.model, thresholds=bench.model.thresholds ^ 1))
