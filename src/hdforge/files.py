"""Writing users' files so that a failure never damages what was there."""

import errno
import os
import secrets
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from platformdirs import user_cache_path


def cache_folder(name: str) -> Path:
    """A folder for things that can be made again: tools, simulator builds."""
    folder = Path(os.environ.get("HDFORGE_CACHE") or user_cache_path("hdforge")).absolute() / name
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def prepare_output(path: Path) -> None:
    """Fail now, not after the work, if `path` cannot be written."""
    if path.is_dir():
        raise IsADirectoryError(errno.EISDIR, "this is a folder; give a file name", str(path))
    path.parent.mkdir(parents=True, exist_ok=True)
    if not os.access(path if path.exists() else path.parent, os.W_OK):
        raise PermissionError(errno.EACCES, os.strerror(errno.EACCES), str(path))


@contextmanager
def atomic_write(path: Path) -> Iterator[BinaryIO]:
    """A file that takes the place of `path` only once it is complete."""
    prepare_output(path)
    if path.exists() and not path.is_file():
        # A pipe or a device, such as /dev/stdout, must be written to and not replaced.
        with path.open("wb") as file:
            yield file
        return
    path = path.resolve()
    partial = path.with_name(f".{secrets.token_hex(8)}.partial")
    try:
        with partial.open("xb") as file:
            yield file
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)


def write_text(path: Path, text: str) -> None:
    with atomic_write(path) as file:
        file.write(text.encode())


def prepare_report(path: Path, *, starts_with: bytes, besides: Iterable[object] = ()) -> None:
    """A slip such as `--json model.hdm` must not cost the user a file.

    `path` may replace a file of its own kind, unless that is one of the command's other files.
    """
    prepare_output(path)
    taken = any(
        Path(other).resolve() == path.resolve() for other in besides if isinstance(other, str)
    )
    if path.is_file():
        with path.open("rb") as file:
            taken |= file.read(len(starts_with)) not in (b"", starts_with)
    if taken:
        raise FileExistsError(errno.EEXIST, "a report must not replace this file", str(path))
