"""Images from IDX, NumPy files or folders, as a model's integer pixels [N, H, W, C]."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import groupby
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.data.arrays import check_size, read_labelled_arrays, read_unlabelled_array
from hdforge.data.dataset import Labelled, Part, locate
from hdforge.data.folders import files_under, labelled_files
from hdforge.data.idx import find_idx_images, read_idx, read_labelled_idx
from hdforge.data.layout import channels_last, shaped_for, with_batch_axis
from hdforge.data.pictures import SUFFIXES, read_pictures
from hdforge.data.pixels import check_peak, fit_pixels, to_pixels
from hdforge.spec.errors import InputError
from hdforge.spec.image import ImageSpec


def read_training_images(path: str | Path) -> tuple[Labelled, ImageSpec]:
    """The training part of a data set, or all of it, and the pixel format fitted to it."""
    data = _read_labelled(locate(path), "train")
    data.check_trainable()
    pixels, spec = fit_pixels(channels_last(data.x, data.source), data.source)
    return replace(data, x=pixels), spec.model_copy(update={"peak": int(pixels.max())})


def read_test_images(path: str | Path, spec: ImageSpec, *, part: Part = "test") -> Labelled:
    """One part of a data set, or all of it, as a trained model's pixels."""
    data = _read_labelled(locate(path), part)
    pixels = _converted(data.x, spec, data.source)
    check_peak(pixels, spec.peak, data.source)
    return replace(data, x=pixels)


def read_unlabelled_images(
    paths: Sequence[str | Path], spec: ImageSpec
) -> tuple[NDArray[Any], list[str]]:
    """A trained model's pixels for every image in `paths`, in order, and a name for each."""
    files = [file for path in paths for file in _unlabelled_files(locate(path))]
    if not files:
        raise InputError("no images were given")
    batches: list[NDArray[Any]] = []
    names: list[str] = []
    # Pictures are converted together, as for `eval`: a dark one alone hides its scale.
    for are_pictures, run in groupby(files, lambda file: file.suffix.lower() in SUFFIXES):
        for group in [list(run)] if are_pictures else [[file] for file in run]:
            values, batch_names = _read_unlabelled(group, spec)
            source = str(group[0]) if len(group) == 1 else f"{group[0]} and the images after it"
            batches.append(_converted(values, spec, source))
            check_peak(batches[-1], spec.peak, source)
            names += batch_names
            check_size(len(names) * batches[0][0].nbytes, f"{source} and the images before it")
    return np.concatenate(batches), names


def _converted(values: NDArray[Any], spec: ImageSpec, source: str) -> NDArray[Any]:
    return to_pixels(shaped_for(values, spec, source), spec, source)


def _read_labelled(path: Path, part: Part) -> Labelled:
    if path.is_dir():
        if idx := find_idx_images(path, part):
            return read_labelled_idx(idx)
        files, labels = labelled_files(path, part, SUFFIXES)
        listing = Labelled.from_labels(np.array(files), np.array(labels), str(path))
        if part == "train":
            listing.check_trainable()  # before the slow decoding
        return replace(listing, x=read_pictures(files))
    if path.suffix.lower() == ".npz":
        return read_labelled_arrays(path, part)
    if path.suffix.lower() in (".npy", *SUFFIXES):
        raise InputError(f"{path}: has no labels; give an .npz, IDX files or a folder per class")
    return read_labelled_idx(path)


def _unlabelled_files(path: Path) -> Iterator[Path]:
    if not path.is_dir():
        yield path
    elif idx := find_idx_images(path, "test"):
        yield idx
    elif files := files_under(path, SUFFIXES):
        yield from files
    else:
        raise InputError(f"{path}: holds no images")


def _read_unlabelled(group: list[Path], spec: ImageSpec) -> tuple[NDArray[Any], list[str]]:
    path = group[0]
    suffix = path.suffix.lower()
    if suffix in SUFFIXES:
        return read_pictures(group), list(map(str, group))
    read = read_unlabelled_array if suffix in (".npy", ".npz") else read_idx
    values = with_batch_axis(read(path), spec)
    return values, [f"{path}[{index}]" for index in range(len(values))]
