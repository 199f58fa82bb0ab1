"""Write short videos in which a sample image wanders, in train/CLASS/ and test/CLASS/.

python examples/tutorials/sample_clips.py FOLDER CLASS...
"""

import argparse
from collections.abc import Collection
from pathlib import Path

from clip_writer import write_clip
from sample_images import samples

from hdforge.data.moving import moving_clip

FRAMES = 4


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
