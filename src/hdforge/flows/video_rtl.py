"""The whole system in hardware: generate it, and hold it to the golden model."""

import json
from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import asdict
from itertools import islice, pairwise
from pathlib import Path
from typing import Any

import numpy as np

from hdforge.compiler.cycles import predicted_cycles
from hdforge.compiler.system import lay_out_system, with_engines
from hdforge.data.clips import clip_files
from hdforge.data.moving import moving_clip
from hdforge.driver.hd import exemplar_words
from hdforge.export import Export, hex_lines
from hdforge.flows.requests import Report, SimRequest
from hdforge.flows.simulated_memory import SimulatedMemory
from hdforge.flows.verdict import first_differing_stage, verdict
from hdforge.flows.video import video_reader
from hdforge.golden.hd.classifier import Step
from hdforge.golden.hydrate import System
from hdforge.rtl.common.verilog import to_verilog
from hdforge.rtl.hydrate.core import HydrateCore
from hdforge.shipped import SAMPLE_IMAGES
from hdforge.spec.hd import Match
from hdforge.spec.params import require
from hdforge.spec.system import (
    CLASSIFIER_PREFIX,
    GATEABLE,
    HEAD_PREFIX,
    SystemSpec,
    Window,
    classifier_hardware,
)
from hdforge.spec.video import Frame, Programs, VideoModel
from hdforge.tb.harness import replay
from hdforge.tb.hd import trace
from hdforge.tb.hd.script import Phase
from hdforge.tb.hydrate.script import SEEN_FILE, Script, random_clip

# What to play, and where its frames are from.
Stimulus = tuple[Script, str]

_DEFAULT_FRAMES = 2
_DEMONSTRATED_CLIPS = 5


def generate(model: VideoModel, settings: Mapping[str, Any], *, top: str) -> Export:
    memory, settings = SimulatedMemory.take_from(settings)
    model = with_engines(model, settings)
    programs = lay_out_system(model.spec)
    spec = SystemSpec.of(model, programs, classifier_hardware(settings))
    present = programs.by_name
    images = {name: program.image for name, program in present.items()}
    facts = {
        "kind": model.kind,
        "hardware": {
            **spec.engine.model_dump(),
            **{HEAD_PREFIX + key: value for key, value in spec.head_engine.model_dump().items()},
            **{CLASSIFIER_PREFIX + key: value for key, value in spec.classifier.settings.items()},
        },
        "simulated_memory": memory.model_dump(),
        "classes": list(model.spec.hd.classes),
        "shape_id": spec.shape_id,
        "windows": {window.name.lower(): spec.base(window) for window in Window},
        "model_bits": 8 * sum(map(len, images.values())) + model.classifier.model_bits,
    }
    words = {f"{name}_program": np.frombuffer(image, "<u4") for name, image in images.items()}
    words |= {
        "exemplars": exemplar_words(model.classifier).ravel(),
        "pixel_table": model.spec.pixel_table.ravel(),
    }
    netlist = to_verilog(HydrateCore(spec), top=top, own_clocks=GATEABLE)
    data_files = {f"{top}_{name}.hex": hex_lines(each) for name, each in words.items()}
    return Export(
        top, {f"{top}.v": netlist.text}, netlist.ports, facts, data_files, programs=present
    )


def stimulus(model: VideoModel, request: SimRequest) -> Stimulus:
    """A frame takes millions of cycles, so by default one clip runs, for two frames."""
    spec, count = model.spec, request.samples or 1
    frames = request.frames or (None if request.samples else _DEFAULT_FRAMES)
    if request.data is None:
        length = max(frames or 0, spec.hd.window + 1)
        clips = [random_clip(spec, length, seed=request.first + index) for index in range(count)]
    else:
        files = clip_files(request.data)
        require(
            request.first < len(files),
            f"first is {request.first}, but there are {len(files)} clips",
        )
        most = frames and max(frames, spec.hd.window)
        clips = [
            list(islice(video_reader().read_frames(file, spec), most))
            for file in files[request.first :][:count]
        ]
    preloads = [_preload(model, clip) for clip in clips] if frames and spec.recurrent else None
    script = Script(
        [clip[:frames] for clip in clips], [Phase("classify", "", len(clips))], preloads
    )
    return script, str(request.data or "random frames")


def _preload(model: VideoModel, clip: Sequence[Frame]) -> Any:
    """A clip that is cut short starts with a full window, so that the LSTM runs for every frame."""
    made: dict[str, list[Any]] = defaultdict(list)
    system = System(model, lay_out_system(model.spec), lambda name, each: made[name].append(each))
    list(system.classify_all(clip[: model.spec.hd.window]))
    return np.concatenate(made["per_frame"])


