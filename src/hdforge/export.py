"""Export folders: Verilog, its data files, and a manifest that describes them."""

import hashlib
import json
import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.files import locked, require_folder_or_nothing
from hdforge.modelfile import model_digest
from hdforge.owned_files import write_owned
from hdforge.spec.errors import CheckError, InputError
from hdforge.spec.model import Model
from hdforge.spec.nnpe import Program
from hdforge.spec.params import require

MANIFEST = "manifest.json"
_GENERATOR = "hdforge"
_TOP_SUFFIX = "_core"
_KEYS = {"top", "files", "data_files", "data_sha256", "kind", "hardware", "ports"}


@dataclass(frozen=True)
class Export:
    top: str
    # File name to text.
    verilog: Mapping[str, str]
    # The top module's ports and their widths.
    ports: Mapping[str, int]
    # Whatever else the manifest says: kind, hardware settings, class names, cycles.
    facts: Mapping[str, Any]
    data_files: Mapping[str, str] = field(default_factory=dict)
    # The bench, the driver and the documents.
    kit_files: Mapping[str, str | bytes] = field(default_factory=dict)
    # What the engines run, by name.
    programs: Mapping[str, Program] = field(default_factory=dict)

    @property
    def manifest(self) -> dict[str, Any]:
        return {
            "generator": _GENERATOR,
            "top": self.top,
            "files": list(self.verilog),
            "data_files": list(self.data_files),
            "data_sha256": _digest(self.data_files.values()),
            "kit_files": list(self.kit_files),
            **self.facts,
            "ports": dict(self.ports),
        }

    def require_shape(self, shape_id: int) -> None:
        require(
            self.facts["shape_id"] == shape_id, "the export was made from another shape of model"
        )


def _digest(texts: Iterable[str]) -> str:
    return hashlib.sha256("".join(texts).encode()).hexdigest()


def hex_lines(words: NDArray[np.uint32]) -> str:
    """32-bit words as `$readmemh` reads them."""
    return words.astype(">u4").tobytes().hex("\n", 4) + "\n" * bool(words.size)


def top_name(name: str) -> str:
    """The suffix keeps any name clear of Verilog's keywords."""
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name),
        f"the name {name!r} must be a letter, then at most 63 letters, digits or underscores",
    )
    return name + _TOP_SUFFIX


def check_export_folder(folder: Path) -> None:
    """An earlier export may be replaced; another tool's manifest may not."""
    require_folder_or_nothing(folder)
    if (folder / MANIFEST).exists():
        _read_manifest(folder / MANIFEST)


def write_export(export: Export, folder: Path) -> None:
    """Replaces an earlier export of the same name, and touches nothing else but the manifest."""
    check_export_folder(folder)
    manifest = json.dumps(export.manifest, indent=1) + "\n"
    # The copy outlasts another export into the same folder.
    files = {**export.verilog, **export.data_files, **export.kit_files}
    files[f"{export.top}.json"] = manifest
    own_name = re.compile(rf"{export.top}(\.v|_\w+\.hex)")
    with locked(folder):
        _require_no_twin(export.top, folder)
        # An export from before there were ledgers has only its manifest to show what it wrote.
        earlier = _read_manifest(folder / MANIFEST) if (folder / MANIFEST).exists() else {}
        is_same_top = earlier.get("top") == export.top
        unlisted = [*earlier["files"], *earlier["data_files"]] if is_same_top else []
        write_owned(
            folder,
            {n: each.encode() if isinstance(each, str) else each for n, each in files.items()},
            ledger=f"{export.top}.sha256",
            shared={MANIFEST: manifest.encode()},
            unlisted=filter(own_name.fullmatch, unlisted),
        )


def _require_no_twin(top: str, folder: Path) -> None:
    """C's macros have the name in capitals, and some file systems ignore case."""
    for ledger in folder.glob(f"*{_TOP_SUFFIX}.sha256"):
        require(
            ledger.stem == top or ledger.stem.upper() != top.upper(),
            f"{folder}: holds {ledger.stem}, whose C macros would clash with those of {top}; "
            "choose a --name that differs in more than case",
        )


def read_export(folder: Path, model: Model, name: str | None = None) -> Export:
    """The export called `name`; else the only one of the model's kind, or made from the model."""
    facts = _choose(folder, model, name)
    # The host loads the core from the model, so these files are checked here instead.
    data = [(folder / name).read_text(errors="replace") for name in facts["data_files"]]
    if _digest(data) != facts["data_sha256"]:
        raise CheckError(f"{folder}: {', '.join(facts['data_files'])} changed after the export")
    verilog = {
        f"source_{index}.v": (folder / name).read_text(encoding="utf-8", errors="replace")
        for index, name in enumerate(facts["files"])
    }
    return Export(facts["top"], verilog, facts["ports"], facts)


def _choose(folder: Path, model: Model, name: str | None) -> dict[str, Any]:
    found, damaged = _manifests(folder)
    fitting = {each: facts for each, facts in found.items() if facts["kind"] == model.kind}
    if name is not None and name in fitting:
        return fitting[name]
    names = list(fitting)
    choice = "choose with --name " + " or ".join(filter(None, [", ".join(names[:-1]), *names[-1:]]))
    if damaged:
        # It may describe the export that is meant.
        raise InputError(
            f"{damaged[0]}: damaged, or not written by hdforge; move it away and export again"
            + f", or {choice}" * bool(fitting)
        )
    require(found or (folder / MANIFEST).exists(), f"{folder}: not an export: it has no {MANIFEST}")
    require(fitting, f"{folder}: holds no {model.kind} export")
    require(name is None, f"{folder}: holds no {model.kind} export called {name!r}; {choice}")
    candidates = list(fitting.values())
    if len(candidates) > 1:
        digest = model_digest(model)
        candidates = [facts for facts in candidates if facts.get("model_sha256") == digest]
    require(len(candidates) == 1, f"{folder}: holds several {model.kind} exports; {choice}")
    return candidates[0]


def _manifests(folder: Path) -> tuple[dict[str, dict[str, Any]], list[Path]]:
    """Those of the exports in `folder`, by name, and those that cannot be read."""
    found, damaged = {}, []
    for path in [*sorted(folder.glob(f"*{_TOP_SUFFIX}.json")), *folder.glob(MANIFEST)]:
        try:
            facts = _read_manifest(path)
        except InputError:
            # With no ledger beside it, it is a file of the user's.
            if path.name == MANIFEST or path.with_suffix(".sha256").exists():
                damaged.append(path)
        else:
            # The shared manifest outlasts `rm TOP*`.
            if path.name != MANIFEST or any((folder / each).exists() for each in facts["files"]):
                found[facts["top"].removesuffix(_TOP_SUFFIX)] = facts
    return found, [path for path in damaged if path.stem.removesuffix(_TOP_SUFFIX) not in found]


def _read_manifest(path: Path) -> dict[str, Any]:
    try:
        facts = json.loads(path.read_bytes())
        if facts["generator"] == _GENERATOR and set(facts) >= _KEYS:
            return facts
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path}: not written by hdforge; choose another folder")
