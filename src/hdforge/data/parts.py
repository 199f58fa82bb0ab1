"""Whether a data set keeps its test samples apart, whatever its format."""

from pathlib import Path

from hdforge.data.arrays import sample_arrays, samples_name
from hdforge.data.dataset import Part
from hdforge.data.folders import part_folder
from hdforge.data.idx import find_idx_images


def has_two_parts(path: Path) -> bool:
    return _place(path, "train") != _place(path, "test")


def sole_source(path: Path) -> str | None:
    """The IDX file or the array that stands for a folder or an .npz which may hold more."""
    if path.is_dir():
        idx = find_idx_images(path, "test")
        return idx.name if idx else None
    arrays = sample_arrays(path) if path.suffix.lower() == ".npz" else []
    return arrays[0] if len(arrays) > 1 else None


def _place(path: Path, part: Part) -> Path | str:
    if path.is_dir():
        return find_idx_images(path, part) or part_folder(path, part)
    return samples_name(path, part) if path.suffix.lower() == ".npz" else path
