"""Models and images that ship in the package."""

from pathlib import Path

from hdforge.spec.image import ImageSpec

FOLDER = Path(__file__).parent
SAMPLE_IMAGES = FOLDER / "fashion-sample.npz"
SAMPLE_IMAGE = ImageSpec(height=28, width=28, peak=255)
# What `hdforge sim` checks when it is given no model. The whole system takes Icarus over a minute.
_BOTH = ("verilator", "icarus")
DEMONSTRATIONS = {
    "fashion-demo": _BOTH,
    "fashion-hd": _BOTH,
    "fashion-cnn": _BOTH,
    "fashion-lstm": _BOTH,
    "fashion-video": ("verilator",),
}


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.hdm"))}
