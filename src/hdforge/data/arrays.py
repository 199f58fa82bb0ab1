"""Reading .npy and .npz files with no pickle, and with claimed sizes checked first."""

import io
import math
import tokenize
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import IO, Any

import numpy as np
from numpy.lib import format as npy
from numpy.typing import NDArray

from hdforge.data.dataset import Labelled, Part, listed
from hdforge.files import open_member
from hdforge.spec.errors import InputError

MAX_BYTES = 4 << 30

_CHUNK_BYTES = 1 << 22
_HEADER_BYTES = 1 << 14
_SUFFIXES = {"train": ("_train", "", "_test"), "test": ("_test", "", "_train")}


def read_labelled_arrays(path: Path, part: Part) -> Labelled:
    """The samples and labels of an .npz: `part` if the file has it, else what it has."""
    with _open_npz(path) as archive:
        key = _samples_key(archive, part, path)
        labels_key = "y" + key[1:]
        if labels_key not in _members(archive):
            raise InputError(f"{path}: has '{key}' but no labels '{labels_key}'")
        labels = _read_member(archive, labels_key, path)
        x = _numbers(_read_member(archive, key, path), f"{path}[{key}]")
    return Labelled.from_labels(x, labels, str(path))


def has_labels(path: Path) -> bool:
    if path.suffix.lower() != ".npz":
        return False
    with _open_npz(path) as archive:
        return len(_members(archive)) > 1 and not set(_members(archive)) <= {"x_train", "x_test"}


def read_unlabelled_array(path: Path, *, part: Part = "test") -> NDArray[Any]:
    """The numbers in an .npy, or an .npz's samples of `part` or only array."""
    if path.suffix.lower() != ".npz":
        with path.open("rb") as file:
            return _numbers(_read_npy(file, str(path)), str(path))
    with _open_npz(path) as archive:
        keys = list(_members(archive))
        key = keys[0] if len(keys) == 1 else _samples_key(archive, part, path)
        return _numbers(_read_member(archive, key, path), f"{path}[{key}]")


def samples_name(path: Path, part: Part) -> str:
    """The array of an .npz that is read for `part`."""
    with _open_npz(path) as archive:
        return _samples_key(archive, part, path)


def sample_arrays(path: Path) -> list[str]:
    """The arrays of an .npz that are named as samples; the first is read for the test part."""
    with _open_npz(path) as archive:
        return [f"x{suffix}" for suffix in _SUFFIXES["test"] if f"x{suffix}" in _members(archive)]


def check_size(size: int, source: str) -> None:
    if size > MAX_BYTES:
        raise InputError(
            f"{source}: {size / 2**30:,.1f} GiB of data is past the limit of {MAX_BYTES >> 30} GiB"
        )


def read_values(
    file: IO[bytes] | io.BufferedIOBase, dtype: np.dtype[Any], shape: tuple[int, ...], source: str
) -> NDArray[Any]:
    """The rest of `file` as the array that its header claims, in native byte order."""
    if not shape or min(shape) < 1 or dtype.itemsize == 0:
        raise InputError(f"{source}: holds no samples (its shape is {list(shape)})")
    size = math.prod(shape) * dtype.itemsize
    check_size(size, source)
    # Memory grows with what the file really holds, not with what it claims.
    data = bytearray()
    while len(data) < size and (chunk := file.read(min(_CHUNK_BYTES, size - len(data)))):
        data += chunk
    if len(data) < size:
        raise InputError(f"{source}: truncated: {len(data):,} of {size:,} bytes of data")
    # Reading to the end also makes gzip and zip verify their checksums.
    if file.read(1):
        raise InputError(f"{source}: holds more data than the shape {list(shape)} in its header")
    values = np.frombuffer(data, dtype).reshape(shape)
    return values.astype(dtype.newbyteorder("="), copy=False)


@contextmanager
def _open_npz(path: Path) -> Iterator[zipfile.ZipFile]:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                yield archive
        # zipfile raises RuntimeError for encrypted members and unknown compression.
        except (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError) as e:
            raise InputError(f"{path}: damaged, or not an .npz file ({e})") from None


def _members(archive: zipfile.ZipFile) -> dict[str, str]:
    return {name.removesuffix(".npy").lower(): name for name in archive.namelist()}


def _samples_key(archive: zipfile.ZipFile, part: Part, path: Path) -> str:
    keys = list(_members(archive))
    for suffix in _SUFFIXES[part]:
        if f"x{suffix}" in keys:
            return f"x{suffix}"
    raise InputError(
        f"{path}: needs arrays named x and y, or x_train, y_train, x_test and y_test; "
        f"found {listed(keys) or 'none'}"
    )


def _read_member(archive: zipfile.ZipFile, key: str, path: Path) -> NDArray[Any]:
    with open_member(archive, _members(archive)[key]) as file:
        return _read_npy(file, f"{path}[{key}]")


def _read_npy(file: IO[bytes], source: str) -> NDArray[Any]:
    try:
        # NumPy would read a header of whatever length it claims.
        start = io.BytesIO(file.read(_HEADER_BYTES))
        major, _ = npy.read_magic(start)
        read_header = npy.read_array_header_1_0 if major == 1 else npy.read_array_header_2_0
        shape, fortran_order, dtype = read_header(start)
    except (ValueError, TypeError, SyntaxError, tokenize.TokenError):
        raise InputError(f"{source}: damaged, or not a NumPy array") from None
    file.seek(start.tell())
    if dtype.kind not in "biufSU":
        raise InputError(
            f"{source}: holds values of type {dtype}; save plain numbers or strings, "
            "as .astype(float) or .astype(str) gives"
        )
    if fortran_order:
        return read_values(file, dtype, shape[::-1], source).T
    return read_values(file, dtype, shape, source)


def _numbers(values: NDArray[Any], source: str) -> NDArray[Any]:
    if values.dtype.kind not in "biuf":
        raise InputError(f"{source}: holds text where numbers are needed")
    check_finite(values, source)
    return values


def check_finite(values: NDArray[Any], source: str) -> None:
    if values.dtype.kind == "f" and not np.isfinite([values.min(), values.max()]).all():
        first = np.unravel_index(np.isfinite(values).argmin(), values.shape)
        raise InputError(f"{source}: NaN or infinity at index {[int(i) for i in first]}")
