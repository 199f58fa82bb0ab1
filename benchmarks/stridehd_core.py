"""Cycles, verification time and area of the paper's MNIST models. Needs HDFORGE_DATA."""

import os
import tempfile
import time
from pathlib import Path

from tabulate import tabulate

import hdforge
from hdforge.tools import find_simulator

POINTS = [
    ("paper-iterative", {}),
    ("paper-iterative", {"pixels_per_beat": 784}),
    ("paper-iterative", {"tables": "loadable"}),
    ("paper-single-pass", {}),
]
AREA = ["luts", "ffs", "brams", "lut_levels"]


def measure(model: Path, settings: dict[str, object]) -> list[object]:
    started = time.perf_counter()
    run = hdforge.simulate(model, data="mnist", samples=10_000, settings=settings)
    seconds = round(time.perf_counter() - started)
    area = hdforge.synthesise(model, target="xcup", settings=settings)
    timing = [run[key] for key in ("mismatches", "cycles_per_sample", "latency_cycles")]
    return [*timing, seconds, *(area[key] for key in AREA)]


def main() -> None:
    rows = []
    find_simulator("verilator")
    with tempfile.TemporaryDirectory() as folder:
        # An empty cache, so that the times include the build.
        os.environ["HDFORGE_CACHE"] = folder
        for preset, settings in POINTS:
            model = Path(folder, preset)
            if not model.exists():
                hdforge.train_model("stridehd", "mnist", preset=preset, out=model)
            rows.append([preset, settings or "", *measure(model, settings)])
            print(rows[-1], flush=True)
    headers = ["preset", "--set", "mismatches", "cycles", "latency", "sim seconds", *AREA]
    print(tabulate(rows, headers, tablefmt="github"))


if __name__ == "__main__":
    main()