def demonstration(model: VideoModel, request: SimRequest) -> Stimulus:
    """The paper's: classify, learn a class that the model lacks, and classify that."""
    known, new, length = model.spec.hd.classes[0], "Ankle boot", model.spec.hd.window
    with np.load(SAMPLE_IMAGES) as sample:
        examples = {name: sample["x"][sample["y"] == name] for name in (known, new)}
    count = min(request.samples or _DEMONSTRATED_CLIPS, _DEMONSTRATED_CLIPS)
    parts = [examples[known][:count], examples[new][:count], examples[new][count : 2 * count]]
    clips = [
        list(map(Frame, moving_clip(image, frames=length, seed=0)))
        for part in parts
        for image in part
    ]
    phases = [
        Phase("classify", "", count),
        Phase("learn", new, count),
        Phase("classify", "", count),
    ]
    return Script(clips, phases), "shipped Fashion-MNIST images"


def lesson(
    model: VideoModel, request: SimRequest, *, label: str, clips: Sequence[Path], correct: bool
) -> Stimulus:
    frames = [list(video_reader().read_frames(file, model.spec)) for file in clips]
    phase = Phase("correct" if correct else "learn", label, len(clips))
    return Script(frames, [phase]), str(request.data)


def simulate(model: VideoModel, export: Export, given: Stimulus, request: SimRequest) -> Report:
    settings, (script, source) = export.facts["hardware"], given
    model = with_engines(model, settings)
    programs = lay_out_system(model.spec)
    spec = SystemSpec.of(model, programs, classifier_hardware(settings))
    export.require_shape(spec.shape_id)
    expected, steps = _golden(model, programs, script)

    script.job(model).save(request.folder)
    parts = programs.by_name.values()
    cycles = sum(map(predicted_cycles, parts))
    cycles += 3 * spec.image.size + model.spec.hd.window * spec.classifier.frame_cycles_bound
    memory = SimulatedMemory.parse(export.facts["simulated_memory"], source="manifest")
    record = replay(
        export,
        "hdforge.tb.hydrate.replay",
        job=request.folder,
        simulator=request.simulator,
        patience=memory.patience(cycles),
        memory=memory.holding(
            sum(len(p.image) + 2 * p.data_bytes for p in parts) + 2 * spec.pixel_bytes
        ),
        probes=trace.probes("classifier."),
        waves=bool(request.waves),
    )
    seen = json.loads((request.folder / SEEN_FILE).read_text())
    observed = _observed(
        expected, seen, trace.observed_stages(spec.classifier, steps, record.probed)
    )
    learns = any(phase.action != "classify" for phase in script.phases)
    return {
        "core": "video, learning" if learns else "video",
        "data": source,
        **_report(script, expected, observed, seen, first=request.first),
    }


def _golden(
    model: VideoModel, programs: Programs, script: Script
) -> tuple[list[Report], list[Step]]:
    """Each frame's stages in order, and all the classifier's steps."""
    frames: list[Report] = []
    steps: list[Step] = []

    def watch(stage: str, output: Any) -> None:
        if stage == "preprocessor":
            frames.append({})
            output = programs.backbone.input.pack(output[None])
        if isinstance(output, Step):
            steps.append(output)
            frames[-1].setdefault(stage, []).append(trace.expected_stages(output))
        else:
            frames[-1][stage] = output.tobytes().hex()

    system = System(model, programs, watch)
    matches: list[Match | None] = []
    script.play(system, matches)
    for frame, match in zip(frames, matches, strict=True):
        frame["matches"] = match and asdict(match)
    frames[-1]["learner"] = system.model().spec.counters.tolist()
    return frames, steps


def _observed(expected: Sequence[Report], seen: Report, steps: Any) -> list[Report]:
    logs = {stage: iter(log) for stage, log in seen.items()}

    def take(stage: str, like: Any) -> Any:
        if stage == "classifier":
            return list(islice(steps, len(like)))
        return seen.get(stage) if stage == "learner" else next(logs.get(stage, iter(())), "missing")

    return [{stage: take(stage, value) for stage, value in frame.items()} for frame in expected]


def _report(
    script: Script, expected: list[Report], observed: list[Report], seen: Report, *, first: int
) -> Report:
    starts = np.cumsum([0, *map(len, script.clips)]).tolist()
    clips = [range(start, stop) for start, stop in pairwise(starts)]
    wrong = {
        at: bad
        for at, clip in enumerate(clips)
        if (bad := [f for f in clip if expected[f] != observed[f]])
    }

    def explain(clip: int) -> Report:
        golden, rtl = expected[wrong[clip][0]], observed[wrong[clip][0]]
        where = {
            "frame": wrong[clip][0] - starts[clip],
            "stage": first_differing_stage(golden, rtl),
        }
        return where | {"golden": golden["matches"], "rtl": seen.get("error", [rtl["matches"]])[0]}

    # From one frame's features to the next's, while the head works on the first.
    ready = seen.get("backbone cycle", [])
    gaps = [b - a for clip in clips for a, b in pairwise(ready[clip.start : clip.stop])]
    windows = [
        [observed[f]["classifier"][-1]["window"] for f in clip if expected[f]["matches"]]
        for clip in clips
    ]
    return {
        **verdict(len(clips), list(wrong), first, explain),
        "frames": len(expected),
        "cycles_per_frame": max(gaps, default=None),
        "cycles_per_sample": max(gaps) * len(clips[0]) if gaps else None,
        "latency_cycles": None,
        "predictions": list(map(trace.least_total, windows)),
    }
