"""The two video models, and their backbones' features of the clips."""

import functools
from dataclasses import dataclass, replace
from pathlib import Path

import numpy as np

import hdforge
from benchmarks.video import DATA, Clips, read
from hdforge.data.clips import labelled_clips
from hdforge.spec.config import load_config
from hdforge.spec.params import require
from hdforge.spec.video import VideoModel
from hdforge.spec.video_training import VideoTraining
from hdforge.synth.plots import COLOURS
from hdforge.train.video.features import digest
from hdforge.train.video.trainer import with_examples
from results.lab import Lab

PRESETS = ("lrcn", "two-stream")
STYLES = {preset: {"label": preset, "color": COLOURS[at]} for at, preset in enumerate(PRESETS)}


@dataclass(frozen=True)
class Video:
    preset: str
    path: Path

    @functools.cached_property
    def model(self) -> VideoModel:
        model = hdforge.load_model(self.path)
        require(
            model.kind == "video" and model.spec.recurrent == (self.preset == "lrcn"),
            f"{self.path}: not a video model of the preset {self.preset}",
        )
        return model

    @functools.cached_property
    def digest(self) -> str:
        return digest(self.path, _clips_digest())

    @functools.cached_property
    def training(self) -> Clips:
        return read(self.model, "train")

    @functools.cached_property
    def test(self) -> Clips:
        return read(self.model, "test")

    @property
    def settings(self) -> VideoTraining:
        """The preset's, at this model's shape."""
        spec = self.model.spec
        shape = spec.hd.model_dump(include={"features", "window", "dimensions", "levels"})
        engines = {"engine": spec.engine, "head_engine": spec.head_engine}
        return load_config(VideoTraining, kind="video", preset=self.preset, config=shape | engines)

    def rebundled(self, **changes: object) -> VideoModel:
        """With another `head` or `hd`, and so with new exemplars."""
        spec = self.model.spec.model_copy(update=changes)
        empty = np.zeros((len(spec.hd.classes), spec.hd.dimensions), np.int16)
        blank = replace(self.model, spec=spec.model_copy(update={"counters": empty}))
        return with_examples(blank, *self.training)


def open_video(lab: Lab, preset: str) -> Video:
    path = lab.video_models.get(preset)
    if path is None:
        settings = load_config(VideoTraining, kind="video", preset=preset)
        path = lab.place("video", {"settings": settings, "clips": _clips_digest()}, ".hdm")
        if not path.exists():
            hdforge.train_model("video", DATA, preset=preset, out=path)
    return _opened(preset, path)


_opened = functools.cache(Video)


@functools.cache
def _clips_digest() -> str:
    parts = [labelled_clips(DATA, part) for part in ("train", "test")]
    return digest(*(each for part in parts for each in (*part.x, part.y)))
