"""What a bench is told: a model, hardware settings and arrays, as files in its folder."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from hdforge.modelfile import load_model, save_model


@dataclass(frozen=True)
class Job:
    model: Any = None
    settings: Mapping[str, Any] = field(default_factory=dict)
    arrays: Mapping[str, NDArray[Any]] = field(default_factory=dict)

    def save(self, folder: Path) -> None:
        if self.model is not None:
            save_model(self.model, folder / "job.hdm")
        (folder / "job.json").write_text(json.dumps(dict(self.settings)))
        np.savez(folder / "job.npz", allow_pickle=False, **self.arrays)

    @classmethod
    def load(cls) -> Self:
        """From the folder in which the simulator runs."""
        model = load_model(Path("job.hdm")) if Path("job.hdm").exists() else None
        with np.load("job.npz") as arrays:
            return cls(model, json.loads(Path("job.json").read_text()), dict(arrays))


def is_thorough() -> bool:
    """Whether the job asks for the long searches and sweeps, which suit only small cores."""
    return bool(Job.load().settings.get("thorough"))
