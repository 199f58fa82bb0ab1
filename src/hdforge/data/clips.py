"""Which video files a path names, and their labels."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np

from hdforge.data.dataset import Labelled, Part, class_name, listed, locate
from hdforge.data.folders import files_under, labelled_files, part_folder
from hdforge.spec.params import require

SUFFIXES = (
    ".3gp",
    ".avi",
    ".flv",
    ".gif",
    ".m4v",
    ".mkv",
    ".mov",
    ".mp4",
    ".mpeg",
    ".mpg",
    ".mts",
    ".ogv",
    ".ts",
    ".webm",
    ".wmv",
)


def clip_files(path: str | Path, part: Part | None = "test") -> list[Path]:
    """A file, or the videos in a folder: those of `part` if it is divided, or all for None."""
    path = locate(path)
    if not path.is_dir():
        return [path]
    files = files_under(part_folder(path, part) if part else path, SUFFIXES)
    require(files, f"{path}: holds no videos ({', '.join(SUFFIXES)})")
    return files


def example_clips(path: str | Path, label: str, known: Sequence[str] = ()) -> list[Path]:
    """Clips to learn `label` from: all of them, unless they lie in a folder for each class."""
    path, files = locate(path), clip_files(path, "train")
    if not path.is_dir():
        return files
    places = [file.relative_to(part_folder(path, "train")).parts for file in files]
    folders = [class_name(place[0], str(path)) if len(place) > 1 else "." for place in places]
    if len(set(folders)) == 1 and folders[0] not in known:
        return files
    require(
        label in folders,
        f"{path}: has no folder {label!r}, but videos in {listed(list(dict.fromkeys(folders)))}; "
        "give the folder that holds the examples",
    )
    return [file for file, folder in zip(files, folders, strict=True) if folder == label]


def labelled_clips(path: str | Path, part: Part) -> Labelled:
    """The samples are the clips' paths."""
    path = locate(path)
    require(path.is_dir(), f"{path}: has no labels; give a folder with a folder for each class")
    files, labels = labelled_files(path, part, SUFFIXES)
    return Labelled.from_labels(np.array(files), np.array(labels), str(path))
