"""One function for each verb of the command line. Each returns the report that `--json` writes.

A model is a `Model`, a path, or the name of a shipped model. Bad input raises `InputError`.
"""

import functools
import shutil
import tempfile
from collections.abc import Callable, Mapping, Sequence
from importlib import import_module
from os import PathLike
from pathlib import Path
from types import ModuleType
from typing import Any, ParamSpec, TypeVar

from hdforge import modelfile
from hdforge.export import Export, check_export_folder, read_export, top_name, write_export
from hdforge.files import atomic_write, prepare_output, prepare_report
from hdforge.flows.requests import Report, SimRequest, TrainRequest
from hdforge.progress import log
from hdforge.shipped import DEFAULT_MODEL, shipped_models
from hdforge.spec.errors import InputError
from hdforge.spec.model import Model
from hdforge.spec.params import require
from hdforge.tools import SIMULATORS, find_simulator

Location = str | PathLike[str]
Settings = Mapping[str, Any]

TRAINABLE = ("stridehd",)
# Icarus is some hundred times slower.
DEFAULT_SAMPLES = {"verilator": 300, "icarus": 100}

_P = ParamSpec("_P")
_R = TypeVar("_R")


def _verb(function: Callable[_P, _R]) -> Callable[_P, _R]:
    """A file that cannot be read or written is bad input like any other."""

    @functools.wraps(function)
    def checked(*args: _P.args, **kwargs: _P.kwargs) -> _R:
        try:
            return function(*args, **kwargs)
        except OSError as error:
            raise InputError.from_os_error(error) from None

    return checked


def _software(kind: str) -> ModuleType:
    return import_module(f"hdforge.flows.{kind}")


def _hardware(kind: str) -> ModuleType:
    """Apart from the software, because Amaranth and cocotb are slow to import."""
    return import_module(f"hdforge.flows.{kind}_rtl")


@_verb
def load_model(model: Model | Location) -> Model:
    if isinstance(model, Model):
        return model
    path, shipped = Path(model), shipped_models()
    if not path.is_file() and str(model) in shipped:
        path = shipped[str(model)]
    require(path.exists(), f"{model}: no such file; the shipped models are {', '.join(shipped)}")
    return modelfile.load_model(path)


@_verb
def train_model(
    kind: str,
    data: Location,
    *,
    out: Location,
    preset: str | None = None,
    config: Location | Settings | None = None,
    seed: int | None = None,
    like: Model | Location | None = None,
) -> Report:
    """`config` overrides the preset. `like` keeps all of that model but its tables."""
    require(kind in TRAINABLE, f"cannot train '{kind}'; the kinds are {', '.join(TRAINABLE)}")
    request = TrainRequest(
        data=Path(data),
        preset=preset,
        config=Path(config) if isinstance(config, str | PathLike) else config,
        seed=seed,
        like=None if like is None else load_model(like),
    )
    require(request.like is None or request.like.kind == kind, f"{like}: not a {kind} model")
    _prepare_model_output(Path(out))
    model, report = _software(kind).train(request)
    modelfile.save_model(model, Path(out))
    return {"model": str(out), **info(model), **report}


def _prepare_model_output(out: Path) -> None:
    """A slip such as `--out data.npz` must not cost the user a file."""
    prepare_output(out)
    require(
        not out.is_file() or not out.stat().st_size or modelfile.is_model_file(out),
        f"{out}: exists and is not a model file; choose another name, or delete it",
    )


def info(model: Model | Location) -> Report:
    """Shape, size in bits, and predicted cycles with the default hardware settings."""
    model = load_model(model)
    return {"kind": model.kind, **_software(model.kind).info(model)}


@_verb
def evaluate(model: Model | Location, data: Location) -> Report:
    """The golden model's accuracy on the test part of `data`."""
    model = load_model(model)
    return _software(model.kind).evaluate(model, Path(data))


