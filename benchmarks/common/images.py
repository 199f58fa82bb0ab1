"""The four image sets of the StrideHD paper."""

import functools
import subprocess
import tempfile
from dataclasses import dataclass, replace

import numpy as np

from hdforge.data.dataset import Labelled, locate
from hdforge.data.images import read_test_images, read_training_images
from hdforge.golden import stridehd as golden
from hdforge.spec.image import ImageSpec
from hdforge.spec.stridehd import StrideModel
from hdforge.train.sampling import evenly
from hdforge.train.video.features import digest

TITLES = {
    "mnist": "MNIST",
    "kmnist": "KMNIST",
    "fashion-mnist": "Fashion-MNIST",
    "smiles": "SMILES",
}
SMILES_TEST_IMAGES = 1200


@dataclass(frozen=True, eq=False)
class ImageSet:
    training: Labelled
    test: Labelled
    image: ImageSpec

    @functools.cached_property
    def digest(self) -> str:
        return digest(self.training.x, self.training.y, self.test.x, self.test.y)

    @functools.cached_property
    def test_labels(self) -> np.ndarray:
        return self.test.relabel(self.training.classes)

    def accuracy(self, model: StrideModel) -> float:
        """On the test images."""
        return np.mean(golden.predict(model, self.test.x) == self.test.relabel(model.spec.classes))

    def first(self, count: int) -> "ImageSet":
        return replace(self, training=_part(self.training, slice(count)))


@functools.cache
def read(name: str) -> ImageSet:
    if name == "smiles":
        return _read_smiles()
    training, image = read_training_images(name)
    return ImageSet(training, read_test_images(name, image), image)


def _read_smiles() -> ImageSet:
    """SMILES has no official split. As in the paper, 600 random faces a class are the test set."""
    with tempfile.TemporaryDirectory() as folder:
        # `tarfile` can extract safely only from Python 3.11.4 on.
        subprocess.run(["tar", "-xf", locate("smiles.tar.gz").absolute(), "-C", folder], check=True)
        data, image = read_training_images(f"{folder}/smiles")
    # A duplicate could land in both parts.
    distinct = {face.tobytes(): index for index, face in enumerate(data.x)}
    order = np.random.default_rng(0).permutation(sorted(distinct.values()))
    tested = evenly(data.y[order], min(SMILES_TEST_IMAGES, len(order) // 4))
    return ImageSet(_part(data, np.delete(order, tested)), _part(data, order[tested]), image)


def _part(data: Labelled, chosen: np.ndarray | slice) -> Labelled:
    return replace(data, x=data.x[chosen], y=data.y[chosen])
