"""The NNPE's cycles, traffic, area and clock, and the golden model's speed. Needs HDFORGE_DATA.

python benchmarks/nnpe.py [--model resnet50.hdm] [--only PART ...]
"""

import argparse
import resource
import tempfile
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np
import onnxruntime
import torch

import hdforge
from hdforge.compiler.hub import export_resnet
from hdforge.compiler.layout import lay_out
from hdforge.flows.nnpe import input_codes, read_input
from hdforge.golden.nnpe import ProgramRunner
from hdforge.train.power_of_two import export_onnx

PHOTOS = "imagenet-sample/test"
RUN = [
    "mismatches",
    "cycles_per_sample",
    "predicted_cycles",
    "stall_cycles",
    "external_bits_per_sample",
]
AREA = ["luts", "ffs", "dsps", "brams", "urams", "memory_bits", "lut_levels"]


def show(title: str, keys: list[str], measure: Callable[[], dict[str, object]]) -> None:
    started = time.perf_counter()
    report = measure()
    figures = ", ".join(f"{key} {report[key]:,}" for key in keys)
    print(f"{title}: {figures} ({time.perf_counter() - started:.0f} s)", flush=True)


def golden(model: Path, folder: Path) -> None:
    """The two take turns, so that both meet the same load."""
    compiled = hdforge.load_model(model)
    network, photos = compiled.spec.network, read_input(compiled, Path(PHOTOS))
    run = ProgramRunner(lay_out(network, compiled.spec.engine))
    run(input_codes(network, photos, slice(1)))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    session = onnxruntime.InferenceSession(folder / "resnet50.onnx")
    seconds: dict[str, list[float]] = {"golden": [], "onnxruntime": []}
    for first in range(0, 30, 10):
        chosen = [slice(index, index + 1) for index in range(first, first + 10)]
        for name, call, inputs in (
            ("golden", run, [input_codes(network, photos, one) for one in chosen]),
            ("onnxruntime", lambda x: session.run(None, {"image": x}), map(photos.take, chosen)),
        ):
            for each in inputs:
                started = time.perf_counter()
                call(each)
                seconds[name].append(time.perf_counter() - started)
    ours, theirs = (1000 * np.median(each) for each in seconds.values())
    print(
        f"golden {ours:.0f} ms a frame, onnxruntime {theirs:.0f} ms: {ours / theirs:.1f}x; "
        f"peak {peak:.2f} GiB"
    )


def resnet(model: Path, _: Path) -> None:
    show("ResNet50", RUN, lambda: hdforge.simulate(model, data=PHOTOS, samples=1))


def slow_memory(model: Path, _: Path) -> None:
    slow = {"memory_latency": 100, "memory_share": 0.7}
    show(
        "ResNet50, slow memory",
        RUN,
        lambda: hdforge.simulate(model, data=PHOTOS, samples=1, settings=slow),
    )


class _Step(torch.nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.lstm = torch.nn.LSTM(2048, 512, batch_first=True)

    def forward(self, steps: torch.Tensor) -> torch.Tensor:
        return self.lstm(steps)[0]


def lstm(_: Path, folder: Path) -> None:
    """Cycles do not depend on the weights' values, so these are untrained."""
    torch.manual_seed(0)
    inputs, model = torch.rand(64, 1, 2048), folder / "lstm.hdm"
    export_onnx(_Step(), inputs, folder / "lstm.onnx")
    np.save(folder / "steps.npy", inputs)
    hdforge.compile_onnx(
        folder / "lstm.onnx", calibration=folder / "steps.npy", preset="lstm", bits=4, out=model
    )
    show("LSTM step", RUN, lambda: hdforge.simulate(model, data=folder / "steps.npy", samples=1))


def area(_: Path, __: Path) -> None:
    for name in ("hydrate", "lstm", "small"):
        show(
            name,
            AREA,
            lambda name=name: hdforge.synthesise("fashion-cnn", settings={"preset": name}),
        )


def route(_: Path, __: Path) -> None:
    keys = ["luts", "ffs", "dsps", "brams", "fmax_mhz"]
    show(
        "small on ECP5", keys, lambda: hdforge.synthesise("fashion-cnn", target="ecp5", route=True)
    )


PARTS = {part.__name__: part for part in (golden, resnet, slow_memory, lstm, area, route)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", type=Path, help="a compiled ResNet50, to save compiling one")
    parser.add_argument("--only", nargs="+", choices=PARTS, default=list(PARTS))
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        export_resnet("timm/resnet50.tv_in1k", folder / "resnet50.onnx")
        model = arguments.model or folder / "resnet50.hdm"
        if not arguments.model:
            options = {"calibration": "imagenet-sample/calibration", "preprocess": "imagenet"}
            hdforge.compile_onnx(folder / "resnet50.onnx", out=model, **options)
        for part in arguments.only:
            PARTS[part](model, folder)


if __name__ == "__main__":
    main()
