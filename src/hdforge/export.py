"""Export folders: Verilog, its data files, and a manifest that describes them."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from hdforge.files import write_text
from hdforge.spec.errors import InputError
from hdforge.spec.params import require

MANIFEST = "manifest.json"
_GENERATOR = "hdforge"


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

    @property
    def manifest(self) -> dict[str, Any]:
        return {
            "generator": _GENERATOR,
            "top": self.top,
            "files": list(self.verilog),
            "data_files": list(self.data_files),
            **self.facts,
            "ports": dict(self.ports),
        }


def top_name(name: str) -> str:
    """The suffix keeps any name clear of Verilog's keywords."""
    require(
        re.fullmatch(r"[A-Za-z][A-Za-z0-9_]{0,63}", name),
        f"the name {name!r} must be a letter, then at most 63 letters, digits or underscores",
    )
    return f"{name}_core"


def check_export_folder(folder: Path) -> None:
    """An earlier export may be replaced; another tool's manifest may not."""
    require(folder.is_dir() or not folder.exists(), f"{folder}: this is a file; give a folder")
    if (folder / MANIFEST).exists():
        _read_manifest(folder)


def write_export(export: Export, folder: Path) -> None:
    check_export_folder(folder)
    for name, text in {**export.verilog, **export.data_files}.items():
        write_text(folder / name, text)
    write_text(folder / MANIFEST, json.dumps(export.manifest, indent=1) + "\n")


def read_export(folder: Path) -> Export:
    require((folder / MANIFEST).is_file(), f"{folder}: not an export: it has no {MANIFEST}")
    facts = _read_manifest(folder)
    verilog = {
        f"source_{index}.v": (folder / name).read_text(encoding="utf-8", errors="replace")
        for index, name in enumerate(facts["files"])
    }
    return Export(facts["top"], verilog, facts["ports"], facts)


def _read_manifest(folder: Path) -> dict[str, Any]:
    path = folder / MANIFEST
    try:
        facts = json.loads(path.read_bytes())
        if facts["generator"] == _GENERATOR and {"top", "files", "hardware", "ports"} <= set(facts):
            return facts
    except (ValueError, KeyError, TypeError):
        pass
    raise InputError(f"{path}: not written by hdforge; choose another folder")
