"""Runs cocotb benches on a design through cocotb-test, and reads their results."""

import logging
import os
import re
import signal
import warnings
from collections.abc import Callable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any
from unittest import mock
from xml.etree import ElementTree

from cocotb_test import simulator as cocotb_test

from hdforge.spec.errors import CheckError
from hdforge.tb.builds import Options, build_folder, build_options, ensure_built
from hdforge.tb.process import cause, execute
from hdforge.tools import Simulator, find_simulator

WAVES_FILE = "dump.vcd"
COVERAGE_FILE = "coverage.dat"


class BenchError(CheckError):
    """The simulator ran to its end, and tests failed. `raised` names each one's exception."""

    def __init__(self, message: str, raised: Mapping[str, str] | None = None) -> None:
        super().__init__(message)
        self.raised = dict(raised or {})


def run_bench(
    bench: str,
    *,
    sources: Mapping[str, str],
    top: str,
    simulator: str,
    folder: Path,
    waves: bool = False,
    coverage: bool = False,
    first_failure: bool = False,
    on_line: Callable[[str], None] = lambda line: None,
) -> int:
    """Run every test of the cocotb module `bench` in `folder`, and return how many passed.

    `sources` maps file names to Verilog. With `waves`, `folder` gets `WAVES_FILE`, and with
    `coverage`, in Verilator, `COVERAGE_FILE`. With `first_failure`, no test follows a failed one.
    """
    tool = find_simulator(simulator)
    options = build_options(tool, waves=waves, coverage=coverage)
    build = build_folder(tool, sources, top, options)
    results = folder / "results.xml"
    results.unlink(missing_ok=True)
    with _cocotb_test(tool, bench, sources, top, build, options) as job:
        ensure_built(job, tool, sources, top, build)
        job.env["COCOTB_RESULTS_FILE"] = str(results)
        job.env["COCOTB_MAX_FAILURES"] = str(int(first_failure))
        log = execute(job.build_command()[-1], folder, job.env, on_line)
    cases = list(ElementTree.parse(results).iter("testcase")) if results.exists() else []
    raised = {
        case.attrib["name"]: _exception(outcome)
        for case in cases
        for outcome in case
        if outcome.tag in ("failure", "error", "skipped")
    }
    if raised or not cases:
        names = ", ".join(raised) or "no test ran"
        # Earlier tests may have logged errors that they expected.
        ends = tuple(f".{name} failed" for name in raised)
        log = log[next((at for at, line in enumerate(log) if any(e in line for e in ends)), 0) :]
        raise BenchError(f"bench {bench} failed in {simulator} ({names}):\n{cause(log)}", raised)
    return len(cases)


def _exception(outcome: ElementTree.Element) -> str:
    """Of a group, the first: the others come from stopping the test's tasks."""
    grouped = re.search(r"^    \| (\w+)(:|$)", outcome.text or "", re.MULTILINE)
    return grouped[1] if grouped else outcome.get("type", outcome.tag)


@contextmanager
def _cocotb_test(
    tool: Simulator,
    bench: str,
    sources: Mapping[str, str],
    top: str,
    build: Path,
    options: Options,
) -> Iterator[Any]:
    """cocotb-test's commands and environment, without its changes to this process.

    Its own `run` would rebuild every time, and would replace Ctrl-C with a failed assertion.
    """
    inherited = {k: v for k, v in os.environ.items() if not k.startswith(("COCOTB_", "MAKE"))}
    with mock.patch.dict(os.environ, inherited | {"PATH": tool.search_path}, clear=True):
        with (
            mock.patch.object(signal, "signal"),
            mock.patch.object(logging, "basicConfig"),
            warnings.catch_warnings(),
        ):
            job = getattr(cocotb_test, tool.name.capitalize())(
                toplevel=top,
                module=bench,
                verilog_sources=[str(build / name) for name in sources],
                sim_build=str(build),
                timescale="1ns/1ps",
                seed=1,
                waves=False,
                force_compile=True,
                **options,
            )
        job.set_env()
        # Or cocotb has pytest load its plugins and recompile all that a bench imports, NumPy too.
        job.env["COCOTB_REWRITE_ASSERTION_FILES"] = f"tb/*.py {bench.replace('.', '/')}.py"
        job.env["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"
        yield job
