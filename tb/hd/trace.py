"""The HD core's inner stages, as the golden model gives them and as the probes show them.

A result holds only two distances, so these are watched in every run.
"""

from collections.abc import Iterator, Mapping, Sequence
from itertools import islice
from typing import Any

import numpy as np

from hdforge.driver.bus import bits_to_words, words_to_bits
from hdforge.golden.hd.classifier import Step
from hdforge.spec.hd_core import HdCoreSpec
from hdforge.tb.harness import Probe


def probes(path: str = "") -> list[Probe]:
    """`path` leads from the top module to the core."""
    return [
        Probe("encoder", f"{path}encoder.o_write", [f"{path}encoder.o_data"]),
        *(
            Probe(name, f"{path}{name}.o_valid", [f"{path}{name}.o_payload"])
            for name in ("search", "window")
        ),
    ]


def expected_stages(step: Step) -> dict[str, Any]:
    return {
        "encoder": bits_to_words(step.vector).tobytes(),
        "search": step.distances.tolist(),
        "window": step.sums.tolist(),
    }


def observed_stages(
    spec: HdCoreSpec, steps: Sequence[Step], probed: Mapping[str, Sequence[int | None]]
) -> Iterator[dict[str, Any]]:
    """One for each of `steps`, with None for whatever is unknown or missing."""
    logs = {name: iter(log) for name, log in probed.items()}
    for step in steps:
        words, vector = list(islice(logs["encoder"], spec.words)), None
        if len(words) == spec.words and None not in words:
            bits = words_to_bits(np.array(words, np.uint32), spec.shape.dimensions)
            vector = bits_to_words(bits).tobytes()
        stages: dict[str, Any] = {"encoder": vector}
        for name, width in (("search", spec.distance_bits), ("window", spec.sum_bits)):
            values = islice(logs[name], len(step.distances))
            stages[name] = [value and value % (1 << width) for value in values]
        yield stages


def least_total(sums: Sequence[Sequence[int | None]]) -> int | None:
    """The class with the least distance over these windows, unless one is unknown."""
    if not sums or not all(row and None not in row and len(row) == len(sums[0]) for row in sums):
        return None
    return int(np.array(sums).sum(axis=0).argmin())
