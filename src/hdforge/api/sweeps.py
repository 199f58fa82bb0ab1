"""The verb that trains, evaluates and synthesises over a grid."""

import json
import os
from collections.abc import Iterator
from concurrent.futures import FIRST_COMPLETED, Future, wait
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any

from hdforge.api.common import Location, verb
from hdforge.api.models import load_model
from hdforge.api.sweep_jobs import Answer, Job, job_digests, workers
from hdforge.api.sweep_keys import digest
from hdforge.data.dataset import locate
from hdforge.data.parts import has_two_parts
from hdforge.files import atomic_write, require_folder_or_nothing, write_text
from hdforge.flows.hardware_settings import check_settings
from hdforge.flows.requests import Report
from hdforge.progress import log
from hdforge.shipped import shipped_models
from hdforge.spec.config import read_yaml
from hdforge.spec.errors import InputError
from hdforge.spec.params import require
from hdforge.spec.sweep import Point, Sweep

_OUTPUTS = {"html": "index.html", "markdown": "results.md", "csv": "results.csv"}
# Each job may take gigabytes.
_MOST_DEFAULT_JOBS = 4


@dataclass(frozen=True)
class _Plan:
    """A point's two steps, and where each keeps its report."""

    point: Point
    training: Job
    trained: Path
    synthesis: Job
    report: Path

    @property
    def model(self) -> Path:
        return self.trained.with_suffix(".hdm")


@verb
def sweep(
    grid: Location,
    *,
    out: Location | None = None,
    jobs: int | None = None,
    scheduler: str | None = None,
) -> Report:
    """Run the points of the YAML file `grid` that `out` does not hold yet, and compare them all.

    `jobs` run at once, or else as many as the Dask cluster at the address `scheduler` takes.
    """
    from hdforge.synth.compare import side_by_side
    from hdforge.synth.outputs import prepare_outputs, write_outputs

    require(jobs is None or jobs >= 1, f"jobs is {jobs}; it must be 1 or more")
    require(not (jobs and scheduler), "a cluster has its own number of workers; leave out --jobs")
    grid = Path(grid)
    spec = Sweep.parse(read_yaml(grid), source=str(grid))
    folder = Path(out or f"{grid.stem}-results")
    require_folder_or_nothing(folder)
    plans = _plans(spec, grid.absolute().parent, folder)
    if spec.hardware:
        _check_hardware(plans, spec.kind, source=f"{grid}: hardware")
    outputs = {kind: folder / name for kind, name in _OUTPUTS.items()}
    prepare_outputs(outputs)

    wanted = [plan for plan in plans if not (_whole(plan.report) and _is_trained(plan))]
    log.info("%d points, of which %d are done", len(plans), len(plans) - len(wanted))
    jobs = jobs or min(len(os.sched_getaffinity(0)), _MOST_DEFAULT_JOBS)
    errors = _run(wanted, jobs=jobs, scheduler=scheduler) if wanted else {}

    fresh = {plan.report for plan in wanted}
    done = [plan for plan in plans if plan.report not in errors]
    comparison = side_by_side([p.report for p in done], names=[p.point.name for p in done])
    for entry, plan in zip(comparison["reports"], done, strict=True):
        settings = {key: plan.point.values[key] for key in plan.point.varied if key != "target"}
        entry |= {
            "settings": settings,
            "model": str(plan.model),
            "cached": plan.report not in fresh,
        }
    comparison["title"] = f"Sweep of {grid.name}"
    comparison["failures"] = [
        f"{p.point.name}: {errors[p.report]}" for p in plans if p.report in errors
    ]
    if done and spec.kind:
        comparison["warnings"] += _doubts(done)
    write_outputs(comparison, outputs)
    return comparison | {"page": str(outputs["html"])}


def _check_hardware(plans: list[_Plan], kind: str | None, *, source: str) -> None:
    """Settings that suit no point are a slip. Others fail only the points that they do not suit."""
    kind_of, faults = cache(lambda model: load_model(model).kind), []
    for plan in plans:
        try:
            own = kind or kind_of(plan.training["options"]["model"])
            return check_settings(own, plan.point.under("hardware"), source=source)
        except InputError as fault:
            faults.append(fault)
    raise faults[0]


def _doubts(done: list[_Plan]) -> Iterator[str]:
    if any(json.loads(plan.trained.read_bytes())["validation_accuracy"] is None for plan in done):
        yield "some points have no validation accuracy; choosing by test accuracy flatters it"
    given = done[0].training["options"]
    if given["data"] == given["test_data"] and not has_two_parts(Path(given["data"])):
        yield "the data have one part, so accuracy is on the training set; give test_data"


