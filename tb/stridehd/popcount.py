from typing import Any

import cocotb
import numpy as np

from hdforge.golden.stridehd.popcount import popcount
from hdforge.tb.common.flow import TIMEOUT, FlowBench, payload
from hdforge.tb.common.words import generator
from hdforge.tb.stridehd.expected import vote_words
from hdforge.tb.stridehd.stimulus import load_spec


@cocotb.test(**TIMEOUT)
async def counts_from_no_votes_to_all(dut: Any) -> None:
    spec, latency = load_spec()
    model = spec.model
    shape = (100, model.patterns, len(model.placements), model.columns)
    votes = generator().random(shape) < np.linspace(0, 1, shape[0]).reshape(-1, 1, 1, 1)
    bench = FlowBench(dut, inputs=payload("i", spec.classes), outputs=payload("o", spec.classes))
    await bench.check(
        [vote_words(model, frame) for frame in votes],
        popcount(votes, model.votes_for, spec.classes).tolist(),
        latency=latency,
    )
