"""A copy of a video with a label drawn on each frame."""

from collections.abc import Iterable
from itertools import chain
from pathlib import Path

import av
import cv2
import matplotlib
import numpy as np
from matplotlib.ft2font import FT2Font

from hdforge.data.playback import FRAME_RATE, Picture, open_video, read_pictures
from hdforge.files import atomic_write, prepare_output
from hdforge.spec.errors import InputError
from hdforge.spec.params import ceil_div, require

_CONTAINERS = {".mkv": "matroska", ".mov": "mov", ".mp4": "mp4"}
_MARK = "Labelled by hdforge"
# OpenCV's own font lacks Greek and many accents.
_FONT_FILE = str(Path(matplotlib.get_data_path(), "fonts", "ttf", "DejaVuSans.ttf"))
_FONT, _LETTERS = cv2.FontFace(_FONT_FILE), FT2Font(_FONT_FILE).get_charmap()
_TRIAL_SIZE = 100
# Smaller frames have no room for a readable label, and are enlarged, but not past the longest side.
_SHORTEST_SIDE, _LONGEST_SIDE = 180, 1920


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
    pictures = map(_enlarged, read_pictures(clip))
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


def _enlarged(picture: Picture) -> Picture:
    short, long = sorted(picture.shape[:2])
    times = min(ceil_div(_SHORTEST_SIDE, short), _LONGEST_SIDE // long)
    return picture.repeat(times, axis=0).repeat(times, axis=1) if times > 1 else picture


def _drawn(picture: Picture, label: str) -> Picture:
    rows, columns = picture.shape[:2]
    # OpenCV would draw `?` for each letter that the font lacks, so that classes would look alike.
    text = "".join(each if ord(each) in _LETTERS else ascii(each)[1:-1] for each in label)
    fitting = 0.9 * columns * _TRIAL_SIZE / max(_extent(text, _TRIAL_SIZE)[0], 1)
    size = max(int(min(rows / 15, fitting)), 1)
    (width, height), margin = _extent(text, size), size // 4
    drawn = np.array(picture, order="C")
    drawn[: height + 2 * margin, : width + 2 * margin] //= 4
    cv2.putText(drawn, text, (margin, margin + size), (255, 255, 255), _FONT, size)
    return drawn


def _extent(text: str, size: int) -> tuple[int, int]:
    _, _, width, height = cv2.getTextSize((0, 0), text, (0, 0), _FONT, size)
    return width, height
