"""Train the video presets, and measure their bit-accurate models on the test clips.

HDFORGE_DATA=FOLDER python benchmarks/video.py [PRESET ...] [--out FOLDER]
"""

import argparse
import logging
import tempfile
import time
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

import hdforge
from hdforge.data.clips import labelled_clips
from hdforge.data.playback import Picture
from hdforge.data.video import Sampling
from hdforge.golden.hd.batch import clip_distances
from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.hd.search import pack
from hdforge.spec.config import load_config
from hdforge.spec.hd import HdModel
from hdforge.spec.video import VideoModel
from hdforge.spec.video_training import VideoTraining
from hdforge.train.video.features import Extractor, digest
from hdforge.train.video.trainer import train_on_features
from hdforge.train.video.windows import bundled, encode_windows, head_outputs, spread_windows

DATA = "ucf101-19"
FLIPPED_SHARE = 0.3
NOISE_DECIBELS = 40
EXAMPLES = 5
# Random flips, and choices of examples, are averaged over this many draws.
DRAWS = 10


class Clips(NamedTuple):
    """The clips of the data set are one window long."""

    windows: NDArray[np.uint8]
    labels: NDArray[np.int64]

    def where(self, chosen: NDArray[np.bool_]) -> "Clips":
        return Clips(self.windows[chosen], self.labels[chosen])


class Lesson(NamedTuple):
    """By number of shots: the new class's recall, and the accuracy that the others and all lose."""

    recall: NDArray[np.float64]
    loss: NDArray[np.float64]
    drop: NDArray[np.float64]


@dataclass(frozen=True, kw_only=True)
class NoisySampling(Sampling):
    """Gaussian noise at a peak signal-to-noise ratio: after resizing, and before optical flow."""

    decibels: float

    def fit(self, picture: Picture) -> Picture:
        clean = super().fit(picture)
        noise = np.random.default_rng(int(digest(clean), 16)).standard_normal(clean.shape, "f4")
        return np.rint(clean + noise * (255 / 10 ** (self.decibels / 20))).clip(0, 255).astype("u1")


def read(model: VideoModel, part: str, sampling: Sampling | None = None) -> Clips:
    spec, data = model.spec, labelled_clips(DATA, part)
    features = Extractor.of(spec, sampling).all(data.x.tolist())
    clips = Clips(*spread_windows(features, data.relabel(spec.hd.classes), spec.hd.window))
    assert len(clips.labels) == len(data.y)
    return clips


def encode(model: VideoModel, clips: Clips) -> NDArray[np.uint64]:
    return encode_windows(model.spec.head, Encoder(model.classifier), clips.windows)


def right(classifier: HdModel, vectors: NDArray[np.uint64], labels: NDArray) -> NDArray[np.bool_]:
    return clip_distances(classifier, vectors).argmin(axis=1) == labels


def accuracy(model: VideoModel, clips: Clips) -> float:
    return right(model.classifier, encode(model, clips), clips.labels).mean()


def float_accuracy(train: Clips, test: Clips) -> float:
    """Ridge regression on each window's mean, with the penalty that cross-validated best."""
    known, unknown = (clips.windows.mean(axis=1) for clips in (train, test))
    known, unknown = known - known.mean(axis=0), unknown - known.mean(axis=0)
    penalty, gram = np.mean(np.sum(known**2, axis=1)), known @ known.T
    targets = np.eye(train.labels.max() + 1)[train.labels]
    weights = known.T @ np.linalg.solve(gram + penalty * np.eye(len(gram)), targets)
    return np.mean((unknown @ weights + targets.mean(axis=0)).argmax(axis=1) == test.labels)


def accuracies(model: VideoModel, train: Clips, test: Clips) -> Iterator[tuple[str, float]]:
    vectors, random = encode(model, test), np.random.default_rng(0)
    yield "HD", right(model.classifier, vectors, test.labels).mean()
    outputs = (Clips(head_outputs(model.spec.head, x), y) for x, y in (train, test))
    yield "float, on the head's outputs", float_accuracy(*outputs)
    yield "float, on the backbones' outputs", float_accuracy(train, test)
    shape = (*vectors.shape[:2], model.spec.hd.dimensions)
    flips = (pack(random.random(shape, "f4") < FLIPPED_SHARE) for _ in range(DRAWS))
    yield (
        "HD, bits flipped",
        np.mean([right(model.classifier, vectors ^ f, test.labels) for f in flips]),
    )


def learn_left_out(
    model: VideoModel,
    settings: VideoTraining,
    train: Clips,
    test: Clips,
    label: int,
    *,
    shots: Sequence[int],
    draws: int,
) -> Lesson:
    """Train the head without the class `label`, and then bundle that from a few clips."""
    names = list(model.spec.hd.classes)
    names.append(names.pop(label))
    last = len(names) - 1
    train, test = (Clips(x, np.where(y == label, last, y - (y > label))) for x, y in (train, test))
    known = train.where(train.labels != last)
    model = train_on_features(model.spec, *known, tuple(names[:last]), settings)
    vectors, examples = encode(model, test), encode(model, train.where(train.labels == last))
    before, is_new = right(model.classifier, vectors, test.labels), test.labels == last

    wider = model.classifier.with_classes(names, np.pad(model.spec.counters, [(0, 1), (0, 0)]))
    random = np.random.default_rng(label)

    def taught(count: int) -> NDArray[np.bool_]:
        shown = random.permutation(examples)[:count]
        return right(bundled(wider, shown, np.full(len(shown), last)), vectors, test.labels)

    after = np.array([np.mean([taught(count) for _ in range(draws)], axis=0) for count in shots])
    return Lesson(
        recall=after[:, is_new].mean(axis=1),
        loss=(before - after)[:, ~is_new].mean(axis=1),
        drop=before[~is_new].mean() - after.mean(axis=1),
    )


def measure(model: VideoModel, preset: str) -> Iterator[tuple[str, float]]:
    settings = load_config(VideoTraining, kind="video", preset=preset)
    train, test = read(model, "train"), read(model, "test")
    yield from accuracies(model, train, test)
    lessons = [
        learn_left_out(model, settings, train, test, label, shots=[EXAMPLES], draws=DRAWS)
        for label in range(0, len(model.spec.hd.classes), 2)
    ]
    yield "new class, recall", np.mean([lesson.recall for lesson in lessons])
    yield "new class, others' loss", np.mean([lesson.loss for lesson in lessons])
    noisy = read(
        model, "test", NoisySampling(**vars(Sampling.of(model.spec)), decibels=NOISE_DECIBELS)
    )
    yield "HD, image noise", accuracy(model, noisy)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("presets", nargs="*", default=["lrcn", "two-stream"])
    parser.add_argument("--out", type=Path, help="keep the models in this folder")
    arguments = parser.parse_args()
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hdforge").setLevel(logging.INFO)
    with tempfile.TemporaryDirectory() as folder:
        for preset in arguments.presets:
            out, start = Path(arguments.out or folder, f"{preset}.hdm"), time.process_time()
            hdforge.train_model("video", DATA, preset=preset, out=out)
            print(f"{preset}: trained in {(time.process_time() - start) / 60:.1f} CPU minutes")
            for name, share in measure(hdforge.load_model(out), preset):
                print(f"{name:34}{share:6.1%}", flush=True)


if __name__ == "__main__":
    main()
