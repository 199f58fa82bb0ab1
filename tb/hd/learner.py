from typing import Any

import cocotb

from hdforge.driver.bus import bits_to_words
from hdforge.golden.hd.learner import bundle, exemplar
from hdforge.rtl.hd.learner import Change, pass_port
from hdforge.spec.params import field_bits
from hdforge.spec.registers import WORD_BITS
from hdforge.tb.common.flow import TIMEOUT
from hdforge.tb.common.words import generator
from hdforge.tb.hd.block import BlockBench, as_rows


@cocotb.test(**TIMEOUT)
async def bundles_saturates_and_commits(dut: Any) -> None:
    bench = BlockBench(dut)
    spec, rng = bench.spec, generator()
    limits, bank = spec.shape.counter_range, spec.hardware.counter_banks - 1
    first = bank << field_bits(spec.counter_words)
    await bench.start("passes_start", "counters_start", buffer=("row", "vector"))
    low, high = limits
    counters = rng.choice([low, low + 1, -1, 0, 1, high - 1, high], spec.words * WORD_BITS)
    counters = counters.astype("<i2")
    for index, word in enumerate(counters.view("<u4").tolist()):
        await bench.access("counters", first + index, word)

    for change in (Change.NONE, Change.ADD, Change.ADD, Change.SUBTRACT, Change.CLEAR, Change.ADD):
        vector, commit = rng.random(len(counters)) < 0.5, change != Change.CLEAR
        order = {"change": change, "bank": bank, "commit": commit, "label": 1}
        dut.passes_order.value = pass_port(spec).members["order"].shape.const(order).as_bits()
        bench.rows, committed = as_rows(vector, spec.search_bits), {}
        await bench.pulse("passes_start")
        while not int(dut.passes_done.value):
            if int(dut.exemplars_start.value):
                committed[int(dut.exemplars_address.value)] = int(dut.exemplars_write_data.value)
            await bench.tick()

        if change in (Change.ADD, Change.SUBTRACT):
            counters = bundle(counters, vector ^ (change == Change.SUBTRACT), limits)
        counters *= change != Change.CLEAR
        words = enumerate(bits_to_words(exemplar(counters)).tolist(), 1 << field_bits(spec.words))
        assert committed == (dict(words) if commit else {})
        read = [int(await bench.access("counters", first + at)) for at in range(spec.counter_words)]
        assert read == counters.view("<u4").tolist()
