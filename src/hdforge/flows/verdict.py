"""What a simulation showed: mismatches, where the first one arose, and cycles."""

from collections.abc import Callable, Mapping, Sequence
from itertools import zip_longest

from hdforge.flows.requests import Report
from hdforge.tb.harness import Record

_NO_RESULT = "no result"


def verdict(
    expected: Sequence[object],
    got: Sequence[object | None],
    *,
    first: int,
    find_stage: Callable[[int], str],
) -> Report:
    """A result that is missing, surplus or has unknown bits (None) is a mismatch too."""
    pairs = list(zip_longest(expected, got, fillvalue=_NO_RESULT))
    wrong = [index for index, (golden, rtl) in enumerate(pairs) if golden != rtl]
    report: Report = {"samples": len(expected), "mismatches": len(wrong)}
    if wrong:
        golden, rtl = pairs[wrong[0]]
        sample = min(wrong[0], len(expected) - 1)
        report["first_mismatch"] = {
            "sample": first + sample,
            "stage": find_stage(sample),
            "golden": golden,
            "rtl": "an invalid result" if rtl is None else rtl,
        }
    return report


def first_differing_stage(
    expected: Mapping[str, Sequence[int]], probed: Mapping[str, Sequence[int | None]]
) -> str:
    return next((stage for stage in expected if expected[stage] != probed[stage]), "output")


def timing(record: Record, *, per: str, warm_up: int = 0) -> Report:
    """The sustained rate after `warm_up` results, and the first frame's last beat to its result."""
    cycles = [result.cycle for result in record.results]
    steady = cycles[warm_up:]
    rate = (steady[-1] - steady[0]) / (len(steady) - 1) if len(steady) > 1 else None
    return {
        f"cycles_per_{per}": int(rate) if rate and rate.is_integer() else rate,
        "latency_cycles": cycles[0] - record.frame_ends[0]
        if cycles and record.frame_ends
        else None,
    }
