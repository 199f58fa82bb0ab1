"""Every verb on every kind of model, as a command and as a call, at two sizes.

HDFORGE_DATA=/path/to/data PYTHONPATH=. python benchmarks/verbs.py [PATTERN] [--work DIR]
"""

import argparse
import json
import os
import re
import shutil
import sys
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from functools import partial
from http.server import HTTPServer, SimpleHTTPRequestHandler
from pathlib import Path

from tabulate import tabulate

from benchmarks.verbs_parts import meters
from benchmarks.verbs_parts.jobs import JOBS, SCALES, Job
from benchmarks.verbs_parts.meters import Cost

# For each route, the cost at each scale.
Costs = dict[str, list[Cost]]

ROUTES = {"command": meters.command, "call": meters.call}
FIRST_SIM = "sim, first"
# Growth is flagged beyond this many times the job's own, from figures above the noise.
MARGIN = 1.25
NOISE = {"cpu": 0.05, "mebibytes": 8}


def measure(job: Job, routes: Sequence[str], server: str) -> Costs:
    costs: Costs = {}
    for scale in job.scales:
        arguments = job.arguments(scale, server=server)
        meters.prepare(arguments)
        arguments = [str(each) for word in arguments for each in _expanded(word)]
        for route in (route for route in routes if route == "command" or job.has_call):
            if job.name == FIRST_SIM:
                _remove("cache")
                cost = ROUTES[route](arguments)
            else:
                cost = _with_builds(partial(ROUTES[route], arguments))
            costs.setdefault(route, []).append(cost)
    return costs


def _expanded(word: str) -> list[Path] | list[str]:
    return sorted(Path().glob(word)) if "*" in word else [word]


def _with_builds(run: Callable[[], Cost]) -> Cost:
    """Compiled code is reused, and nothing else: a run that compiled some is repeated."""
    for _ in range(2):
        _remove("out", "cache/video-features", "cache/video-backbones")
        builds = _builds()
        cost = run()
        if builds == _builds():
            break
    return cost


def _builds() -> set[Path]:
    return {*Path("cache").glob("builds/*"), *Path("cache").glob("numba/*/*.nbc")}


def _remove(*folders: str) -> None:
    for folder in folders:
        shutil.rmtree(folder, ignore_errors=True)


def outgrowing(costs: Costs) -> list[str]:
    """The figures that grow faster than the job."""
    return [
        f"{route}'s {'time' if figure == 'cpu' else 'memory'}"
        for route, (usual, *larger) in costs.items()
        for figure, noise in NOISE.items()
        for cost in larger
        if getattr(cost, figure) > MARGIN * SCALES[-1] * max(getattr(usual, figure), noise)
    ]


def table(results: dict[Job, Costs], clock: str) -> str:
    def cell(costs: Sequence[Cost], figure: str, form: str) -> str:
        return " / ".join(format(getattr(cost, figure), form) for cost in costs)

    rows = [
        [
            job.name,
            job.size,
            *(cell(costs.get(route, ()), clock, ".2f") for route in ROUTES),
            *(cell(costs.get(route, ()), "mebibytes", ",.0f") for route in ROUTES),
        ]
        for job, costs in results.items()
    ]
    headers = ["Job", "Usual size", "Command, s", "Call, s", "Command, MiB", "Call, MiB added"]
    return tabulate(rows, headers, "github", disable_numparse=True)


class _QuietHandler(SimpleHTTPRequestHandler):
    def log_message(self, *_: object) -> None:
        pass


@contextmanager
def serving(folder: Path) -> Iterator[str]:
    with HTTPServer(("127.0.0.1", 0), partial(_QuietHandler, directory=folder)) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("pattern", nargs="?", default="", help="a regular expression for job names")
    parser.add_argument("--route", choices=ROUTES, help="default: both")
    parser.add_argument("--clock", choices=["cpu", "wall"], default="cpu", help="for the table")
    parser.add_argument("--work", type=Path, default=Path("build/verbs"), help="inputs and cache")
    options = parser.parse_args()
    jobs = [job for job in JOBS if re.search(options.pattern, job.name)]
    if not jobs:
        parser.error(f"no such job; the jobs are: {'; '.join(job.name for job in JOBS)}")
    if "HDFORGE_DATA" not in os.environ:
        parser.error("set HDFORGE_DATA to a folder that holds mnist and fashion-mnist")

    data, work = Path(os.environ["HDFORGE_DATA"]).absolute(), options.work.absolute()
    if not (work / "costs.jsonl").exists() and any(work.glob("*")):
        parser.error(f"{work}: holds other files; give --work an empty folder")
    work.mkdir(parents=True, exist_ok=True)
    # The jobs run in `work`, where a relative PYTHONPATH would find nothing.
    paths = os.environ.get("PYTHONPATH", "").split(os.pathsep)
    os.environ["PYTHONPATH"] = os.pathsep.join(str(Path(path).absolute()) for path in paths)
    os.environ |= {"HDFORGE_DATA": str(data), "HDFORGE_CACHE": str(work / "cache")}
    os.environ["NUMBA_CACHE_DIR"] = str(work / "cache/numba")
    # Idle threads spin, which would count as CPU time.
    os.environ |= {"OMP_NUM_THREADS": "1", "OPENBLAS_NUM_THREADS": "1"}
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.chdir(work)

    results = {}
    with serving(work) as server, Path("costs.jsonl").open("a") as record:
        for job in jobs:
            print(job.name, file=sys.stderr)
            results[job] = measure(job, [options.route] if options.route else [*ROUTES], server)
            costs = {route: [c._asdict() for c in each] for route, each in results[job].items()}
            print(json.dumps({"job": job.name, **costs}), file=record, flush=True)
    print(table(results, options.clock))
    flagged = [f"{job.name}: {what}" for job in jobs for what in outgrowing(results[job])]
    print("\nGrows faster than its job:", "; ".join(flagged) or "nothing")


if __name__ == "__main__":
    main()
