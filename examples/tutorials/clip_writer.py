"""Writes the examples' videos."""

from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray

from hdforge.data.playback import FRAME_RATE

_CODECS = {".mkv": ("ffv1", {}), ".mp4": ("libx264", {"qp": "0"})}


def write_clip(path: Path, frames: NDArray[np.uint8]) -> None:
    """Grey frames [frames, height, width, 1], in a lossless codec."""
    path.parent.mkdir(parents=True, exist_ok=True)
    codec, options = _CODECS[path.suffix]
    with av.open(path, "w") as video:
        stream = video.add_stream(codec, FRAME_RATE, options=options)
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], "gray"
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame[..., 0], "gray")))
        video.mux(stream.encode())
