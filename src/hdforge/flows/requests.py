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


@dataclass(frozen=True, kw_only=True)
class TrainRequest:
    data: Path
    preset: str | None
    config: Path | Mapping[str, Any] | None
    seed: int | None
    like: Model | None


@dataclass(frozen=True, kw_only=True)
class SimRequest:
    data: Path | None
    first: int
    samples: int
    simulator: str
    waves: bool
    # A scratch folder, which holds the waveform afterwards.
    folder: Path

    def __post_init__(self) -> None:
        require(self.samples >= 1, f"samples is {self.samples}; it must be 1 or more")
        require(self.first >= 0, f"first is {self.first}; samples count from 0")

    def chosen(self, available: int) -> slice:
        require(self.first < available, f"first is {self.first}, but there are {available} samples")
        return slice(self.first, min(self.first + self.samples, available))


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
