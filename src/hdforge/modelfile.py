"""Model files: a zip of one JSON description and NumPy arrays. Loading one runs no code."""

import dataclasses
import hashlib
import io
import json
import math
import tokenize
import zipfile
import zlib
from pathlib import Path
from typing import Any, get_type_hints

import numpy as np
from numpy.typing import NDArray

from hdforge.files import atomic_write, open_member
from hdforge.spec.errors import InputError
from hdforge.spec.hd import HdModel
from hdforge.spec.model import Model
from hdforge.spec.nnpe import NnpeModel
from hdforge.spec.params import require
from hdforge.spec.stridehd import StrideModel
from hdforge.spec.video import VideoModel

FORMAT_VERSION = 1
MAX_UNPACKED_BYTES = 2 << 30
MAX_DESCRIPTION_BYTES = 64 << 20

_DESCRIPTION = "model.json"
# What zipfile, json and NumPy raise for bytes that they cannot read.
_DAMAGE = (
    zipfile.BadZipFile,
    zlib.error,
    tokenize.TokenError,
    ArithmeticError,
    EOFError,
    LookupError,
    OSError,
    RuntimeError,
    SyntaxError,
    TypeError,
    ValueError,
)
_MODEL_TYPES: dict[str, type[Model]] = {
    model.kind: model for model in (StrideModel, HdModel, NnpeModel, VideoModel)
}


def save_model(model: Model, path: Path) -> None:
    """Write `model` atomically. Equal models give equal bytes."""
    description, arrays = _contents(model)
    with atomic_write(path) as file, zipfile.ZipFile(file, "w", zipfile.ZIP_DEFLATED) as archive:
        with archive.open(_DESCRIPTION, "w") as member:
            member.write(json.dumps(description, indent=1).encode())
        for name, array in arrays.items():
            with archive.open(f"{name}.npy", "w") as member:
                np.lib.format.write_array(member, array, version=(1, 0), allow_pickle=False)


def model_digest(model: Model) -> str:
    """The `sha256` that the model's file has."""
    return _contents(model)[0]["sha256"]


def _contents(model: Model) -> tuple[dict[str, Any], dict[str, NDArray[Any]]]:
    arrays = {field.name: getattr(model, field.name) for field in dataclasses.fields(model)}
    spec = arrays.pop("spec")
    inner_arrays: dict[str, NDArray[Any]] = {}
    description = {
        "format": "hdforge",
        "version": FORMAT_VERSION,
        "kind": model.kind,
        "spec": spec.model_dump(mode="json", context=inner_arrays),
    }
    arrays = {name: np.ascontiguousarray(array) for name, array in (arrays | inner_arrays).items()}
    description["sha256"] = _digest(description["spec"], arrays)
    return description, arrays


def _digest(spec: object, arrays: dict[str, NDArray[Any]]) -> str:
    """A zip's own checks do not outlast unpacking, editing and packing again."""
    total = hashlib.sha256(json.dumps(spec).encode())
    for name, array in sorted(arrays.items()):
        total.update(f"{name} {array.dtype.str} {array.shape}".encode())
        total.update(array.ravel().view(np.uint8).data)
    return total.hexdigest()


def is_model_file(path: Path) -> bool:
    """Whether `path` starts as a model file does, whole or not."""
    with path.open("rb") as file:
        start = file.read(64)
    return start.startswith(b"PK") and _DESCRIPTION.encode() in start


def load_model(path: Path) -> Model:
    with path.open("rb") as file:
        try:
            with zipfile.ZipFile(file) as archive:
                return _read_model(archive)
        except InputError as error:
            raise InputError(f"{path}: {error}") from None
        except _DAMAGE:
            raise InputError(f"{path}: not an hdforge model, or a damaged one") from None


def _read_model(archive: zipfile.ZipFile) -> Model:
    require(
        sum(member.file_size for member in archive.infolist()) <= MAX_UNPACKED_BYTES,
        f"a model unpacks to at most {MAX_UNPACKED_BYTES >> 30} GiB",
    )
    require(
        archive.getinfo(_DESCRIPTION).file_size <= MAX_DESCRIPTION_BYTES,
        f"a model's description is at most {MAX_DESCRIPTION_BYTES >> 20} MiB",
    )
    description = json.loads(_read_member(archive, _DESCRIPTION))
    require(description["format"] == "hdforge", "not an hdforge model")
    require(
        description["version"] <= FORMAT_VERSION and description["kind"] in _MODEL_TYPES,
        "saved by a newer hdforge; upgrade to open it",
    )
    model_type = _MODEL_TYPES[description["kind"]]
    spec_type = get_type_hints(model_type)["spec"]
    arrays: dict[str, NDArray[Any]] = {}

    def read_array(name: object) -> NDArray[Any]:
        return arrays.setdefault(str(name), _read_array(archive, f"{name}.npy"))

    fields = {"spec": spec_type.parse(description["spec"], source=_DESCRIPTION, context=read_array)}
    for field in dataclasses.fields(model_type):
        if field.name != "spec":
            fields[field.name] = read_array(field.name)
    # The first release wrote no digest.
    digest = _digest(description["spec"], arrays)
    require(description.get("sha256", digest) == digest, "altered after it was saved")
    return model_type(**fields)


def _read_member(archive: zipfile.ZipFile, name: str) -> bytes:
    """No more than the size that was checked. Reaching that also checks the CRC."""
    with open_member(archive, name) as member:
        return member.read(archive.getinfo(name).file_size)


def _read_array(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    content = _read_member(archive, name)
    header = io.BytesIO(content)
    np.lib.format.read_magic(header)
    shape, fortran_order, dtype = np.lib.format.read_array_header_1_0(header)
    require(
        not fortran_order and len(content) - header.tell() == math.prod(shape) * dtype.itemsize,
        f"array '{name}' is damaged",
    )
    return np.frombuffer(content, dtype, offset=header.tell()).reshape(shape)
