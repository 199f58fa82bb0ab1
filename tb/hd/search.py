from typing import Any

import cocotb
import numpy as np

from hdforge.golden.hd.search import distances, pack
from hdforge.spec.params import field_bits
from hdforge.spec.registers import WORD_BITS
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.hd.block import BlockBench, as_rows


@cocotb.test(**TIMEOUT)
async def measures_distances_from_zero_to_d(dut: Any) -> None:
    bench = BlockBench(dut)
    spec, rng = bench.spec, generator()
    await bench.start("start", "exemplars_start", buffer=("row", "vector"))
    exemplars = rng.random((spec.class_slots, spec.shape.dimensions)) < 0.5
    stored = {
        label << field_bits(spec.words) | index: word
        for label, exemplar in enumerate(exemplars)
        for index, word in enumerate(as_rows(exemplar, WORD_BITS))
    }
    for address, word in stored.items():
        await bench.access("exemplars", address, word)
    assert {address: int(await bench.access("exemplars", address)) for address in stored} == stored

    vectors = [exemplars[0], ~exemplars[0], *(rng.random(exemplars.shape) < 0.5)]
    for vector, classes in zip(vectors, [1, 2, *range(spec.class_slots, 0, -1)], strict=True):
        bench.rows, dut.last_label.value = as_rows(vector, spec.search_bits), classes - 1
        await bench.pulse("start")
        expected = distances(pack(np.array(vector)), pack(exemplars[:classes]))
        assert await bench.receive_classes() == expected.tolist()
