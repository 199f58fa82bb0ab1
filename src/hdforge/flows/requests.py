"""What the API asks of a flow."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.model import Model
from hdforge.spec.params import require

Report = dict[str, Any]

_DEFAULT_CYCLES = {"verilator": 2_000_000, "icarus": 9_800}
_MOST_DEFAULT_SAMPLES = 300


@dataclass(frozen=True, kw_only=True)
class TrainRequest:
    data: Path
    preset: str | None
    config: Path | Mapping[str, Any] | None
    seed: int | None
    like: Model | None


@dataclass(frozen=True, kw_only=True)
class SimRequest:
    data: Path | None = None
    first: int = 0
    samples: int | None = None
    frames: int | None = None
    simulator: str
    waves: Path | None = None
    # A scratch folder.
    folder: Path

    def __post_init__(self) -> None:
        for name, value in (("samples", self.samples), ("frames", self.frames)):
            require(value is None or value >= 1, f"{name} is {value}; it must be 1 or more")
        require(self.first >= 0, f"first is {self.first}; samples count from 0")

    def count(self, cycles_each: int, *, least: int = 2) -> int:
        """The samples asked for, or else as many as take a few seconds."""
        affordable = _DEFAULT_CYCLES[self.simulator] // cycles_each
        return self.samples or min(max(affordable, least), _MOST_DEFAULT_SAMPLES)

    def chosen(self, available: int, *, cycles_each: int, least: int = 2) -> slice:
        require(self.first < available, f"first is {self.first}, but there are {available} samples")
        return slice(self.first, self.first + self.count(cycles_each, least=least))


def accuracy_report(
    predictions: NDArray[np.integer], labels: NDArray[np.integer], classes: Sequence[str]
) -> Report:
    right = predictions == labels
    return {
        "samples": len(labels),
        "accuracy": float(right.mean()),
        "recall": {classes[c]: float(right[labels == c].mean()) for c in np.unique(labels)},
        "classes": list(classes),
        "predictions": predictions.tolist(),
    }
