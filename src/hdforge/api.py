"""One function for each verb of the command line. Each returns the report that `--json` writes.

A model is a `Model`, a path, or the name of a shipped model. Bad input raises `InputError`.
"""

import functools
import tempfile
from collections.abc import Callable, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from hdforge import modelfile
from hdforge.export import check_export_folder, read_export, write_export
from hdforge.files import prepare_output
from hdforge.flows.dispatch import (
    demonstrate_all,
    generate,
    hardware,
    run_simulation,
    sim_request,
    software,
)
from hdforge.flows.requests import Report, TrainRequest
from hdforge.shipped import DEMONSTRATIONS, shipped_models
from hdforge.spec.errors import InputError
from hdforge.spec.model import Model
from hdforge.spec.params import require
from hdforge.tools import SIMULATORS, find_simulator

Location = str | PathLike[str]
Settings = Mapping[str, Any]

TRAINABLE = ("stridehd", "hd", "video")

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
def save_model(model: Model, out: Location) -> None:
    _prepare_model_output(Path(out))
    modelfile.save_model(model, Path(out))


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
    model, report = software(kind).train(request)
    modelfile.save_model(model, Path(out))
    return {"model": str(out), **info(model), **report}


@_verb
def compile_onnx(
    network: Location,
    *,
    calibration: Location,
    out: Location,
    preset: str = "hydrate",
    settings: Settings | None = None,
    **options: Any,
) -> Report:
    """Quantise an ONNX network for the NNPE `preset`, changed by `settings`.

    The `options` are the fields of `hdforge.spec.compilation.Compilation`.
    """
    from hdforge.flows.nnpe_compile import compile_network

    _prepare_model_output(Path(out))
    engine = {"preset": preset, **(settings or {})}
    model, report = compile_network(Path(network), Path(calibration), engine, options)
    modelfile.save_model(model, Path(out))
    return {"model": str(out), **report}


def _prepare_model_output(out: Path) -> None:
    """A slip such as `--out data.npz` must not cost the user a file."""
    prepare_output(out)
    require(
        not out.is_file() or not out.stat().st_size or modelfile.is_model_file(out),
        f"{out}: exists and is not a model file; choose another name, or delete it",
    )


def info(model: Model | Location, *, disassemble: bool = False) -> Report:
    """Shape, size in bits, and predicted cycles with the default hardware settings."""
    model = load_model(model)
    flow = software(model.kind)
    require(not disassemble or hasattr(flow, "disassemble"), f"a {model.kind} model has no program")
    program = {"program": flow.disassemble(model)} if disassemble else {}
    return {"kind": model.kind, **flow.info(model), **program}


@_verb
def evaluate(model: Model | Location, data: Location) -> Report:
    """The golden model's accuracy on the test part of `data`."""
    model = load_model(model)
    return software(model.kind).evaluate(model, Path(data))


@_verb
def predict(
    model: Model | Location,
    inputs: Location | Sequence[Location],
    *,
    annotate: Location | None = None,
) -> Report:
    """The golden model's classes for unlabelled input. `annotate` names a video to write."""
    model = load_model(model)
    paths = [inputs] if isinstance(inputs, str | PathLike) else inputs
    require(not annotate or model.kind == "video", "--annotate needs a video model")
    options = {"annotate": Path(annotate)} if annotate else {}
    return software(model.kind).predict(model, [Path(path) for path in paths], **options)


@_verb
def learn(
    model: Model | Location,
    data: Location,
    *,
    label: str,
    out: Location,
    correct: bool = False,
    simulator: str | None = None,
    settings: Settings | None = None,
    waves: Location | None = None,
) -> Report:
    """Add the class `label`, or extend it; with `correct`, learn from wrong matches only.

    With `simulator` the RTL does the learning, and the model is saved if it equals the golden one.
    """
    model = load_model(model)
    flow = software(model.kind)
    require(hasattr(flow, "learn"), f"a {model.kind} model cannot learn; train it again instead")
    require(simulator or not (settings or waves), "--set and --waves need --sim")
    _prepare_model_output(Path(out))
    lesson = flow.read_lesson(model, Path(data), label=label) | {"correct": correct}
    learned, report = flow.learn(model, **lesson)
    if simulator:
        with sim_request(simulator=simulator, data=Path(data), waves=waves) as request:
            stimulus = hardware(model.kind).lesson(model, request, **lesson)
            report |= run_simulation(model, generate(model, settings), stimulus, request)
    if not report.get("mismatches"):
        modelfile.save_model(learned, Path(out))
    return {"model": str(out), **report}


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
    generated = generate(load_model(model), settings, name)
    write_export(generated, Path(out))
    return generated.manifest


@_verb
def simulate(
    model: Model | Location,
    *,
    data: Location | None = None,
    samples: int | None = None,
    first: int = 0,
    frames: int | None = None,
    simulator: str = "verilator",
    settings: Settings | None = None,
    rtl: Location | None = None,
    waves: Location | None = None,
) -> Report:
    """Compare the RTL with the golden model; the report's `mismatches` says how that went.

    `rtl` is an export folder to simulate in place of fresh Verilog. `waves` names a VCD file.
    """
    model = load_model(model)
    require(not (rtl and settings), "an export has its settings built in; leave out --set")
    with sim_request(
        data=None if data is None else Path(data),
        first=first,
        samples=samples,
        frames=frames,
        simulator=simulator,
        waves=waves,
    ) as request:
        stimulus = hardware(model.kind).stimulus(model, request)
        design = read_export(Path(rtl)) if rtl else generate(model, settings)
        require(design.facts["kind"] == model.kind, f"{rtl}: not a {model.kind} export")
        return run_simulation(model, design, stimulus, request)


@_verb
def self_check(
    *, simulator: str | None = None, samples: int | None = None, waves: Location | None = None
) -> Report:
    """Simulate the shipped models on the shipped images, as `make sim` does.

    With `waves`, it stops at the first run with a mismatch, and keeps the last run's waveform.
    """
    for tool in [simulator] if simulator else SIMULATORS:
        find_simulator(tool)
    jobs = [
        (name, tool, samples, waves)
        for name, tools in DEMONSTRATIONS.items()
        for tool in ([simulator] if simulator else SIMULATORS)
        if tool in tools
    ]
    runs = demonstrate_all(jobs, in_turn=bool(waves))
    totals = {key: sum(run[key] for run in runs) for key in ("samples", "mismatches")}
    return {**totals, "runs": runs}


@_verb
def synthesise(
    model: Model | Location,
    *,
    target: str = "xcup",
    settings: Settings | None = None,
    route: bool = False,
    device: str | None = None,
) -> Report:
    """Area and logic depth of the exported Verilog, from Yosys; with `route`, nextpnr's clock."""
    from hdforge.synth import routing, yosys

    require(route or device is None, "--device needs --route")
    part = routing.choose_device(target, device) if route else None
    design = generate(load_model(model), settings)
    with tempfile.TemporaryDirectory(prefix="hdforge-export-") as folder:
        write_export(design, Path(folder))
        report = {**design.facts, **yosys.synthesise(Path(folder), target=target)}
        return report | (routing.place_and_route(design, Path(folder), part) if part else {})


@_verb
def compare(reports: Sequence[Location]) -> Report:
    """Synthesis reports side by side, with ratios to the first."""
    from hdforge.synth.compare import compare_reports

    return compare_reports([Path(report) for report in reports])
