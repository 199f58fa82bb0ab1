from typing import Any

import cocotb

from hdforge.golden.hd.window import window_sums
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.hd.block import BlockBench


@cocotb.test(**TIMEOUT)
async def sums_the_last_frames_of_each_clip(dut: Any) -> None:
    bench = BlockBench(dut)
    shape, slots = bench.spec.shape, bench.spec.class_slots
    await bench.start("i_valid", "advance", "clear")
    for length, classes in ((1, 1), (3 * shape.window + 1, slots), (shape.window, 2), (2, slots)):
        clip = generator().integers(0, shape.dimensions + 1, (length, classes))
        clip[:, -1] = shape.dimensions
        await bench.pulse("clear")
        for frame, sums in enumerate(window_sums(clip, shape.window).tolist()):
            receiving = cocotb.start_soon(bench.receive_classes())
            await bench.send_classes(clip[frame].tolist())
            assert await receiving == sums
            await bench.pulse("advance")
            assert dut.frames.value == min(frame + 1, shape.window)
