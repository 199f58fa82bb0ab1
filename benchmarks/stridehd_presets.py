"""Test accuracy, size and training time of the gradient presets, on the data sets in HDFORGE_DATA.

python -m benchmarks.stridehd_presets [PRESET:DATA ...] [--seeds 3] [--ship FOLDER]
"""

import argparse
import time
from pathlib import Path

import numpy as np
from tabulate import tabulate

import hdforge
from benchmarks.common import images
from hdforge.spec.config import load_config
from hdforge.spec.stridehd_gradient import GradientTraining
from hdforge.train.stridehd import train

RUNS = [
    *(f"{preset}:mnist" for preset in ("tiny", "small", "large", "lean")),
    *("large:kmnist", "large:fashion-mnist", "small:smiles"),
]
HEADERS = ["preset", "data", "tables", "model", "test accuracy", "range", "training, CPU"]


def measure(preset: str, name: str, *, seeds: int, ship: Path | None) -> list[str]:
    data, runs = images.read(name), []
    for seed in range(seeds):
        settings = load_config(GradientTraining, kind="stridehd", preset=preset, seed=seed)
        start = time.process_time()
        trained = train(data.training, data.image, settings)
        seconds, model = time.process_time() - start, trained.model
        runs.append((data.accuracy(model), seconds))
        print(f"{preset} {name} {seed}: validation {trained.validation_accuracy:.2%}", flush=True)
        if ship and name == "mnist" and seed == 0:
            hdforge.save_model(model, ship / f"mnist-{preset}.hdm")
    accuracies, times = np.transpose(runs)
    return [
        *(preset, name, f"{model.table_bits / 8192:.2f} KiB", f"{model.model_bits / 8192:.2f} KiB"),
        f"{accuracies.mean():.2%}",
        f"{accuracies.min():.2%} to {accuracies.max():.2%}",
        f"{times.max():.0f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="*", default=RUNS)
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--ship", type=Path, help="save seed 0's MNIST models here")
    options = vars(parser.parse_args())
    rows = []
    for run in options.pop("runs"):
        rows.append(measure(*run.split(":"), **options))
        print(*rows[-1], sep=" | ", flush=True)
    print(tabulate(rows, HEADERS, tablefmt="github"))


if __name__ == "__main__":
    main()
