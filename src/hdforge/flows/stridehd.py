"""StrideHD in software: train, describe, evaluate, predict."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from statistics import fmean

from hdforge.data.dataset import listed
from hdforge.data.images import read_test_images, read_training_images, read_unlabelled_images
from hdforge.flows.requests import Report, TrainRequest, accuracy_report
from hdforge.golden import stridehd as golden
from hdforge.golden.stridehd.argmax import argmax
from hdforge.spec.config import load_config
from hdforge.spec.params import require
from hdforge.spec.stridehd import StrideModel
from hdforge.spec.stridehd_core import StrideCoreSpec, StrideHardware
from hdforge.spec.stridehd_gradient import GradientTraining
from hdforge.spec.stridehd_training import StrideTraining

DEFAULT_PRESET = "small"
_PAPER = "paper-"
_PAPER_DEFAULT = "paper-iterative"


def _settings(request: TrainRequest, like: StrideModel | None) -> GradientTraining | StrideTraining:
    """Unless a preset is named, `like` is retrained in the way that it was trained."""
    by_gradient = like is None or "budget" in like.spec.training
    preset = request.preset or (DEFAULT_PRESET if by_gradient else _PAPER_DEFAULT)
    load = partial(
        load_config, kind=StrideModel.kind, preset=preset, config=request.config, seed=request.seed
    )
    return load(StrideTraining) if preset.startswith(_PAPER) else load(GradientTraining)


def train(request: TrainRequest) -> tuple[StrideModel, Report]:
    # Numba takes a while to import, and only training needs it.
    from hdforge.train import stridehd as trainer

    like = request.like if isinstance(request.like, StrideModel) else None
    settings = _settings(request, like)
    if like is None:
        data, image = read_training_images(request.data)
    else:
        image, classes = like.spec.image, like.spec.classes
        data = read_test_images(request.data, image, part="train")
        labels, absent = data.relabel(classes), [c for c in classes if c not in data.classes]
        require(not absent, f"{data.source}: has no image of the class {listed(absent)}")
        data = replace(data, y=labels, classes=classes)
    trained = trainer.train(data, image, settings, like=like)
    validation = _validation(trained.validation_recall, data.classes)
    return trained.model, {"samples": len(data.y), **validation}


def _validation(recall: Mapping[str, float], classes: Sequence[str]) -> Report:
    """Every class counts the same, as in training, or a large one would hide the others' errors."""
    unjudged = [name for name in classes if name not in recall]
    report: Report = {"validation_accuracy": None if unjudged else fmean(recall.values())}
    if recall and unjudged:
        report["notices"] = [
            f"no validation accuracy, as no image of {listed(unjudged)} was held out; "
            "add images, raise validation_share, or run `hdforge eval` on a test set"
        ]
    return report


def info(model: StrideModel) -> Report:
    core = StrideCoreSpec(model, StrideHardware())
    return {
        "classes": list(model.spec.classes),
        "image": list(model.spec.image.shape),
        "pixel_bits": model.spec.image.pixel_bits,
        "pixel_offset": model.spec.image.offset,
        "pixel_scale": model.spec.image.scale,
        "levels": model.levels,
        "pool": list(model.spec.pool),
        "patterns": model.patterns,
        "rows": model.rows,
        "address_bits": model.address_bits,
        "placements": len(model.placements),
        "table_bits": model.table_bits,
        "model_bits": model.model_bits,
        "pixels_per_beat": core.pixels_per_beat,
        "cycles_per_sample": core.beats,
    }


def evaluate(model: StrideModel, data: Path) -> Report:
    test = read_test_images(data, model.spec.image)
    labels = test.relabel(model.spec.classes)
    return accuracy_report(golden.predict(model, test.x), labels, model.spec.classes)


def predict(model: StrideModel, inputs: Sequence[Path]) -> Report:
    images, names = read_unlabelled_images(inputs, model.spec.image)
    scores = golden.scores(model, images)
    return {
        "samples": len(names),
        "inputs": names,
        "classes": list(model.spec.classes),
        "predictions": argmax(scores).tolist(),
        "scores": scores.tolist(),
    }
