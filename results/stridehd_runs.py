"""One training run of StrideHD, which several figures share."""

from pathlib import Path
from typing import Any

import hdforge
from benchmarks.common.images import ImageSet
from hdforge.spec.config import load_config
from hdforge.spec.stridehd_training import StrideTraining
from hdforge.train.stridehd.paper import train
from results.lab import Lab, Numbers, experiment

SINGLE_PASS, ITERATIVE = "paper-single-pass", "paper-iterative"
NAMES = {SINGLE_PASS: "StrideHD, single pass", ITERATIVE: "StrideHD, iterative"}


def settings_of(preset: str, **changes: Any) -> StrideTraining:
    return load_config(StrideTraining, kind="stridehd", preset=preset, config=changes)


def run(
    lab: Lab, data: ImageSet, preset: str, *, like: Path | None = None, **changes: Any
) -> Numbers:
    """`accuracy` on the test images, `validation`, the `bits` of the tables, and the `model`."""
    numbers = stridehd(lab, data=data, settings=settings_of(preset, **changes), like=like)
    return numbers | {"model": lab.cache / numbers["model"]}


@experiment
def stridehd(lab: Lab, *, data: ImageSet, settings: StrideTraining, like: Path | None) -> Numbers:
    trained = train(data.training, data.image, settings, like=like and hdforge.load_model(like))
    kept = lab.place("stridehd", {"data": data, "settings": settings, "like": like}, ".hdm")
    hdforge.save_model(trained.model, kept)
    return {
        "accuracy": data.accuracy(trained.model),
        "validation": trained.validation_accuracy,
        "bits": trained.model.table_bits,
        "model": str(kept.relative_to(lab.cache)),
    }
