"""The files that the jobs read, each made from the data sets when it is first needed."""

import json
import re
import shutil
from collections.abc import Sequence
from functools import cache
from pathlib import Path

import av
import numpy as np
import onnx
import yaml
from PIL import Image

import hdforge
from hdforge.data.dataset import Labelled, locate
from hdforge.data.images import read_training_images
from hdforge.data.moving import moving_clip
from hdforge.data.playback import FRAME_RATE

BASELINE = Path(__file__).parents[2] / ".ci/baselines/fashion-hd.json"
# Frames are this many times an image's 28 pixels, each way.
ZOOM = 10
CHANNELS = 16
# A gzip member that holds nothing, after a header with the longest extra field.
_GZIP_PADDING = b"\x1f\x8b\x08\x04" + bytes(6) + b"\xff\xff" + bytes(0xFFFF) + b"\x03" + bytes(9)


def need(name: str) -> Path:
    """`KIND-AMOUNT.suffix` is made by the function for KIND; other names pass by."""
    path, parts = Path(name), re.fullmatch(r"([a-z]+)(?:-(\d+))?(\.\w+)?", name)
    maker = parts and _MAKERS.get(parts[1] + "-" * bool(parts[2]) + (parts[3] or ""))
    if maker and not path.exists():
        partial = Path("partial", name)
        partial.parent.mkdir(exist_ok=True)
        maker(partial, int(parts[2] or 0))
        partial.rename(path)
    return path


def need_all(arguments: Sequence[str]) -> None:
    shutil.rmtree("partial", ignore_errors=True)
    for argument in arguments:
        for name in argument.split("/"):
            need(name)


@cache
def _fashion() -> Labelled:
    return read_training_images("fashion-mnist")[0]


def _images(path: Path, count: int) -> None:
    np.savez(path, x=_fashion().x[:count, ..., 0], y=_labels(count))


def _floats(path: Path, count: int) -> None:
    np.savez(path, x=_fashion().x[:count, None, ..., 0] / np.float32(255), y=_labels(count))


def _labels(count: int) -> np.ndarray:
    return np.array(hdforge.load_model("fashion-demo").spec.classes)[_fashion().y[:count]]


def _examples(path: Path, count: int) -> None:
    np.save(path, _fashion().x[:count].reshape(count, -1))


def _table(path: Path, count: int) -> None:
    rows = np.column_stack([_fashion().x[:count].reshape(count, -1), _fashion().y[:count]])
    header = ",".join([*(f"pixel{at}" for at in range(rows.shape[1] - 1)), "label"])
    np.savetxt(path, rows, "%d", ",", header=header, comments="")


def _pictures(path: Path, count: int) -> None:
    path.mkdir()
    for index, image in enumerate(_fashion().x[:count, ..., 0]):
        Image.fromarray(image).save(path / f"{index}.png")


def _film(path: Path, seconds: int, *, first: int = 0) -> None:
    """H.264, with another image each second."""
    with av.open(path, "w") as video:
        stream = video.add_stream("h264", FRAME_RATE, options={"preset": "veryfast"})
        stream.height = stream.width = 28 * ZOOM
        for image in _fashion().x[first : first + seconds, ..., 0]:
            large = image.repeat(ZOOM, axis=0).repeat(ZOOM, axis=1)
            for frame in moving_clip(large, frames=FRAME_RATE, seed=0):
                video.mux(stream.encode(av.VideoFrame.from_ndarray(frame[..., 0], "gray")))
        video.mux(stream.encode())


def _clips(path: Path, count: int) -> None:
    for index in range(count):
        (path / str(index % 2)).mkdir(parents=True, exist_ok=True)
        _film(path / str(index % 2) / f"{index}.mp4", 2, first=2 * index)


