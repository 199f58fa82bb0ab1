"""Data sets laid out as a folder per class, whatever kind of file the samples are."""

import os
from collections.abc import Collection
from pathlib import Path

from hdforge.data.dataset import Part, natural_key
from hdforge.spec.errors import InputError

_TRAINING = ("train", "training")
_TEST = ("test", "testing", "val", "valid", "validation")
_SYSTEM_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir")


def files_under(folder: Path, suffixes: Collection[str]) -> list[Path]:
    """Visible files with one of the lower-case `suffixes`, at any depth, in natural order."""
    files: list[Path] = []
    seen: set[Path] = set()

    def visit(parent: Path) -> None:
        if (real := parent.resolve()) in seen:
            return
        seen.add(real)
        for entry in _visible(parent):
            path = parent / entry.name
            if entry.is_dir():
                visit(path)
            elif path.suffix.lower() in suffixes:
                files.append(path)

    visit(folder)
    return files


def part_folder(folder: Path, part: Part) -> Path:
    """The train/ or test/ folder inside `folder`, or `folder` itself if it is not divided."""
    inside, parts = _subfolders(folder), _parts(folder)
    # A lone train/ with no folders inside is a class, as in car/, ship/, train/.
    if len(parts) < 2 and not any(map(_subfolders, parts.values())):
        return folder
    if len(parts) == 1 and len(inside) > 1:
        (path,) = parts.values()
        raise InputError(
            f"{path}: may be a class or a part of the data set; if it is a part, give this folder, "
            "and if it is a class, move its files out of their subfolders"
        )
    order = _TRAINING + _TEST if part == "train" else _TEST + _TRAINING
    return next(parts[name] for name in order if name in parts)


def named_part(folder: Path, part: Part) -> Path | None:
    """The folder inside `folder` that has one of the names for `part`, whatever it holds."""
    parts = _parts(folder)
    return next((parts[n] for n in (_TRAINING if part == "train" else _TEST) if n in parts), None)


def labelled_files(
    folder: Path, part: Part, suffixes: Collection[str]
) -> tuple[list[Path], list[str]]:
    """The sample files of `part`, and for each the name of its class folder."""
    root = part_folder(folder, part)
    kinds = ", ".join(sorted(suffixes))
    classes = _subfolders(root)
    if not classes:
        raise InputError(f"{root}: no data set here; expected a folder per class, with {kinds}")
    files: list[Path] = []
    labels: list[str] = []
    for path in classes:
        found = files_under(path, suffixes)
        if not found:
            raise InputError(f"{path}: this class is empty; it has no {kinds} file")
        files += found
        labels += [path.name] * len(found)
    return files, labels


def _parts(folder: Path) -> dict[str, Path]:
    named = {path.name.lower(): path for path in _subfolders(folder)}
    return {name: path for name, path in named.items() if name in _TRAINING + _TEST}


def _visible(folder: Path) -> list[os.DirEntry[str]]:
    with os.scandir(folder) as entries:
        shown = [e for e in entries if not e.name.startswith(".") and e.name not in _SYSTEM_FOLDERS]
    return sorted(shown, key=lambda entry: natural_key(entry.name))


def _subfolders(folder: Path) -> list[Path]:
    return [folder / entry.name for entry in _visible(folder) if entry.is_dir()]
