"""A video file, of any size, rate or rotation, as the pictures that a player shows."""

import math
import re
from collections.abc import Iterator
from contextlib import contextmanager
from itertools import islice, starmap
from pathlib import Path

import av
import numpy as np
from av.container import InputContainer
from numpy.typing import NDArray

from hdforge.spec.errors import InputError
from hdforge.spec.params import require

# Every video is read at this many frames a second, so that movement keeps its speed.
FRAME_RATE = 25
MAX_FRAME_SIDE = 8192
# FFmpeg refuses a larger frame before it takes the memory. It counts some padding.
_BOUNDED = {"max_pixels": str((MAX_FRAME_SIDE + 64) ** 2)}
# A longer gap between two frames is a jump of the clock, and is not filled with copies.
_LONGEST_GAP_SECONDS = 10
_END_SLACK_SECONDS = 0.25
_DAMAGED = "not a video, or a damaged one"

Picture = NDArray[np.uint8]


def read_pictures(path: Path, *, first: int = 0, stride: int = 1) -> Iterator[Picture]:
    """RGB pictures as a player would show them, `FRAME_RATE` to the second."""
    shown = ((frame, aspect) for frame, aspect, ticks in _shown_frames(path) for _ in range(ticks))
    return starmap(_upright, islice(shown, first, None, stride))


def count_pictures(path: Path) -> int:
    """Of `read_pictures`, without converting any."""
    return sum(ticks for _, _, ticks in _shown_frames(path))


def _shown_frames(path: Path) -> Iterator[tuple[av.VideoFrame, float, int]]:
    shown, clock = 0, 0.0
    for frame, aspect, seconds in _timed_frames(path):
        clock += seconds * FRAME_RATE
        # A frame is taken for each tick whose middle it covers.
        if (due := math.ceil(clock - 0.5) - shown) > 0:
            yield frame, aspect, due
            shown += due


def _timed_frames(path: Path) -> Iterator[tuple[av.VideoFrame, float, float]]:
    """Each frame, its pixels' width over their height, and for how many seconds it is shown."""
    with open_video(path) as container:
        stream = container.streams.best("video")
        if not isinstance(stream, av.VideoStream):
            raise InputError(f"{path}: holds no video")
        require(stream.codec_context, f"{path}: FFmpeg cannot decode this kind of video")
        stream.codec_context.options = {"err_detect": "explode", **_BOUNDED}
        aspect = float(stream.sample_aspect_ratio or 1)
        _check_sides(stream.height, stream.width, aspect, path)
        usual = min(1 / float(stream.guessed_rate or FRAME_RATE), _LONGEST_GAP_SECONDS)
        last = None
        for frame in container.decode(stream):
            require(not frame.is_corrupt, f"{path}: {_DAMAGED}")
            _check_sides(frame.height, frame.width, aspect, path)
            if last is not None:
                gap = (frame.time or 0) - (last.time or 0)
                yield last, aspect, gap if 0 < gap <= _LONGEST_GAP_SECONDS else usual
            last = frame
        if last is not None:
            shown = max(float((last.duration or 0) * (stream.time_base or 0)), usual)
            end, stated = (last.time or 0) + shown, _stated_end(stream)
            require(
                end > stated - max(3 * usual, _END_SLACK_SECONDS),
                f"{path}: is cut off, after {end:.2f} of its {stated:.2f} seconds",
            )
            yield last, aspect, usual


def _stated_end(stream: av.VideoStream) -> float:
    """In seconds; 0 for the formats in which FFmpeg only guesses it, or takes the sound's."""
    if "mp4" in stream.container.format.name:
        return float(((stream.start_time or 0) + (stream.duration or 0)) * (stream.time_base or 0))
    # Matroska's tag. One with a language in its name was copied from an earlier file.
    clock = re.fullmatch(r"(\d+):(\d+):(\d+\.?\d*)", stream.metadata.get("DURATION", ""))
    return 3600 * int(clock[1]) + 60 * int(clock[2]) + float(clock[3]) if clock else 0


def _check_sides(height: int, width: int, aspect: float, path: Path) -> None:
    width = max(width, round(width * aspect))
    require(
        max(height, width) <= MAX_FRAME_SIDE,
        f"{path}: {height} high by {width} wide is past the limit of {MAX_FRAME_SIDE} a side",
    )


@contextmanager
def open_video(path: Path) -> Iterator[InputContainer]:
    # Neither a name with a colon nor a playlist's contents may send FFmpeg to the network.
    local = {"protocol_whitelist": "file"}
    with path.open("rb") as file:
        try:
            with av.open(
                file, "r", options=_BOUNDED, container_options=local, metadata_errors="ignore"
            ) as container:
                yield container
        except (av.FFmpegError, OSError):
            raise InputError(f"{path}: {_DAMAGED}") from None


def _upright(frame: av.VideoFrame, aspect: float) -> Picture:
    width = max(round(frame.width * aspect), 1)
    picture = np.asarray(frame.to_ndarray(format="rgb24", width=width), np.uint8)
    matrix = frame.side_data.get("DISPLAYMATRIX")
    if matrix is None:
        return picture
    # A pixel at (x, y) is shown at (a x + c y, b x + d y).
    a, b, _, c, d = np.frombuffer(bytes(matrix), np.int32)[:5].tolist()
    if abs(b) > abs(a):
        picture, a, d = picture.swapaxes(0, 1), c, b
    return np.ascontiguousarray(picture[:: -1 if d < 0 else 1, :: -1 if a < 0 else 1])
