"""Make the Fashion-MNIST models and images that ship in the package.

python examples/small_networks.py FASHION_MNIST --out networks --only cnn lstm
python examples/make_shipped.py FASHION_MNIST networks
"""

import argparse
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
from tutorials.clip_writer import write_clip

import hdforge
from hdforge import shipped
from hdforge.data.dataset import Labelled
from hdforge.data.features import read_clips, read_training_clips
from hdforge.data.images import read_test_images, read_training_images
from hdforge.data.moving import moving_clip
from hdforge.files import atomic_write
from hdforge.golden import stridehd as golden
from hdforge.golden.hd.batch import clip_distances, encode_clips
from hdforge.golden.hd.encoder import Encoder
from hdforge.modelfile import save_model
from hdforge.spec.config import load_config
from hdforge.spec.hd_training import HdTraining
from hdforge.spec.stridehd_training import StrideTraining
from hdforge.train import hd
from hdforge.train.stridehd import train

CLASSES = (
    "T-shirt/top",
    "Trouser",
    "Pullover",
    "Dress",
    "Coat",
    "Sandal",
    "Shirt",
    "Sneaker",
    "Bag",
    "Ankle boot",
)
IMAGES_PER_CLASS = 30
# 7.5 KiB of tables. Two rows a pattern give the AND array work to do.
SETTINGS = {"address_bits": 6, "rows_kept": 2, "patterns_kept": 48, "window": 8, "stride": 2}
HD_SETTINGS = HdTraining(dimensions=1024, window=1, scaling="none")
# An LRCN that simulates in few cycles. `make sim` teaches it "Ankle boot" in the RTL.
VIDEO_CLASSES = ("T-shirt/top", "Trouser", "Coat", "Bag")
VIDEO_CLIPS_PER_CLASS = 150
VIDEO_SETTINGS = {
    "preprocess": "unit",
    "frame_stride": 1,
    "window": 3,
    "features": 16,
    "dimensions": 256,
    "levels": 4,
    "engine": {"preset": "small", "buffer_bytes": 8192},
    "head_engine": {
        "arrays": 1,
        "lanes": 16,
        "segments": 2,
        "output_lanes": 2,
        "buffer_bytes": 2048,
        "weight_words": 64,
        "bus_bits": 64,
    },
}


def make_stridehd_and_sample(source: Path, out: Path) -> None:
    data, image = read_training_images(source)
    settings = load_config(
        StrideTraining, kind="stridehd", preset="paper-iterative", config=SETTINGS
    )
    trained = train(replace(data, classes=CLASSES), image, settings)
    save_model(trained.model, out / "fashion-demo.hdm")

    test = read_test_images(source, image)
    by_class = [np.flatnonzero(test.y == label)[:IMAGES_PER_CLASS] for label in range(len(CLASSES))]
    picks = np.stack(by_class, axis=1).ravel()
    with atomic_write(out / "fashion-sample.npz") as file:
        np.savez_compressed(file, x=test.x[picks, ..., 0], y=np.array(CLASSES)[test.y[picks]])

    correct = golden.predict(trained.model, test.x) == test.y
    print(
        f"{trained.model.table_bits / 8192:.1f} KiB of tables: "
        f"{trained.validation_accuracy:.2%} on validation images, "
        f"{correct.mean():.2%} on the test set, {correct[picks].mean():.2%} on the sample"
    )


def without_last_class(data: Labelled) -> Labelled:
    kept = data.y < len(CLASSES) - 1
    return replace(data, x=data.x[kept], y=data.y[kept], classes=CLASSES[:-1])


def make_hd(source: Path, out: Path) -> None:
    """The last class is left for `make sim` to learn in the RTL."""
    data, form = read_training_clips(source, HD_SETTINGS)
    trained = hd.train(without_last_class(data), hd.blank_model(form, HD_SETTINGS), HD_SETTINGS)
    model = trained.model
    save_model(model, out / "fashion-hd.hdm")

    test = without_last_class(read_clips(source, model))
    correct = clip_distances(model, encode_clips(Encoder(model), test.x)).argmin(axis=1) == test.y
    print(
        f"HD, nine classes: {trained.validation_accuracy:.2%} on validation images, "
        f"{correct.mean():.2%} on the test set"
    )


def make_networks(data: Path, onnx_folder: Path, out: Path) -> None:
    for name in ("fashion-cnn", "fashion-lstm"):
        options = {"preprocess": "unit", "classes": CLASSES, "preset": "small"}
        hdforge.compile_onnx(
            onnx_folder / f"{name}.onnx", calibration=data, out=out / f"{name}.hdm", **options
        )


def make_video(source: Path, onnx_folder: Path, out: Path) -> None:
    data, _ = read_training_images(source)
    config = VIDEO_SETTINGS | {"backbone": str(onnx_folder / "fashion-cnn.onnx")}
    with tempfile.TemporaryDirectory() as folder:
        # Folders by number, as a folder's name cannot hold "T-shirt/top".
        for label in map(CLASSES.index, VIDEO_CLASSES):
            for index in np.flatnonzero(data.y == label)[:VIDEO_CLIPS_PER_CLASS]:
                clip = moving_clip(data.x[index, ..., 0], frames=3, seed=index)
                write_clip(Path(folder, str(label), f"{index}.mkv"), clip)
        hdforge.train_model("video", folder, config=config, out=Path(folder, "video.hdm"))
        model = hdforge.load_model(Path(folder, "video.hdm"))
    named = model.classifier.with_classes(VIDEO_CLASSES, model.spec.counters)
    save_model(model.with_classifier(named), out / "fashion-video.hdm")


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="a folder with Fashion-MNIST's four IDX files")
    parser.add_argument("--out", type=Path, default=Path(shipped.__file__).parent)
    parser.add_argument("onnx", type=Path, help="the folder that small_networks.py wrote")
    arguments = parser.parse_args()

    make_stridehd_and_sample(arguments.data, arguments.out)
    make_hd(arguments.data, arguments.out)
    make_networks(arguments.data, arguments.onnx, arguments.out)
    make_video(arguments.data, arguments.onnx, arguments.out)


if __name__ == "__main__":
    main()
