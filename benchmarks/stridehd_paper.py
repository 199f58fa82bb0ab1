"""Accuracy, size and training time of the paper's presets, and what supervised pruning gains.

HDFORGE_DATA=/path/to/data python benchmarks/stridehd_paper.py [--seeds 3] [DATA ...]
"""

import argparse
import tarfile
import tempfile
import time
from dataclasses import replace

import numpy as np
from tabulate import tabulate

from hdforge.data.dataset import Labelled, locate
from hdforge.data.images import read_test_images, read_training_images
from hdforge.golden import stridehd as golden
from hdforge.spec.config import load_config
from hdforge.spec.image import ImageSpec
from hdforge.spec.stridehd_training import StrideTraining
from hdforge.train.sampling import evenly
from hdforge.train.stridehd import train

DATA_SETS = ["mnist", "kmnist", "fashion-mnist", "smiles"]
PRESETS = ["paper-single-pass", "paper-iterative"]
SMILES_TEST_IMAGES = 1200
HEADERS = ["data", "preset", "tables", "test accuracy", "range", "randomly pruned", "training"]


def read_smiles() -> tuple[Labelled, Labelled, ImageSpec]:
    """SMILES has no official split. As in the paper, 600 random faces a class are the test set."""
    with tempfile.TemporaryDirectory() as folder, tarfile.open(locate("smiles.tar.gz")) as archive:
        archive.extractall(folder, filter="data")
        data, image = read_training_images(f"{folder}/smiles")
    # A duplicate could land in both parts.
    distinct = {face.tobytes(): index for index, face in enumerate(data.x)}
    order = np.random.default_rng(0).permutation(sorted(distinct.values()))
    tested = evenly(data.y[order], SMILES_TEST_IMAGES)
    training, test = (
        replace(data, x=data.x[part], y=data.y[part])
        for part in (np.delete(order, tested), order[tested])
    )
    return training, test, image


def read(name: str) -> tuple[Labelled, Labelled, ImageSpec]:
    if name == "smiles":
        return read_smiles()
    data, image = read_training_images(name)
    return data, read_test_images(name, image), image


def measure(data: Labelled, test: Labelled, image: ImageSpec, preset: str, seeds: int) -> list[str]:
    def run(pruning: str, seed: int) -> tuple[float, float, float]:
        settings = load_config(
            StrideTraining, kind="stridehd", preset=preset, config={"pruning": pruning}, seed=seed
        )
        start = time.perf_counter()
        model = train(data, image, settings).model
        seconds = time.perf_counter() - start
        correct = golden.predict(model, test.x) == test.relabel(data.classes)
        return correct.mean(), model.table_bits / 8192, seconds

    accuracy, kibibytes, seconds = np.transpose([run("supervised", seed) for seed in range(seeds)])
    at_random = np.mean([run("random", seed)[0] for seed in range(seeds)])
    return [
        f"{kibibytes.max():.1f} KiB",
        f"{accuracy.mean():.2%}",
        f"{accuracy.min():.2%} to {accuracy.max():.2%}",
        f"{at_random:.2%}",
        f"{seconds.mean():.0f} s",
    ]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", nargs="*", default=DATA_SETS)
    parser.add_argument("--seeds", type=int, default=3)
    arguments = parser.parse_args()
    rows = []
    for name in arguments.data:
        parts = read(name)
        rows += [[name, preset, *measure(*parts, preset, arguments.seeds)] for preset in PRESETS]
    print(tabulate(rows, HEADERS, tablefmt="github"))


if __name__ == "__main__":
    main()
