"""A preset's benches against each of its mutants, and what came of each."""

import tempfile
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from presets import Preset

from hdforge.progress import log
from hdforge.spec.errors import CheckError
from hdforge.tb.runner import BenchError
from verification.mutation.equivalence import prove_equivalent
from verification.mutation.netlist import SELECT_FILE, Netlist, inject

# How a bench or a driver objects to a core; the last two come of a code or a class that does not
# exist. Any other end of a test is the tools' own failure.
_OBJECTIONS = {"AssertionError", "CheckError", "InputError", "ValueError", "IndexError"}


class Fate(StrEnum):
    CAUGHT = "caught"
    PROVED = "proved equivalent"
    ARGUED = "argued equivalent"
    MISSED = "missed"
    BROKE = "tool failure"


@dataclass(frozen=True)
class Verdict:
    number: int
    fault: str
    fate: Fate
    detail: str = ""


def run_campaign(
    preset: Preset,
    *,
    count: int,
    seed: int,
    arguments: Mapping[str, str],
    only: Collection[int] = (),
) -> list[Verdict]:
    """`arguments` maps faults to reasons why they change nothing. A failing control raises."""
    with tempfile.TemporaryDirectory(prefix="hdforge-mutation-") as temporary:
        work = Path(temporary)
        netlist = inject(preset, count=count, seed=seed, work=work)
        _run_benches(preset, netlist, 0)
        verdicts = {}
        for number in only or netlist.faults:
            verdict = verdicts[number] = _try(preset, netlist, number)
            log.info("%d, %s: %s", number, verdict.fault, verdict.detail or "the benches pass")
        for number, verdict in verdicts.items():
            if verdict.fault in arguments and verdict.fate == Fate.CAUGHT:
                raise CheckError(f"the argument for {verdict.fault} is wrong: {verdict.detail}")
            if verdict.fault in arguments and verdict.fate == Fate.MISSED:
                verdicts[number] = Verdict(number, verdict.fault, Fate.ARGUED)
        survivors = [number for number, each in verdicts.items() if each.fate == Fate.MISSED]
        for number in prove_equivalent(survivors, preset.inner_cores, work=work):
            verdicts[number] = Verdict(number, netlist.faults[number], Fate.PROVED)
    return list(verdicts.values())


def _run_benches(preset: Preset, netlist: Netlist, number: int) -> None:
    for bench in preset.benches:
        with tempfile.TemporaryDirectory(prefix="hdforge-mutant-") as folder:
            Path(folder, SELECT_FILE).write_text(f"{number}\n")
            bench.run(netlist.verilog, Path(folder), first_failure=True)


def _try(preset: Preset, netlist: Netlist, number: int) -> Verdict:
    fault = netlist.faults[number]
    try:
        _run_benches(preset, netlist, number)
    except CheckError as error:
        raised = error.raised if isinstance(error, BenchError) else {}
        test, kind = next(iter(raised.items()), ("", ""))
        if kind in _OBJECTIONS:
            return Verdict(number, fault, Fate.CAUGHT, f"{kind} in {test}")
        return Verdict(number, fault, Fate.BROKE, str(error))
    return Verdict(number, fault, Fate.MISSED)
