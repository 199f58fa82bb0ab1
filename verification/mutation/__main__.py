"""Inject seeded faults into each synthesised core, and count those that its benches catch."""

import argparse
import logging
import sys
from collections import Counter, defaultdict
from collections.abc import Mapping
from pathlib import Path

import yaml
from presets import PRESETS
from tabulate import tabulate

from hdforge.progress import log
from hdforge.spec.errors import CheckError, InputError
from verification.mutation.campaign import Fate, run_campaign

PROGRAM = "python -m verification.mutation"
LEAST_CAUGHT = 0.98
# The same number for each core; the parallel StrideHD core has two presets.
MUTANTS = {"constant": 21, "loadable": 21, "folded": 42, "hd": 42, "nnpe": 42, "system": 42}
MOST_TIMES = 100
ARGUMENTS = Path(__file__).with_name("arguments.yaml")


def _share_caught(fates: Counter[Fate]) -> float:
    """Of those that are not shown to be equivalent."""
    changing = fates.total() - fates[Fate.PROVED] - fates[Fate.ARGUED]
    return fates[Fate.CAUGHT] / changing if changing else 1


def report(by_core: Mapping[str, Counter[Fate]]) -> bool:
    """Print a row for each core, and return whether the whole is good enough."""
    total = sum(by_core.values(), Counter())
    rows = [
        [core, fates.total(), *(fates[fate] for fate in Fate), f"{_share_caught(fates):.1%}"]
        for core, fates in {**by_core, "All": total}.items()
    ]
    headers = ["Core", "Mutants", *(fate.capitalize() for fate in Fate), "Share caught"]
    print(tabulate(rows, headers, tablefmt="github"))
    return _share_caught(total) >= LEAST_CAUGHT and not total[Fate.BROKE]


def main(arguments: list[str] | None = None) -> int:
    parser = argparse.ArgumentParser(prog=PROGRAM, description=__doc__)
    add = parser.add_argument
    add("--preset", choices=PRESETS, action="append", help="default: all")
    add("--seed", type=int, default=1, help="another seed draws other faults")
    add("--times", type=int, default=1, metavar="K", help="draw K times as many faults")
    add("--mutant", type=int, nargs="+", default=[], metavar="N", help="only these, from 1")
    given = parser.parse_args(arguments)
    names = given.preset or list(PRESETS)
    if not 1 <= given.times <= MOST_TIMES:
        parser.error(f"--times takes 1 to {MOST_TIMES}")
    most = given.times * min(MUTANTS[name] for name in names)
    if not all(1 <= number <= most for number in given.mutant):
        parser.error(f"--mutant takes 1 to {most}")

    reasons = yaml.safe_load(ARGUMENTS.read_text(encoding="utf-8"))
    by_core: dict[str, Counter[Fate]] = defaultdict(Counter)
    for name in names:
        log.info("Mutating %s", name)
        preset = PRESETS[name]()
        draw = {"count": given.times * MUTANTS[name], "seed": given.seed, "only": given.mutant}
        try:
            verdicts = run_campaign(preset, arguments=reasons.get(name, {}), **draw)
        except (CheckError, InputError) as error:
            log.error("%s: %s", name, error)
            return 1
        by_core[preset.core].update(verdict.fate for verdict in verdicts)
        for each in (verdict for verdict in verdicts if verdict.fate != Fate.CAUGHT):
            drawn = f"--preset {name} --seed {given.seed} --times {given.times}"
            again = f"{PROGRAM} {drawn} --mutant {each.number}"
            print(f"{each.fate}: {each.fault}\n    {again}", flush=True)
    return 0 if report(by_core) else 1


if __name__ == "__main__":
    logging.basicConfig(format="%(message)s")
    log.setLevel(logging.INFO)
    sys.exit(main())
