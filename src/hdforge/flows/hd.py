"""The HD classifier in software: train, describe, evaluate, predict, learn."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.data.dataset import class_name, listed
from hdforge.data.features import (
    Clips,
    read_clips,
    read_examples,
    read_training_clips,
    read_unlabelled_clips,
)
from hdforge.flows.requests import Report, TrainRequest, accuracy_report
from hdforge.golden.hd.batch import clip_batches, clip_distances, encode_clips, unpack
from hdforge.golden.hd.classifier import Classifier
from hdforge.golden.hd.encoder import Encoder
from hdforge.progress import track
from hdforge.spec.config import load_config
from hdforge.spec.hd import HdModel, HdShape
from hdforge.spec.hd_core import HdCoreSpec, HdHardware
from hdforge.spec.hd_training import HdTraining
from hdforge.spec.params import require
from hdforge.train import hd as trainer

DEFAULT_PRESET = "vectors"


def train(request: TrainRequest) -> tuple[HdModel, Report]:
    settings = load_config(
        HdTraining,
        kind=HdModel.kind,
        preset=request.preset or DEFAULT_PRESET,
        config=request.config,
        seed=request.seed,
    )
    if isinstance(request.like, HdModel):
        start = request.like
        data = read_clips(request.data, start, part="train")
        data.check_trainable()
        if set(data.classes) == set(start.spec.classes):
            data = replace(data, y=data.relabel(start.spec.classes), classes=start.spec.classes)
    else:
        data, form = read_training_clips(request.data, settings)
        start = trainer.blank_model(form, settings)
    trained = trainer.train(data, start, settings)
    return trained.model, {
        "samples": len(data.y),
        "epochs_kept": trained.epochs_kept,
        "validation_accuracy": trained.validation_accuracy,
    }


def info(model: HdModel) -> Report:
    # Amaranth takes a while to import, and only this needs it.
    from hdforge.rtl.hd.core import cycles_per_frame

    core = HdCoreSpec(model, HdHardware())
    return {
        "classes": list(model.spec.classes),
        "features": model.spec.features,
        **model.spec.model_dump(include=set(HdShape.model_fields)),
        "table_bits": model.table_bits,
        "model_bits": model.model_bits,
        "lanes": core.lanes,
        "cycles_per_frame": cycles_per_frame(core),
    }


def evaluate(model: HdModel, data: Path) -> Report:
    test = read_clips(data, model)
    labels = test.relabel(model.spec.classes)
    return accuracy_report(_rank(model, test.x)[0], labels, model.spec.classes)


def predict(model: HdModel, inputs: Sequence[Path]) -> Report:
    clips, names = read_unlabelled_clips(inputs, model)
    predictions, least = _rank(model, clips)
    return {
        "samples": len(names),
        "inputs": names,
        "classes": list(model.spec.classes),
        "predictions": predictions.tolist(),
        "distances": least[:, 0].tolist(),
        "runner_up_distances": least[:, 1].tolist() if least.shape[1] > 1 else [None] * len(names),
    }


def lesson_label(label: str, classes: Sequence[str]) -> str:
    name = class_name(label, "--label")
    twins = [known for known in classes if known.casefold() == name.casefold()]
    require(
        name in twins or not twins, f"--label {name!r} differs only in case from {listed(twins)}"
    )
    return name


def read_lesson(model: HdModel, data: Path, *, label: str) -> dict[str, Any]:
    name = lesson_label(label, model.spec.classes)
    return {"label": name, "clips": read_examples(data, model, name)}


def learn(model: HdModel, *, label: str, clips: Clips, correct: bool) -> tuple[HdModel, Report]:
    """Bundle `clips` into the class `label`, or with `correct` only move its wrong matches."""
    name, classifier, learned = class_name(label, "--label"), Classifier(model), 0
    (classifier.start_correcting if correct else classifier.start_learning)(name)
    for batch in _encoded(model, clips, "Learning"):
        for clip in batch:
            for frame, vector in enumerate(unpack(clip, model.spec.dimensions)):
                learned += classifier.step(vector, clip_start=frame == 0).match.learned
    classifier.stop_learning()
    return classifier.model(), {
        "label": name,
        "new_class": name not in model.spec.classes,
        "samples": len(clips),
        "frames": clips.shape[0] * clips.shape[1],
        "frames_learned": learned,
    }


def _encoded(model: HdModel, clips: Clips | list[Clips], job: str) -> Iterator[NDArray[np.uint64]]:
    runs = (
        [np.array([*run]) for _, run in groupby(clips, len)] if isinstance(clips, list) else [clips]
    )
    encoder = Encoder(model)
    for batch in track([run[part] for run in runs for part in clip_batches(run)], job):
        yield encode_clips(encoder, batch)


def _rank(
    model: HdModel, clips: Clips | list[Clips]
) -> tuple[NDArray[np.int64], NDArray[np.int64]]:
    """Each clip's class, and its least two distances."""
    require(model.spec.classes, "the model has no class yet; teach it one with 'hdforge learn'")
    labels, least = [], []
    for vectors in _encoded(model, clips, "Classifying"):
        totals = clip_distances(model, vectors)
        labels.append(totals.argmin(axis=1))
        least.append(np.sort(totals)[:, :2].copy())
    return np.concatenate(labels), np.concatenate(least)
