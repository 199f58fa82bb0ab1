"""A copy of a video with a label drawn on each frame."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import av
import cv2
import numpy as np

from hdforge.data.playback import FRAME_RATE, Picture, open_video, read_pictures
from hdforge.files import atomic_write, prepare_output
from hdforge.spec.errors import InputError
from hdforge.spec.params import require

_CONTAINERS = {".mkv": "matroska", ".mov": "mov", ".mp4": "mp4"}
_MARK = "Labelled by hdforge"
_FONT = cv2.FONT_HERSHEY_SIMPLEX


def prepare_annotated(out: Path, clip: Path) -> None:
    """A slip such as `--annotate clip.mp4` must not cost the user a video."""
    require(out.suffix.lower() in _CONTAINERS, f"{out}: name it {' or '.join(_CONTAINERS)}")
    prepare_output(out)
    require(
        not out.exists() or (not out.samefile(clip) and _is_ours(out)),
        f"{out}: exists already; choose another name, or delete it",
    )


def write_annotated(out: Path, clip: Path, labels: Iterable[str]) -> None:
    """`labels` has one for each of `read_pictures(clip)`, or more."""
    pictures = read_pictures(clip)
    first = next(pictures)
    with atomic_write(out) as file, av.open(file, "w", _CONTAINERS[out.suffix.lower()]) as video:
        video.metadata["comment"] = _MARK
        stream = video.add_stream("h264", FRAME_RATE, options={"preset": "veryfast"})
        # H.264 players want even sides.
        stream.height, stream.width = (side + side % 2 for side in first.shape[:2])
        for picture, label in zip(chain([first], pictures), labels, strict=False):
            video.mux(stream.encode(av.VideoFrame.from_ndarray(_drawn(picture, label))))
        video.mux(stream.encode())


def _is_ours(path: Path) -> bool:
    try:
        with open_video(path) as video:
            return _MARK in video.metadata.values()
    except InputError:
        return False


def _drawn(picture: Picture, label: str) -> Picture:
    rows, columns = picture.shape[:2]
    (wide, _), _ = cv2.getTextSize(label, _FONT, 1, 1)
    size = min(rows / 400, 0.9 * columns / max(wide, 1))
    (width, height), below = cv2.getTextSize(label, _FONT, size, 1)
    margin, drawn = height // 3, np.array(picture, order="C")
    drawn[: height + below + 2 * margin, : width + 2 * margin] //= 4
    cv2.putText(drawn, label, (margin, margin + height), _FONT, size, (255, 255, 255), 1)
    return drawn
