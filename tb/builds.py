"""Builds a design for a simulator, once for each content, in the cache."""

import hashlib
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import cocotb
from filelock import FileLock

from hdforge.files import cache_folder, require_space
from hdforge.tb.process import execute
from hdforge.tools import Simulator

_KEPT_BUILDS = 256
# What Verilator compiles that does not depend on the design: most of a small build's time.
_RUNTIME_OBJECTS = "verilated*.o"

# Left to itself, Verilator passes over wide signals and those whose names start with "_".
_COVERAGE = [
    *("--coverage-line", "--coverage-toggle", "--coverage-underscore"),
    *("--coverage-max-width", "1024"),
]

Options = dict[str, list[str]]
_OPTIONS: dict[str, Options] = {
    "icarus": {"compile_args": ["-g2005"]},
    "verilator": {
        # Only the top's ports are public, so that Verilator may optimise all below.
        "compile_args": [
            *("--no-public-flat-rw", "--inline-mult", "0", "--output-split-cfuncs", "500"),
            *("--output-groups", "4", "--x-initial", "unique", "public.vlt"),
        ],
        "make_args": ["CXX=g++", "LINK=g++", "AR=ar", "OPT_FAST=-O1", "OPT_GLOBAL=-O1"],
        # Power-up state is random, and the same in every run.
        "plus_args": ["+verilator+rand+reset+2", "+verilator+seed+1"],
    },
}


def build_options(tool: Simulator, *, waves: bool, coverage: bool) -> Options:
    options = {key: list(values) for key, values in _OPTIONS[tool.name].items()}
    if waves:
        options.setdefault("plus_args", []).append("+waves" if tool.name == "icarus" else "--trace")
        # VCD, because FST needs zlib's headers.
        options["compile_args"] += ["--trace"] if tool.name == "verilator" else []
    if coverage:
        options["compile_args"] += _COVERAGE
        # A random power-up state would count as toggles.
        options["plus_args"].append("+verilator+rand+reset+0")
    return options


def build_folder(tool: Simulator, sources: Mapping[str, str], top: str, options: Options) -> Path:
    builds = cache_folder("builds")
    recipe = (tool.name, tool.version, cocotb.__file__, cocotb.__version__, options, top)
    return builds / hashlib.sha256(repr((recipe, dict(sources))).encode()).hexdigest()[:24]


def ensure_built(
    job: Any, tool: Simulator, sources: Mapping[str, str], top: str, build: Path
) -> None:
    """`job` is cocotb-test's, and gives the commands."""
    with FileLock(build.with_suffix(".lock")):
        if not (build / "complete").exists():
            try:
                _build(job, tool, sources, top, build)
            finally:
                # Icarus writes half a program to a full disk, and exits with 0.
                require_space(build.parent)
        (build / "complete").touch()


def _build(job: Any, tool: Simulator, sources: Mapping[str, str], top: str, build: Path) -> None:
    _evict(build.parent)
    shutil.rmtree(build)
    build.mkdir(exist_ok=True)
    # Icarus cannot take quotes in this path, and a killed compiler leaves its files here.
    environment = job.env | {"TMPDIR": str(build), "TMP": str(build)}
    for name, text in sources.items():
        (build / name).write_text(text, encoding="utf-8")
    if tool.name == "icarus":
        execute(job.build_command()[0], build, environment)
        return

    (build / "public.vlt").write_text(
        f'`verilator_config\npublic_flat_rw -module "{top}" -var "*"\n'
    )
    # make cannot take a path with spaces, and the user's environment may lie in one.
    installed, link = Path(cocotb.__file__).parent, build / "cocotb"
    link.symlink_to(installed)
    verilate, make, _ = job.build_command()
    execute([word.replace(str(installed), str(link)) for word in verilate], build, environment)

    traced = "-traced" if "--trace" in verilate else ""
    covered = "-covered" if _COVERAGE[0] in verilate else ""
    runtime = cache_folder("runtime") / f"{tool.version}{traced}{covered}"
    with FileLock(f"{runtime}.lock"):
        for shared in runtime.glob(_RUNTIME_OBJECTS):
            shutil.copyfile(shared, build / shared.name)
    execute([*make, f"-j{os.cpu_count()}"], build, environment)
    with FileLock(f"{runtime}.lock"):
        if not runtime.exists():
            (build / "runtime").mkdir()
            for compiled in build.glob(_RUNTIME_OBJECTS):
                compiled.rename(build / "runtime" / compiled.name)
            (build / "runtime").rename(runtime)
    for leftover in {*build.glob("Vtop*"), *build.glob("*.o")}:
        leftover.unlink()


def _evict(builds: Path) -> None:
    """Remove the builds that were used longest ago."""
    with FileLock(builds / "evict.lock"):
        marks = sorted(builds.glob("*/complete"), key=lambda mark: mark.stat().st_mtime)
        for mark in marks[:-_KEPT_BUILDS]:
            mark.unlink()
            shutil.rmtree(mark.parent, ignore_errors=True)
