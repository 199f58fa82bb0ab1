"""A video's pictures as the frames that a model takes: chosen, fitted, and with their flow."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import islice
from pathlib import Path

import cv2
import numpy as np

from hdforge.data.flow import with_flow
from hdforge.data.playback import FRAME_RATE, Picture, count_pictures, read_pictures
from hdforge.progress import track
from hdforge.spec.geometry import Shape
from hdforge.spec.params import require
from hdforge.spec.video import Frame, VideoSpec


@dataclass(frozen=True, kw_only=True)
class Sampling:
    """Which frames of a video are used, and in what form."""

    image: Shape
    # The shorter side before the centre is cut out. None: just enough to cover `image`.
    resize: int | None = None
    bgr: bool = False
    stride: int
    # Without fields there is no flow.
    fields: int = 0
    step: float = 0.0

    @classmethod
    def of(cls, spec: VideoSpec) -> "Sampling":
        return cls(
            image=spec.image,
            resize=spec.preprocessing.resize,
            bgr=spec.preprocessing.bgr,
            stride=spec.frame_stride,
            fields=spec.flow.fields if spec.flow else 0,
            step=spec.flow.step if spec.flow else 0.0,
        )

    def position(self, sample: int) -> int:
        """The frame that a sample is: the last of its stride, once there is enough flow."""
        return (self.fields // self.stride + sample + 1) * self.stride - 1

    def fit(self, picture: Picture) -> Picture:
        """The centre of an RGB picture, at the networks' size."""
        height, width, channels = self.image
        rows, columns = picture.shape[:2]
        zoom = max(height / rows, width / columns, (self.resize or 0) / min(rows, columns))
        down, across = max(round(height / zoom), 1), max(round(width / zoom), 1)
        top, left = (rows - down) // 2, (columns - across) // 2
        centre = picture[top : top + down, left : left + across]
        fitted = cv2.resize(centre, (width, height), interpolation=cv2.INTER_AREA)
        if channels == 1:
            fitted = cv2.cvtColor(fitted, cv2.COLOR_RGB2GRAY)
        return np.asarray(fitted, np.uint8).reshape(self.image)

    def frames(self, path: Path) -> Iterator[Frame]:
        chosen: Iterator[tuple[Picture, list[Picture]]]
        if self.fields:
            fitted = map(self.fit, read_pictures(path))
            moving = with_flow(fitted, fields=self.fields, step=self.step)
            chosen = islice(moving, self.position(0), None, self.stride)
        else:
            pictures = read_pictures(path, first=self.position(0), stride=self.stride)
            chosen = ((self.fit(picture), []) for picture in pictures)
        for index, (picture, fields) in enumerate(chosen):
            pixels = np.ascontiguousarray(picture[..., ::-1]) if self.bgr else picture
            flow = np.concatenate(fields, axis=2) if fields else None
            yield Frame(pixels, flow, clip_start=index == 0)

    def count(self, path: Path, window: int) -> int:
        """Of `frames`, by decoding alone, so that a damaged or short clip is refused early."""
        frames = count_pictures(path)
        needed = self.position(window - 1) + 1
        require(
            frames >= needed,
            f"{path}: lasts {frames / FRAME_RATE:g} seconds, "
            f"which is shorter than the model's window of {needed / FRAME_RATE:g}",
        )
        return window + (frames - needed) // self.stride

    def counts(self, clips: Sequence[Path], window: int) -> list[int]:
        return [self.count(clip, window) for clip in track(clips, "Checking clips")]

    def tracked(
        self, clips: Sequence[Path], counts: Sequence[int], job: str
    ) -> Iterator[tuple[int, int, Frame]]:
        """Each frame after its clip's index and its own, with progress shown."""
        frames = (
            (i, *each) for i, clip in enumerate(clips) for each in enumerate(self.frames(clip))
        )
        for _, frame in zip(track(range(sum(counts)), job), frames, strict=True):
            yield frame


def read_frames(path: Path, spec: VideoSpec) -> Iterator[Frame]:
    """A clip that is damaged, or shorter than the window, is refused at once."""
    sampling = Sampling.of(spec)
    sampling.count(path, spec.hd.window)
    return sampling.frames(path)
