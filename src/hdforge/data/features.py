"""Feature vectors from NumPy, CSV or IDX files, as a model's 8-bit clips [clips, frames, K]."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.data import columns, tables
from hdforge.data.arrays import has_labels, read_labelled_arrays, read_unlabelled_array
from hdforge.data.dataset import Labelled, Part, class_name, listed, locate
from hdforge.data.idx import find_idx_images, read_labelled_idx
from hdforge.data.scaling import fit_scaling, scaled
from hdforge.spec.errors import InputError
from hdforge.spec.hd import MAX_FEATURES, HdModel
from hdforge.spec.hd_training import HdTraining
from hdforge.spec.params import require

Clips = NDArray[np.uint8]


@dataclass(frozen=True, eq=False, kw_only=True)
class FeatureFormat:
    """What a model keeps of its training data, to read later input the same way."""

    offset: NDArray[np.float64]
    scale: NDArray[np.float64]
    columns: tuple[str, ...] = ()
    label_column: int | str | None = None


def read_training_clips(path: str | Path, settings: HdTraining) -> tuple[Labelled, FeatureFormat]:
    """The training part of a data set, or all of it, and the format fitted to it."""
    path = locate(path)
    names: tuple[str, ...] = ()
    label_column: int | str | None = None
    if _is_table(path):
        table = tables.read_table(path)
        features, label = columns.training_columns(
            table, label=settings.label_column, ignore=settings.ignore_columns
        )
        data, names = _labelled_rows(table, features, label), columns.feature_names(table, features)
        label_column = table.header[label] if names else 1 + sum(c < label for c in features)
    else:
        data = _read_arrays(path, "train")
    data.check_trainable()
    require(
        data.x.ndim in (2, 3),
        f"{path}: features of shape {list(data.x.shape)} are neither [samples, K] "
        "nor [clips, frames, K]",
    )
    count = data.x.shape[-1]
    require(
        1 <= count <= MAX_FEATURES, f"{path}: has {count:,} features; give 1 to {MAX_FEATURES:,}"
    )
    offset, scale = fit_scaling(data.x, settings.scaling, data.source)
    clips = scaled(data.x.reshape(len(data.y), -1, count), offset, scale, data.source)
    form = FeatureFormat(offset=offset, scale=scale, columns=names, label_column=label_column)
    return replace(data, x=clips), form


def read_clips(path: str | Path, model: HdModel, *, part: Part = "test") -> Labelled:
    """One part of a labelled data set, or all of it."""
    data = _read(locate(path), model, part)
    if not isinstance(data, Labelled):
        raise InputError(f"{path}: has no labels; give an .npz with y, or one label column")
    return replace(data, x=_converted(data.x, model, data.source))


def read_unlabelled_clips(
    paths: Sequence[str | Path], model: HdModel
) -> tuple[Clips | list[Clips], list[str]]:
    """Every clip in `paths` and a name for each: one array, or a list if their lengths differ."""
    require(paths, "no input was given")
    batches, names = [], []
    for path in map(locate, paths):
        if _is_table(path):
            table = tables.read_table(path)
            values = columns.feature_values(table, columns.model_columns(table, model.spec)[0])
        else:
            values = (
                read_unlabelled_array(path) if _is_numpy(path) else _read_arrays(path, "test").x
            )
        batches.append(_converted(values, model, str(path)))
        names += [f"{path}[{index}]" for index in range(len(batches[-1]))]
    if len({batch.shape[1] for batch in batches}) == 1:
        return np.concatenate(batches), names
    return [clip for batch in batches for clip in batch], names


def read_examples(path: str | Path, model: HdModel, label: str) -> Clips:
    """Clips to learn `label` from: all of them, unless the data tells several classes apart."""
    data = _read(locate(path), model, "train")
    if not isinstance(data, Labelled):
        return _converted(data, model, str(path))
    if len(data.classes) == 1:
        (given,) = data.classes
        require(
            given == label or given not in model.spec.classes,
            f"{path}: is labelled {given!r}, another of the model's classes than {label!r}",
        )
        return _converted(data.x, model, data.source)
    name = class_name(label, "--label")
    require(
        name in data.classes,
        f"{data.source}: has no samples of {name!r}; its classes are {listed(data.classes)}",
    )
    return _converted(data.x[data.y == data.classes.index(name)], model, data.source)


def _is_table(path: Path) -> bool:
    return path.suffix.lower() in tables.SUFFIXES


def _is_numpy(path: Path) -> bool:
    return path.suffix.lower() in (".npy", ".npz")


def _read(path: Path, model: HdModel, part: Part) -> Labelled | NDArray[Any]:
    """The values, with their labels if the file has any."""
    if _is_table(path):
        table = tables.read_table(path)
        features, label = columns.model_columns(table, model.spec)
        if label is None or table.is_empty(label):
            return columns.feature_values(table, features)
        return _labelled_rows(table, features, label)
    if _is_numpy(path) and not has_labels(path):
        return read_unlabelled_array(path, part=part)
    return _read_arrays(path, part)


def _labelled_rows(table: tables.Table, features: list[int], label: int) -> Labelled:
    values = columns.feature_values(table, features)
    return Labelled.from_labels(values, columns.label_values(table, label), table.source)


def _read_arrays(path: Path, part: Part) -> Labelled:
    if path.suffix.lower() == ".npz":
        return read_labelled_arrays(path, part)
    require(not _is_numpy(path), f"{path}: has no labels; give an .npz with x and y, or a CSV file")
    idx = find_idx_images(path, part) if path.is_dir() else None
    if idx is None:
        raise InputError(f"{path}: give features as .npz, .npy, .csv, .tsv or an IDX folder")
    data = read_labelled_idx(idx)
    return replace(data, x=data.x.reshape(len(data.x), -1))


def _converted(values: NDArray[Any], model: HdModel, source: str) -> Clips:
    count = model.spec.features
    if values.shape == (count,):
        values = values[None]
    # Besides vectors and clips, images whose pixels are the features.
    require(
        (values.ndim <= 3 and values.shape[-1] == count) or math.prod(values.shape[1:]) == count,
        f"{source}: has {values.shape[-1]} features (its shape is {list(values.shape)}), "
        f"but the model takes {count}",
    )
    return scaled(values.reshape(len(values), -1, count), model.offset, model.scale, source)
