"""Write short videos in which a sample image wanders, in train/CLASS/ and test/CLASS/.

python examples/tutorials/sample_clips.py FOLDER CLASS...
"""

import argparse
from collections.abc import Collection
from pathlib import Path

import av
import numpy as np
from numpy.typing import NDArray
from sample_images import samples

from hdforge.data.moving import moving_clip
from hdforge.data.playback import FRAME_RATE

FRAMES = 4


def write_clip(path: Path, frames: NDArray[np.uint8]) -> None:
    """Grey frames [frames, height, width, 1], without loss."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with av.open(path, "w") as video:
        stream = video.add_stream("libx264", FRAME_RATE, options={"qp": "0"})
        stream.height, stream.width, stream.pix_fmt = *frames.shape[1:3], "gray"
        for frame in frames:
            video.mux(stream.encode(av.VideoFrame.from_ndarray(frame[..., 0], "gray")))
        video.mux(stream.encode())


def write_clips(folder: Path, classes: Collection[str]) -> None:
    for part, name, number, image in samples():
        if name in classes:
            clip = moving_clip(image, frames=FRAMES, seed=number)
            write_clip(folder / part / name / f"{number}.mp4", clip)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("classes", nargs="+", choices=sorted({name for _, name, *_ in samples()}))
    write_clips(**vars(parser.parse_args()))
