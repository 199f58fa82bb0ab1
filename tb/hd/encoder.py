from typing import Any

import cocotb
import numpy as np

from hdforge.driver.bus import words_to_bits
from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.hd.item_memory import item_vectors
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.hd.block import BlockBench, as_rows, corner_frames


@cocotb.test(**TIMEOUT)
async def gives_golden_vectors_ties_included(dut: Any) -> None:
    bench = BlockBench(dut)
    spec, shape = bench.spec, bench.spec.shape
    await bench.start("i_waiting", "i_marks", buffer=("i_row", "i_data"))
    dut.o_has_room.value = 1
    frames = corner_frames(spec, 6)
    for frame, expected in zip(frames, Encoder(spec.model)(frames), strict=True):
        level_bits = np.unpackbits(frame[:, None], axis=1, bitorder="little")[
            :, -shape.level_bits :
        ]
        bench.rows = as_rows(level_bits.ravel() > 0, len(dut.i_data))
        dut.i_waiting.value, words = 1, {}
        while not int(dut.o_publish.value):
            if int(dut.o_write.value):
                words[int(dut.o_index.value)] = int(dut.o_data.value)
            await bench.tick()
        dut.i_waiting.value = 0
        await bench.tick()
        in_order = np.array([words[index] for index in range(spec.words)], np.uint32)
        assert np.array_equal(words_to_bits(in_order, shape.dimensions), expected)

    positions, levels = item_vectors(spec.model)
    tied = 2 * (positions ^ levels[0]).sum(axis=0) == shape.features
    assert tied.any() or shape.features % 2, "the all-zero frame should have had a tie"