def _plans(spec: Sweep, home: Path, folder: Path) -> list[_Plan]:
    """Paths in the YAML file are relative to its folder, `home`."""
    out, digests = str(folder.resolve()), cache(job_digests)

    def file(name: str) -> str:
        require((home / name).is_file(), f"{home / name}: no such file")
        return str((home / name).resolve())

    def job(step: str, options: dict[str, Any], inputs: list[str | None]) -> tuple[Job, str]:
        """The key holds files by content, so they may move."""
        paths = tuple(dict.fromkeys(path for path in inputs if path))
        covered = digests(step, paths, out, asic=options.get("target") == "asic")
        text = json.dumps(options, sort_keys=True)
        for at, path in enumerate(paths):
            text = text.replace(json.dumps(path), f"<{at}>")
        made = {"step": step, "options": options, "inputs": paths, "out": out, "digests": covered}
        return made, digest(step, text, covered)

    data, test_data = (
        name and str((home / name if (home / name).exists() else locate(name)).resolve())
        for name in (spec.data, spec.test_data or spec.data)
    )
    require(out not in (data, test_data), f"{folder}: this is the data; give another folder")
    liberty, memories = [file(name) for name in spec.liberty], spec.memories and file(spec.memories)
    plans = []
    for point in spec.points():
        values, config = point.values, point.under("train")
        if name := values["model"]:
            shipped = None if (home / name).is_file() else shipped_models().get(name)
            model = str(shipped or file(name))
            training, first = job(
                "given", {"model": model, "test_data": test_data}, [model, test_data]
            )
        else:
            networks = {k: file(v) for k, v in config.items() if str(v).endswith(".onnx")}
            options = {key: values[key] for key in ("preset", "seed")}
            options |= {"kind": spec.kind, "data": data, "test_data": test_data}
            options["config"] = config | networks
            training, first = job("train", options, [data, test_data, *networks.values()])
        options, inputs = {"target": values["target"], "settings": point.under("hardware")}, []
        if values["target"] == "asic":
            options |= {"liberty": liberty, "memories": memories, "clock_mhz": spec.clock_mhz}
            options["data"], inputs = test_data, [*liberty, memories, test_data]
        elif spec.route and values["target"] != "xcup":
            options |= {"route": True, "device": spec.device}
        synthesis, second = job("synth", options, inputs)
        trained = folder / "models" / f"{first}.json"
        report = folder / "points" / f"{digest(first, second)}.json"
        plans.append(_Plan(point, training, trained, synthesis, report))
    return plans


def _whole(path: Path) -> bool:
    try:
        return isinstance(json.loads(path.read_bytes()), dict)
    except (FileNotFoundError, ValueError):
        return False


def _is_trained(plan: _Plan) -> bool:
    return _whole(plan.trained) and plan.model.is_file()


def _run(plans: list[_Plan], *, jobs: int, scheduler: str | None) -> dict[Path, str]:
    """Every answer is on disk as soon as it comes. Returns why points failed, by their report."""
    sharing: dict[Path, list[_Plan]] = {}
    for plan in plans:
        sharing.setdefault(plan.trained, []).append(plan)
    running: dict[Future[Answer], tuple[Job, list[_Plan]]] = {}
    errors: dict[Path, str] = {}
    finished = 0
    with workers(jobs=jobs, scheduler=scheduler) as start:

        def synthesise(group: list[_Plan]) -> None:
            model = group[0].model.read_bytes()
            running.update({start(p.synthesis, model): (p.synthesis, [p]) for p in group})

        for group in sharing.values():
            if _is_trained(group[0]):
                synthesise(group)
            else:
                training = group[0].training
                given = training["options"].get("model")
                model = Path(given).read_bytes() if given else b""
                running[start(training, model)] = training, group
        while running:
            for future in wait(running, return_when=FIRST_COMPLETED).done:
                job, group = running.pop(future)
                try:
                    report, model = future.result()
                except Exception as error:  # a cluster has its own ways to fail
                    errors |= {plan.report: str(error) or type(error).__name__ for plan in group}
                else:
                    _keep(group[0], job, report, model)
                    if job["step"] != "synth":
                        log.info("a model is ready, for %s", group[0].point.name)
                        synthesise(group)
                        continue
                for plan in group:
                    finished += 1
                    outcome = errors.get(plan.report, "done")
                    log.info("%d of %d, %s: %s", finished, len(plans), plan.point.name, outcome)
    return errors


def _keep(plan: _Plan, job: Job, report: Report, model: bytes) -> None:
    if job["step"] == "synth":
        report = report | json.loads(plan.trained.read_bytes())
        write_text(plan.report, json.dumps(report, indent=1) + "\n")
    else:
        with atomic_write(plan.model) as file:
            file.write(model)
        write_text(plan.trained, json.dumps(report) + "\n")
