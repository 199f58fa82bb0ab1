"""Models and images that ship in the package."""

from pathlib import Path

from hdforge.spec.image import ImageSpec

FOLDER = Path(__file__).parent
SAMPLE_IMAGES = FOLDER / "fashion-sample.npz"
SAMPLE_IMAGE = ImageSpec(height=28, width=28, peak=255)
# The models that `hdforge sim` checks when it is given none.
DEMONSTRATIONS = ("fashion-demo", "fashion-hd", "fashion-cnn", "fashion-lstm", "fashion-video")


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.hdm"))}
