"""Models and images that ship in the package."""

from pathlib import Path

FOLDER = Path(__file__).parent
SAMPLE_IMAGES = FOLDER / "fashion-sample.npz"
DEFAULT_MODEL = "fashion-demo"


def shipped_models() -> dict[str, Path]:
    return {path.stem: path for path in sorted(FOLDER.glob("*.hdm"))}
