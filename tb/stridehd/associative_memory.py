from typing import Any

import cocotb
import numpy as np

from hdforge.golden.stridehd.associative_memory import lookup
from hdforge.tb.common.flow import TIMEOUT, FlowBench, payload
from hdforge.tb.common.words import as_number, generator
from hdforge.tb.stridehd.stimulus import load_spec


@cocotb.test(**TIMEOUT)
async def reads_every_entry_through_every_port(dut: Any) -> None:
    spec, latency = load_spec()
    model = spec.model
    in_order = np.tile(np.arange(1 << model.address_bits), (spec.lookups, 2))
    addresses = generator().permuted(in_order, axis=1).T.astype(np.uint16)
    entries = lookup(
        addresses.reshape(len(addresses), model.patterns, model.rows, -1), model.tables
    )
    bench = FlowBench(dut, inputs=payload("i", spec.lookups), outputs=payload("o", spec.lookups))
    await bench.check(
        addresses.tolist(),
        [list(map(as_number, frame.reshape(spec.lookups, -1))) for frame in entries],
        latency=latency,
    )
