from typing import Any

import cocotb
import numpy as np

from hdforge.golden.stridehd.argmax import argmax
from hdforge.tb.common.flow import TIMEOUT, FlowBench, payload
from hdforge.tb.common.words import generator
from hdforge.tb.stridehd.expected import result_word
from hdforge.tb.stridehd.stimulus import load_spec


@cocotb.test(**TIMEOUT)
async def picks_the_first_of_the_best(dut: Any) -> None:
    spec, latency = load_spec()
    classes, bits, rng = spec.classes, spec.model.score_bits, generator()
    most = (1 << bits) - 1
    each_wins = np.eye(classes, dtype=int) * most
    ties_from_each = np.triu(np.ones((classes, classes), int))
    close, wide = most - rng.integers(0, 2, (50, classes)), rng.integers(0, most + 1, (50, classes))
    scores = np.concatenate([0 * each_wins[:1], each_wins, ties_from_each, close, wide])
    pairs = zip(argmax(scores).tolist(), scores.tolist(), strict=True)
    await FlowBench(dut, inputs=payload("i", classes), outputs=["o_payload"]).check(
        scores.tolist(),
        [[result_word(label, row, score_bits=bits)] for label, row in pairs],
        latency=latency,
    )
