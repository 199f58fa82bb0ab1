"""Every verb on every kind of model, as a command that runs in the folder of the inputs."""

import shlex
from dataclasses import dataclass

SCALES = (1, 10)


@dataclass(frozen=True)
class Job:
    """In `command`, {n} is `amount` times the scale. Its outputs go into `out/`."""

    name: str
    command: str
    amount: int = 0
    unit: str = ""
    has_call: bool = True

    @property
    def scales(self) -> tuple[int, ...]:
        return SCALES if self.amount else SCALES[:1]

    @property
    def size(self) -> str:
        return f"{self.amount:,} {self.unit}" if self.amount else self.unit

    def arguments(self, scale: int, *, server: str) -> list[str]:
        return shlex.split(self.command.format(n=self.amount * scale, server=server))


def _jobs(verb: str, options: str, **kinds: tuple[str, int, str]) -> list[Job]:
    return [
        Job(f"{verb} {kind}", f"{verb} {subject} {options}", amount, unit)
        for kind, (subject, amount, unit) in kinds.items()
    ]


_FOLDED = "--set architecture=folded"
_EPOCH = "--config epoch.yaml"
_MODELS = {
    "stridehd": ("stridehd-{n}.hdm", 8, "KiB of tables"),
    "hd": ("hd-{n}.hdm", 1024, "dimensions"),
    "nnpe": ("nnpe-{n}.hdm", 2, "blocks"),
    "video": ("video-{n}.hdm", 256, "dimensions"),
}
_IMAGES = ("images-{n}.npz", 6000, "images")
_PICTURES = ("pictures-{n}", 300, "PNG files")
_TABLE = ("table-{n}.csv", 1000, "CSV rows")
_CLIPS = ("clips-{n}", 4, "clips")


def _on(subject: str, data: tuple[str, int, str]) -> tuple[str, int, str]:
    return (f"{subject} {data[0]}", *data[1:])


JOBS = [
    Job("help", "--help", has_call=False),
    Job("sim, first", "sim", unit="`make sim`", has_call=False),
    Job("sim, repeated", "sim", unit="`make sim`", has_call=False),
    Job("data fetch", "data fetch mnist --mirror {server}/mnist-{n} --out out/mnist", 11, "MiB"),
    *_jobs(
        "train",
        "--out out/model.hdm",
        stridehd=_on(f"stridehd {_EPOCH} --data", _IMAGES),
        paper=(
            f"stridehd --preset paper-iterative {_EPOCH} --data images-{{n}}.npz",
            2000,
            "images",
        ),
        hd=_on("hd --data", _TABLE),
        video=_on("video --config video.yaml --data", _CLIPS),
    ),
    *_jobs(
        "compile",
        "--preset small --preprocess unit --out out/model.hdm",
        nnpe=("network-{n}.onnx --calibration pictures-300", 2, "blocks"),
        calibration=("network-2.onnx --calibration floats-{n}.npz", 200, "images"),
    ),
    *_jobs("info", "", **_MODELS),
    *_jobs(
        "eval",
        "",
        stridehd=_on("fashion-demo --data", _IMAGES),
        hd=_on("hd-1024.hdm --data", _TABLE),
        nnpe=("fashion-cnn --data floats-{n}.npz", 6000, "images"),
        video=_on("video-256.hdm --data", _CLIPS),
    ),
    *_jobs(
        "predict",
        "",
        stridehd=_on("fashion-demo", _PICTURES),
        hd=_on("hd-1024.hdm", _TABLE),
        nnpe=_on("fashion-cnn", _PICTURES),
        video=("fashion-video film-{n}.mp4", 10, "s of video"),
        annotated=("fashion-video film-{n}.mp4 --annotate out/film.mp4", 2, "s of video"),
    ),
    *_jobs(
        "learn",
        "--label new --out out/model.hdm",
        hd=("fashion-hd --data examples-{n}.npy", 1000, "vectors"),
        video=("fashion-video --data film-{n}.mp4", 10, "s of video"),
    ),
    *_jobs(
        "sim",
        "",
        stridehd=("fashion-demo --data images-6000.npz --samples {n}", 500, "images"),
        folded=(f"fashion-demo {_FOLDED} --data images-6000.npz --samples {{n}}", 100, "images"),
        hd=("fashion-hd --data images-6000.npz --samples {n}", 30, "vectors"),
        nnpe=("fashion-cnn --data floats-200.npz --samples {n}", 10, "images"),
        video=("fashion-video --data film-10.mp4 --frames {n}", 5, "frames"),
    ),
    *_jobs(
        "export",
        "--out out/rtl",
        **_MODELS,
        folded=(f"stridehd-{{n}}.hdm {_FOLDED}", 8, "KiB of tables"),
    ),
    Job("compare", "compare reports-{n}/*.json --html out/compare.html", 10, "reports"),
    *_jobs(
        "synth",
        "",
        stridehd=("stridehd-{n}.hdm", 1, "KiB of tables"),
        folded=(f"stridehd-{{n}}.hdm {_FOLDED}", 1, "KiB of tables"),
        hd=_MODELS["hd"],
        nnpe=_MODELS["nnpe"],
        video=_MODELS["video"],
    ),
    Job("sweep", "sweep sweep-{n}.yaml --jobs 1 --out out/sweep", 1, "point"),
]