def _network(path: Path, blocks: int) -> None:
    """Random weights: a stem, residual blocks of one convolution, and a pooled classifier."""
    shapes = {"stem": (CHANNELS, 1, 5, 5), "head": (CHANNELS, 10)}
    lines = ["s = Conv<strides=[2,2], pads=[2,2,2,2]>(image, stem)", "x0 = Relu(s)"]
    for at in range(blocks):
        shapes[f"w{at}"] = (CHANNELS, CHANNELS, 3, 3)
        lines += [f"c{at} = Conv<pads=[1,1,1,1]>(x{at}, w{at})", f"a{at} = Add(c{at}, x{at})"]
        lines += [f"x{at + 1} = Relu(a{at})"]
    lines += [f"p = GlobalAveragePool(x{blocks})", "f = Flatten(p)", "logits = MatMul(f, head)"]
    model = onnx.parser.parse_model(
        '<ir_version: 8, opset_import: ["": 17]> '
        f"net (float[N,1,28,28] image) => (float[N,10] logits) {{ {' '.join(lines)} }}"
    )
    random = np.random.default_rng(0)
    model.graph.initializer.extend(
        onnx.numpy_helper.from_array(random.normal(0, 0.05, shape).astype(np.float32), name)
        for name, shape in shapes.items()
    )
    onnx.save(model, path)


def _video_settings() -> dict[str, object]:
    """Those of `fashion-video`, on every fourth frame."""
    spec = hdforge.load_model("fashion-video").spec
    return {
        "backbone": str(need("network-2.onnx").absolute()),
        "preprocess": "unit",
        **spec.hd.model_dump(include={"window", "features", "dimensions", "levels"}),
        **spec.model_dump(include={"engine", "head_engine"}),
    }


def _reports(path: Path, count: int) -> None:
    path.mkdir()
    report = json.loads(BASELINE.read_text())
    for index in range(count):
        changed = {"luts": report["luts"] + index, "accuracy": 0.5 + index / 1000}
        (path / f"{index}.json").write_text(json.dumps(report | changed))


def _mirror(path: Path, mebibytes: int) -> None:
    """MNIST, padded to the size: `data fetch` takes no other content."""
    path.mkdir()
    files = {file.name: file.read_bytes() for file in locate("mnist").glob("*.gz")}
    lacking = (mebibytes << 20) - sum(map(len, files.values()))
    padding = _GZIP_PADDING * (lacking // len(files) // len(_GZIP_PADDING))
    for name, content in files.items():
        (path / name).write_bytes(content + padding)


def _sweep(path: Path, points: int) -> None:
    grid = {"kind": "stridehd", "data": need("images-200.npz").name, "seed": [*range(points)]}
    # With the shape fixed, every seed gives a core of the same size.
    training = {"budget": 128, "address_bits": 4, "spread": 1, "epochs": 1}
    path.write_text(yaml.dump(grid | {"target": "ice40", "train": training}))


_MAKERS = {
    "images-.npz": _images,
    "floats-.npz": _floats,
    "examples-.npy": _examples,
    "table-.csv": _table,
    "pictures-": _pictures,
    "film-.mp4": _film,
    "clips-": _clips,
    "network-.onnx": _network,
    "reports-": _reports,
    "mnist-": _mirror,
    "sweep-.yaml": _sweep,
    "epoch.yaml": lambda path, _: path.write_text("epochs: 1\n"),
    "video.yaml": lambda path, _: path.write_text(yaml.dump(_video_settings())),
    "stridehd-.hdm": lambda path, size: hdforge.train_model(
        "stridehd", need("images-200.npz"), budget=1024 * size, config={"epochs": 1}, out=path
    ),
    "hd-.hdm": lambda path, size: hdforge.train_model(
        "hd", need("table-200.csv"), config={"dimensions": size}, out=path
    ),
    "nnpe-.hdm": lambda path, blocks: hdforge.compile_onnx(
        need(f"network-{blocks}.onnx"),
        calibration=need("floats-200.npz"),
        preset="small",
        preprocess="unit",
        out=path,
    ),
    "video-.hdm": lambda path, size: hdforge.train_model(
        "video", need("clips-4"), config=_video_settings() | {"dimensions": size}, out=path
    ),
}
