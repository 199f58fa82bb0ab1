"""What a simulation showed: mismatches, where the first one arose, and cycles."""

from collections.abc import Callable, Mapping, Sequence

from hdforge.flows.requests import Report
from hdforge.tb.harness import Record

_MOST_STALLED = 64


def verdict(
    samples: int, wrong: Sequence[int], first: int, explain: Callable[[int], Report]
) -> Report:
    """`wrong` counts from the first sample simulated, which is number `first` of the data."""
    report: Report = {"samples": samples, "mismatches": len(wrong)}
    if wrong:
        report["first_mismatch"] = {"sample": first + wrong[0], **explain(wrong[0])}
    return report


def first_differing_stage(expected: Mapping[str, object], observed: Mapping[str, object]) -> str:
    return next((stage for stage in expected if expected[stage] != observed[stage]), "output")


def steady_results(total: int) -> int:
    """The results that come at full speed, to be timed. The rest meet idles and back-pressure."""
    return total - min(total // 3, _MOST_STALLED)


def timing(record: Record, *, results: int, warm_up: int = 0) -> Report:
    """Cycles between the first `results` results, and from the first frame's end to its result.

    The first `warm_up` results are left out, if two remain.
    """
    cycles = [result.cycle for result in record.results[:results]]
    steady = cycles[warm_up:] if len(cycles) > warm_up + 1 else cycles
    rate = (steady[-1] - steady[0]) / (len(steady) - 1) if len(steady) > 1 else None
    latency = cycles[0] - record.frame_ends[0] if cycles and record.frame_ends else None
    return {"cycles": int(rate) if rate and rate.is_integer() else rate, "latency_cycles": latency}
