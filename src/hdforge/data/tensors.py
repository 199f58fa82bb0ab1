"""A compiled network's input: arrays as they are, and images through the model's preprocessing."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from hdforge.data.arrays import read_labelled_arrays, read_unlabelled_array
from hdforge.data.dataset import Labelled, Part, listed, locate
from hdforge.data.folders import files_under, labelled_files, named_part, part_folder
from hdforge.data.idx import find_idx_images, read_idx, read_labelled_idx
from hdforge.data.label_lists import read_label_list
from hdforge.data.pictures import SUFFIXES, eight_bit, read_picture
from hdforge.spec.errors import InputError
from hdforge.spec.nnpe import Preprocessing
from hdforge.spec.params import require

LABEL_LIST = "labels.csv"


@dataclass(frozen=True)
class Samples:
    """Image files are decoded only when they are taken, so that a set need not fit in memory."""

    # Arrays, paths of image files, or (with `images`) pixels.
    items: NDArray[Any]
    images: bool
    source: str
    shape: tuple[int, ...]
    preprocessing: Preprocessing | None

    def __post_init__(self) -> None:
        require(
            not self.images or self.preprocessing,
            f"{self.source}: holds images, so `hdforge compile` must be told how they become the "
            "network's input: --preprocess imagenet, unit (0 to 1), signed, raw or caffe",
        )

    def __len__(self) -> int:
        return len(self.items)

    def names(self) -> list[str]:
        if self.items.dtype == object:
            return list(map(str, self.items))
        return [f"{self.source}[{index}]" for index in range(len(self))]

    def take(self, which: slice | NDArray[np.integer]) -> NDArray[np.float32]:
        if not self.images or self.preprocessing is None:
            return self.items[which].astype(np.float32)
        pictures = (_pixels(i) if isinstance(i, Path) else i for i in self.items[which])
        return np.stack([_preprocess(p, self.preprocessing, self.shape) for p in pictures])


def _pixels(path: Path) -> NDArray[np.uint8]:
    return eight_bit(read_picture(path), path)


def _preprocess(
    picture: NDArray[Any], how: Preprocessing, shape: tuple[int, ...]
) -> NDArray[np.float32]:
    height, width, channels = how.image_shape(shape)
    picture = np.atleast_3d(picture)
    if picture.shape != (height, width, channels) or how.resize:
        image = Image.fromarray(picture[..., 0] if picture.shape[2] == 1 else picture)
        cover = max(height / image.height, width / image.width, (how.resize or 0) / min(image.size))
        left, top = (image.width - width / cover) / 2, (image.height - height / cover) / 2
        box = (max(left, 0), max(top, 0), image.width - max(left, 0), image.height - max(top, 0))
        image = image.convert("L" if channels == 1 else "RGB")
        picture = np.atleast_3d(
            np.asarray(image.resize((width, height), Image.Resampling.BILINEAR, box))
        )
    values = (picture[..., :: -1 if how.bgr else 1] / 255 - how.mean) / how.std
    return (
        (values.transpose(2, 0, 1) if how.channels_first else values)
        .reshape(shape)
        .astype(np.float32)
    )


def _shaped(values: NDArray[Any], shape: tuple[int, ...], source: str) -> NDArray[Any]:
    """Only axes of length 1 may differ: any other reshaping could scramble the input."""

    def long_axes(sizes: Sequence[int]) -> list[int]:
        return [size for size in sizes if size != 1]

    require(
        long_axes(shape) in (long_axes(values.shape[1:]), long_axes(values.shape)),
        f"{source}: has shape {list(values.shape)}, but the network takes {['samples', *shape]}",
    )
    return values.reshape(values.size // math.prod(shape), *shape)


def _paths(files: Sequence[Path]) -> NDArray[Any]:
    return np.array(files, object)


def read_samples(
    path: str | Path,
    shape: tuple[int, ...],
    preprocessing: Preprocessing | None,
    *,
    part: Part,
    every_file: bool = False,
) -> Samples:
    """Without labels; `part` of a data set that has two, or `every_file` of a folder of images."""
    path = locate(path)
    suffix, images = path.suffix.lower(), True
    if path.is_dir() and not (idx := find_idx_images(path, part)):
        items = _paths(files_under(path if every_file else _part_folder(path, part), SUFFIXES))
        require(len(items), f"{path}: holds no images")
    elif suffix in (".npy", ".npz"):
        items, images = _shaped(read_unlabelled_array(path, part=part), shape, str(path)), False
    elif suffix in SUFFIXES:
        items = _paths([path])
    else:
        items = _idx_pixels(read_idx(idx if path.is_dir() and idx else path), path)
    return Samples(items, images, str(path), shape, preprocessing)


def _part_folder(folder: Path, part: Part) -> Path:
    """With its list of labels a lone test/ is a part, though it has no class folders."""
    named = named_part(folder, part)
    return named if named and (named / LABEL_LIST).is_file() else part_folder(folder, part)


def _idx_pixels(values: NDArray[Any], path: Path) -> NDArray[Any]:
    require(values.dtype == np.uint8 and values.ndim in (3, 4), f"{path}: holds no 8-bit images")
    return values


def read_labelled_samples(
    path: str | Path,
    shape: tuple[int, ...],
    preprocessing: Preprocessing | None,
    classes: Sequence[str],
) -> tuple[Samples, NDArray[np.int64]]:
    """The test part, with labels that are names among `classes` or numbers of outputs."""
    path = locate(path)
    images = path.suffix.lower() != ".npz"
    if not images:
        data = read_labelled_arrays(path, "test")
        items = _shaped(data.x, shape, str(path))
        require(
            len(items) == len(data.y),
            f"{path}: has shape {list(data.x.shape)}, which is one sample",
        )
    elif path.is_dir() and not find_idx_images(path, "test"):
        data = _labelled_pictures(path)
        items = data.x
    else:
        require(path.suffix.lower() not in (".npy", *SUFFIXES), f"{path}: has no labels")
        data = read_labelled_idx(find_idx_images(path, "test") or path if path.is_dir() else path)
        items = _idx_pixels(data.x, path)
    numbers = tuple(map(str, range(len(classes))))
    known = next((names for names in (classes, numbers) if set(data.classes) <= set(names)), None)
    if known is None:
        unknown = [name for name in data.classes if name not in classes]
        raise InputError(
            f"{path}: no output is called {listed(unknown)}; label with 0 to {len(classes) - 1}, "
            "or name the outputs with `hdforge compile --classes`"
        )
    twice = [name for name in data.classes if known.count(name) > 1]
    require(not twice, f"{path}: several outputs are called {listed(twice)}; label with numbers")
    return Samples(items, images, str(path), shape, preprocessing), data.relabel(known)


def _labelled_pictures(folder: Path) -> Labelled:
    home = folder if (folder / LABEL_LIST).is_file() else _part_folder(folder, "test")
    if (home / LABEL_LIST).is_file():
        files, labels = read_label_list(home / LABEL_LIST, SUFFIXES)
    else:
        files, labels = labelled_files(folder, "test", SUFFIXES)
    return Labelled.from_labels(_paths(files), np.array(labels), str(folder))