@_verb
def predict(model: Model | Location, inputs: Location | Sequence[Location]) -> Report:
    """The golden model's classes for unlabelled input."""
    model = load_model(model)
    paths = [inputs] if isinstance(inputs, str | PathLike) else inputs
    return _software(model.kind).predict(model, [Path(path) for path in paths])


def _generate(model: Model, settings: Settings | None, name: str | None = None) -> Export:
    top = top_name(name or model.kind)
    log.info("generating %s", top)
    return _hardware(model.kind).generate(model, settings or {}, top=top)


@_verb
def export_verilog(
    model: Model | Location,
    out: Location,
    *,
    settings: Settings | None = None,
    name: str | None = None,
) -> Report:
    """Write Verilog whose modules all start with `name`, and return its manifest."""
    check_export_folder(Path(out))
    generated = _generate(load_model(model), settings, name)
    write_export(generated, Path(out))
    return generated.manifest


@_verb
def simulate(
    model: Model | Location,
    *,
    data: Location | None = None,
    samples: int | None = None,
    first: int = 0,
    simulator: str = "verilator",
    settings: Settings | None = None,
    rtl: Location | None = None,
    waves: Location | None = None,
) -> Report:
    """Compare the RTL with the golden model; the report's `mismatches` says how that went.

    `rtl` is an export folder to simulate in place of fresh Verilog. `waves` names a VCD file.
    """
    from hdforge.tb.runner import WAVES_FILE

    model = load_model(model)
    require(not (rtl and settings), "an export has its settings built in; leave out --set")
    if waves:
        prepare_report(Path(waves))
    tool = find_simulator(simulator)
    with tempfile.TemporaryDirectory(prefix="hdforge-sim-") as folder:
        request = SimRequest(
            data=None if data is None else Path(data),
            first=first,
            samples=DEFAULT_SAMPLES[simulator] if samples is None else samples,
            simulator=simulator,
            waves=bool(waves),
            folder=Path(folder),
        )
        flow = _hardware(model.kind)
        stimulus = flow.stimulus(model, request)
        design = read_export(Path(rtl)) if rtl else _generate(model, settings)
        require(design.facts["kind"] == model.kind, f"{rtl}: not a {model.kind} export")
        log.info("simulating %s in %s %s", design.top, simulator, tool.version)
        report = flow.simulate(model, design, stimulus, request)
        if waves:
            with (request.folder / WAVES_FILE).open("rb") as dump, atomic_write(Path(waves)) as out:
                shutil.copyfileobj(dump, out)
            report["waves"] = str(waves)
    return {
        "core": model.kind,
        "simulator": simulator,
        "simulator_version": tool.version,
        "hardware": design.facts["hardware"],
        **report,
    }


def self_check(*, simulator: str | None = None, samples: int | None = None) -> Report:
    """Simulate the shipped models on the shipped images, as `make sim` does."""
    runs = [
        {"model": DEFAULT_MODEL, **simulate(DEFAULT_MODEL, simulator=name, samples=samples)}
        for name in ([simulator] if simulator else SIMULATORS)
    ]
    totals = {key: sum(run[key] for run in runs) for key in ("samples", "mismatches")}
    return {**totals, "runs": runs}


@_verb
def synthesise(
    model: Model | Location, *, target: str = "xcup", settings: Settings | None = None
) -> Report:
    """Area and logic depth of the exported Verilog, from Yosys."""
    from hdforge.synth import yosys

    design = _generate(load_model(model), settings)
    with tempfile.TemporaryDirectory(prefix="hdforge-export-") as folder:
        write_export(design, Path(folder))
        return {**design.facts, **yosys.synthesise(Path(folder), target=target)}


@_verb
def compare(reports: Sequence[Location]) -> Report:
    """Synthesis reports side by side, with ratios to the first."""
    from hdforge.synth.compare import compare_reports

    return compare_reports([Path(report) for report in reports])
