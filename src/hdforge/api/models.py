"""The verbs that make, describe and run models."""

from collections.abc import Sequence
from os import PathLike
from pathlib import Path
from typing import Any

from hdforge import modelfile
from hdforge.api.common import Location, Settings, verb
from hdforge.data.dataset import locate
from hdforge.data.parts import sole_source
from hdforge.files import prepare_output
from hdforge.flows.dispatch import (
    generate,
    hardware,
    run_simulation,
    sim_request,
    software,
)
from hdforge.flows.requests import Report, TrainRequest
from hdforge.progress import log
from hdforge.shipped import shipped_models
from hdforge.spec.config import read_yaml
from hdforge.spec.model import Model
from hdforge.spec.params import require

TRAINABLE = ("stridehd", "hd", "video")


@verb
def load_model(model: Model | Location) -> Model:
    if isinstance(model, Model):
        return model
    path, shipped = Path(model), shipped_models()
    if not path.is_file() and str(model) in shipped:
        path = shipped[str(model)]
    require(path.exists(), f"{model}: no such file; the shipped models are {', '.join(shipped)}")
    return modelfile.load_model(path)


@verb
def save_model(model: Model, out: Location) -> None:
    _prepare_model_output(Path(out))
    modelfile.save_model(model, Path(out))


@verb
def train_model(
    kind: str,
    data: Location,
    *,
    out: Location,
    preset: str | None = None,
    config: Location | Settings | None = None,
    seed: int | None = None,
    budget: str | int | None = None,
    like: Model | Location | None = None,
) -> Report:
    """`config` overrides the preset. `like` keeps all of that model but its tables.

    `budget` is the most that StrideHD's tables may take: bytes, or text such as "8KiB".
    """
    require(kind in TRAINABLE, f"cannot train '{kind}'; the kinds are {', '.join(TRAINABLE)}")
    config = Path(config) if isinstance(config, str | PathLike) else config
    if budget is not None:
        require(kind == "stridehd" and like is None, "--budget is for a new StrideHD model")
        require(not str(preset).startswith("paper-"), "--budget is not for the paper's presets")
        config = {**(read_yaml(config) if isinstance(config, Path) else config or {})}
        config["budget"] = budget
    request = TrainRequest(
        data=Path(data),
        preset=preset,
        config=config,
        seed=seed,
        like=None if like is None else load_model(like),
    )
    require(request.like is None or request.like.kind == kind, f"{like}: not a {kind} model")
    _prepare_model_output(Path(out))
    model, report = software(kind).train(request)
    modelfile.save_model(model, Path(out))
    return {"model": str(out), **info(model), **report}


@verb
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


@verb
def evaluate(model: Model | Location, data: Location) -> Report:
    """The golden model's accuracy on the test part of `data`."""
    model = load_model(model)
    return software(model.kind).evaluate(model, Path(data))


@verb
def predict(
    model: Model | Location,
    inputs: Location | Sequence[Location],
    *,
    annotate: Location | None = None,
) -> Report:
    """The golden model's classes for unlabelled input. `annotate` names a video to write."""
    model = load_model(model)
    paths = [Path(path) for path in ([inputs] if isinstance(inputs, str | PathLike) else inputs)]
    require(not annotate or model.kind == "video", "--annotate needs a video model")
    options = {"annotate": Path(annotate)} if annotate else {}
    report: Report = software(model.kind).predict(model, paths, **options)
    for path in paths:
        if model.kind != "video" and (source := sole_source(locate(path))):
            log.warning("%s: only %s was read", path, source)
    return report


@verb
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
