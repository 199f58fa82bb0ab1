"""A video model in software: train, describe, evaluate, predict, learn."""

from collections import deque
from collections.abc import Iterator, Sequence
from importlib import import_module
from importlib.util import find_spec
from itertools import chain, repeat
from pathlib import Path
from types import ModuleType
from typing import Any

import numpy as np

from hdforge.compiler.cycles import predicted_cycles
from hdforge.compiler.system import lay_out_system
from hdforge.data.clips import clip_files, example_clips, labelled_clips
from hdforge.data.dataset import listed
from hdforge.flows.hd import lesson_label
from hdforge.flows.requests import Report, TrainRequest, accuracy_report
from hdforge.golden.hd.batch import clip_distances
from hdforge.golden.hd.classifier import Step
from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.hydrate import System
from hdforge.spec.config import load_config
from hdforge.spec.hd import HdShape
from hdforge.spec.params import require
from hdforge.spec.video import VideoModel
from hdforge.spec.video_training import VideoTraining
from hdforge.train.video.windows import encode_windows, windows_of

# What reads video is imported by the function that needs it, after `_need`: it is an extra.

DEFAULT_PRESET = "lrcn"

_READING = ("av", "cv2")
_TRAINING = (*_READING, "huggingface_hub", "onnx", "safetensors", "torch")


def _need(modules: Sequence[str]) -> None:
    missing = [name for name in modules if not find_spec(name)]
    require(
        not missing, f"video needs {listed(missing)}: run pip install '.[video]' in the checkout"
    )


def video_reader() -> ModuleType:
    _need(_READING)
    return import_module("hdforge.data.video")


def train(request: TrainRequest) -> tuple[VideoModel, Report]:
    settings = load_config(
        VideoTraining,
        kind=VideoModel.kind,
        preset=request.preset or DEFAULT_PRESET,
        config=request.config,
        seed=request.seed,
    )
    _need(_TRAINING)
    from hdforge.train.video import trainer

    data = labelled_clips(request.data, "train")
    data.check_trainable()
    if isinstance(request.like, VideoModel):
        model = trainer.train_like(data, request.like)
    else:
        model = trainer.train(data, settings)
    return model, {"samples": len(data.y)}


def info(model: VideoModel) -> Report:
    spec = model.spec
    programs = lay_out_system(spec).by_name
    return {
        "classes": list(spec.hd.classes),
        "image": list(spec.image),
        "frame_stride": spec.frame_stride,
        "flow_fields": spec.flow.fields if spec.flow else 0,
        "head": "lstm" if spec.recurrent else "mlp",
        "features": spec.hd.features,
        **spec.hd.model_dump(include=set(HdShape.model_fields)),
        "table_bits": model.classifier.table_bits,
        "model_bits": model.classifier.model_bits
        + sum(8 * len(p.image) for p in programs.values()),
        "engine": spec.engine.model_dump(),
        "head_engine": spec.head_engine.model_dump(),
        # Each with the bus to itself.
        **{f"{name}_cycles": predicted_cycles(each) for name, each in programs.items()},
    }


def evaluate(model: VideoModel, data: Path) -> Report:
    """A clip's class has the least distance, summed over all its windows."""
    _need(_READING)
    from hdforge.data.video import Sampling
    from hdforge.train.video.features import Extractor

    spec, test = model.spec, labelled_clips(data, "test")
    labels, encoder = test.relabel(spec.hd.classes), Encoder(model.classifier)
    clips, predictions = test.x.tolist(), []
    Sampling.of(spec).counts(clips, spec.hd.window)
    for features in Extractor.of(spec).all(clips):
        vectors = encode_windows(spec.head, encoder, windows_of(features, spec.hd.window))
        predictions.append(clip_distances(model.classifier, vectors).sum(axis=0).argmin())
    return accuracy_report(np.array(predictions), labels, spec.hd.classes)


def predict(model: VideoModel, inputs: Sequence[Path], *, annotate: Path | None = None) -> Report:
    _need(_READING)
    from hdforge.data.annotate import prepare_annotated, write_annotated
    from hdforge.data.playback import FRAME_RATE
    from hdforge.data.video import Sampling

    classes, window = model.spec.hd.classes, model.spec.hd.window
    clips = [clip for path in inputs for clip in clip_files(path, part=None)]
    sampling = Sampling.of(model.spec)
    require(clips, "no input was given")
    if annotate:
        require(len(clips) == 1, f"--annotate takes one video, not {len(clips)}")
        prepare_annotated(annotate, clips[0])
    counts = sampling.counts(clips, window)

    steps: list[Step] = []
    system = System(
        model,
        lay_out_system(model.spec),
        lambda _, output: steps.append(output) if isinstance(output, Step) else None,
    )
    totals = np.zeros((len(clips), len(classes)), np.int64)
    spans: list[list[dict[str, Any]]] = [[] for _ in clips]
    places = ((clip, sample) for clip, count in enumerate(counts) for sample in range(count))
    frames = (frame for *_, frame in sampling.tracked(clips, counts, "Classifying frames"))
    for (clip, sample), match in zip(places, system.classify_all(frames), strict=True):
        if match:
            totals[clip] += steps[-1].sums
            end = (sampling.position(sample) + 1) / FRAME_RATE
            _extend(spans[clip], classes[steps[-1].sums.argmin()], end)
        steps.clear()
    if annotate:
        write_annotated(annotate, clips[0], _label_each_frame(spans[0], FRAME_RATE))
    return {
        "samples": len(clips),
        "inputs": list(map(str, clips)),
        "classes": list(classes),
        "predictions": totals.argmin(axis=1).tolist(),
        "activities": spans,
        **({"annotated": str(annotate)} if annotate else {}),
    }


def _extend(spans: list[dict[str, Any]], label: str, end: float) -> None:
    """A window's class holds from the end of the window before it."""
    if not spans or spans[-1]["label"] != label:
        spans.append({"label": label, "start": spans[-1]["end"] if spans else 0.0})
    spans[-1]["end"] = end


def _label_each_frame(spans: list[dict[str, Any]], rate: int) -> Iterator[str]:
    runs = (repeat(span["label"], round((span["end"] - span["start"]) * rate)) for span in spans)
    return chain(*runs, repeat(spans[-1]["label"]))


def read_lesson(model: VideoModel, data: Path, *, label: str) -> dict[str, Any]:
    _need(_READING)
    name = lesson_label(label, model.spec.hd.classes)
    return {"label": name, "clips": example_clips(data, name, model.spec.hd.classes)}


def learn(
    model: VideoModel, *, label: str, clips: Sequence[Path], correct: bool
) -> tuple[VideoModel, Report]:
    """Bundle `clips` into the class `label`, or with `correct` only move its wrong matches."""
    from hdforge.data.video import Sampling

    sampling, learned = Sampling.of(model.spec), []
    counts = sampling.counts(clips, model.spec.hd.window)
    system = System(
        model,
        lay_out_system(model.spec),
        lambda _, out: learned.append(out.match.learned) if isinstance(out, Step) else None,
    )
    (system.start_correcting if correct else system.start_learning)(label)
    frames = (frame for *_, frame in sampling.tracked(clips, counts, "Learning from frames"))
    deque(system.classify_all(frames), maxlen=0)
    system.stop_learning()
    return system.model(), {
        "label": label,
        "new_class": label not in model.spec.hd.classes,
        "samples": len(clips),
        "frames": sum(counts),
        "vectors_learned": sum(learned),
    }
