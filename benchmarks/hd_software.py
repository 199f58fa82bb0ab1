"""The HD classifier in software: encoding speed, generated against stored items, and levels.

HDFORGE_DATA=/path/to/data python benchmarks/hd_software.py [speed] [items] [levels] [--seeds 5]
"""

import argparse
import timeit
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
from tabulate import tabulate
from threadpoolctl import threadpool_limits

from hdforge.data.dataset import Labelled
from hdforge.data.features import FeatureFormat
from hdforge.data.images import read_test_images, read_training_images
from hdforge.data.scaling import fit_scaling, scaled
from hdforge.golden.hd.batch import batches, clip_distances, encode_clips
from hdforge.golden.hd.encoder import Encoder
from hdforge.spec.hd_training import HdTraining
from hdforge.train import hd

FEATURES, DIMENSIONS, FRAMES = 512, 4096, 256
TRAINING_SAMPLES, COMPONENTS = 10_000, 64
ITEMS: dict[str, dict[str, Any]] = {
    "generated": {},
    "stored, all flipped": {"items": "stored"},
    "stored, half flipped": {"items": "stored", "level_span": 0.5},
}
LEVELS = [4, 8, 16, 32, 64]


def microseconds(encode: Callable[[Any], Any], frames: Any, batch: int) -> float:
    parts = [frames[part] for part in batches(len(frames), batch)]
    seconds = min(timeit.repeat(lambda: [encode(part) for part in parts], number=1, repeat=5))
    return 1e6 * seconds / len(frames)


def torchhd_paths(levels: int) -> Iterator[tuple[str, Callable[[Any], Any]]]:
    import torch
    import torchhd
    from torch.nn.functional import embedding

    torch.set_num_threads(1)

    def library(positions: Any, table: Any, level: Any) -> Any:
        return torchhd.multiset(torchhd.bind(positions, embedding(level, table))) > 0

    def in_place(positions: Any, table: Any, level: Any) -> Any:
        return embedding(level, table).mul_(positions).sum(dim=-2, dtype=torch.int16) > 0

    def indexed(positions: Any, table: Any, level: Any) -> Any:
        return torchhd.hash_table(positions, table[level]) > 0

    for vsa, dtype, encode, how in [
        ("MAP", torch.int8, library, "embedding"),
        ("MAP", torch.int8, in_place, "embedding, in place with an int16 sum"),
        ("MAP", torch.int8, indexed, "indexing, hash_table"),
        ("MAP", torch.int16, library, "embedding"),
        ("MAP", torch.float32, library, "embedding"),
        ("BSC", torch.bool, library, "embedding"),
    ]:
        positions = torchhd.random(FEATURES, DIMENSIONS, vsa, dtype=dtype)
        table = torchhd.level(levels, DIMENSIONS, vsa, dtype=dtype)
        yield f"torchhd {vsa} {dtype}, {how}", partial(encode, positions, table)


def speed(_: int) -> None:
    import torch

    frames = np.random.default_rng(0).integers(0, 256, (FRAMES, FEATURES), np.uint8)
    form = FeatureFormat(offset=np.zeros(FEATURES), scale=np.ones(FEATURES))
    levels = HdTraining().levels
    level = torch.from_numpy(frames[:16]).long() // (256 // levels)
    rows = []
    for name, encode in torchhd_paths(levels):
        rows.append((name, *min((microseconds(encode, level, n), n) for n in (1, 2, 4, 16))))
    fastest = min(time for _, time, _ in rows)
    for name, items in ITEMS.items():
        encoder = Encoder(hd.blank_model(form, HdTraining(dimensions=DIMENSIONS, **items)))
        rows.append((f"hdforge, {name}", microseconds(encoder, frames, FRAMES), FRAMES))
    headers = ["encoder", "us a frame", "batch", "times torchhd's best"]
    print(tabulate([(*row, fastest / row[1]) for row in rows], headers, floatfmt=".1f"))


def data_sets() -> Iterator[tuple[str, Labelled, Labelled, FeatureFormat]]:
    """Pixels, and as dense float features the principal components of the images."""
    for name, dense in [("mnist", False), ("fashion-mnist", False), ("kmnist", True)]:
        train, image = read_training_images(name)
        train = replace(train, x=train.x[:TRAINING_SAMPLES], y=train.y[:TRAINING_SAMPLES])
        test = read_test_images(name, image)
        values = [data.x.reshape(len(data.y), 1, -1) for data in (train, test)]
        if dense:
            axes = np.linalg.eigh(np.cov(values[0][:, 0].T)).eigenvectors[:, -COMPONENTS:]
            values = [(x[:, 0] @ axes)[:, None] for x in values]
            name += f", {COMPONENTS} components"
        offset, scale = fit_scaling(values[0], "auto", name)
        train, test = (
            replace(data, x=scaled(x, offset, scale, name))
            for data, x in zip((train, test), values, strict=True)
        )
        yield name, train, test, FeatureFormat(offset=offset, scale=scale)


def trained(data: Labelled, form: FeatureFormat, **settings: Any) -> hd.Trained:
    training = HdTraining(**settings)
    return hd.train(data, hd.blank_model(form, training), training)


def items(seeds: int) -> None:
    rows = []
    for name, train, test, form in data_sets():
        scores = np.empty((len(ITEMS), seeds))
        for variant, settings in enumerate(ITEMS.values()):
            for seed in range(seeds):
                model = trained(train, form, seed=seed, **settings).model
                totals = clip_distances(model, encode_clips(Encoder(model), test.x))
                scores[variant, seed] = 100 * np.mean(totals.argmin(axis=1) == test.y)
        means, errors = scores.mean(axis=1), scores.std(axis=1, ddof=1) / seeds**0.5
        cells = [f"{mean:.2f} +- {error:.2f}" for mean, error in zip(means, errors, strict=True)]
        rows.append([name, *cells, means[1:].max() - means[0]])
    print(tabulate(rows, ["test accuracy, %", *ITEMS, "cost"], floatfmt=".2f"))


def levels(seeds: int) -> None:
    rows = []
    for name, train, _, form in data_sets():
        runs = [[trained(train, form, seed=s, levels=n) for s in range(seeds)] for n in LEVELS]
        rows.append([name, *(np.mean([t.validation_accuracy for t in run]) for run in runs)])
    print(tabulate(rows, ["validation accuracy, by levels", *map(str, LEVELS)], floatfmt=".2%"))


def main() -> None:
    parts = {part.__name__: part for part in (speed, items, levels)}
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("parts", nargs="*", metavar="PART", help=f"of {', '.join(parts)}")
    parser.add_argument("--seeds", type=int, default=5)
    arguments = parser.parse_args()
    if unknown := set(arguments.parts) - set(parts):
        parser.error(f"no part {unknown.pop()!r}")
    with threadpool_limits(1):
        for name in arguments.parts or parts:
            parts[name](arguments.seeds)


if __name__ == "__main__":
    main()
