"""Cycles against area for the HD core at the paper's size: K 512, D 4096, F 12, 101 classes."""

import tempfile
from pathlib import Path

import numpy as np
from tabulate import tabulate

import hdforge

CLASSES, FRAMES, FEATURES = 101, 18, 512
POINTS = [
    ("generated", 8),
    ("generated", 32),
    ("generated", 64),
    ("generated", 128),
    ("stored", 32),
]
AREA = ["luts", "ffs", "brams", "dsps", "urams", "lut_levels"]


def main() -> None:
    rows = []
    with tempfile.TemporaryDirectory() as name:
        # Neither cycles nor area depend on what the classes are.
        data, model = Path(name, "data.npz"), Path(name, "model.hdm")
        clips = np.random.default_rng(0).integers(0, 256, (CLASSES, FRAMES, FEATURES), np.uint8)
        np.savez(data, x=clips, y=np.arange(CLASSES))
        for items, lanes in POINTS:
            hdforge.train_model("hd", data, preset="lrcn", config={"items": items}, out=model)
            settings = {"lanes": lanes}
            run = hdforge.simulate(model, data=data, samples=2, settings=settings)
            taught = hdforge.learn(
                model,
                data,
                label="0",
                out=Path(name, "taught.hdm"),
                simulator="verilator",
                settings=settings,
            )
            area = hdforge.synthesise(model, target="xcup", settings=settings)
            timing = [run["cycles_per_frame"], taught["cycles_per_frame"], run["latency_cycles"]]
            mismatches = run["mismatches"] + taught["mismatches"]
            rows.append([items, lanes, mismatches, *timing, *(area[key] for key in AREA)])
            print(rows[-1], flush=True)
    headers = ["items", "lanes", "mismatches", "cycles", "while bundling", "latency", *AREA]
    print(tabulate(rows, headers, tablefmt="github"))


if __name__ == "__main__":
    main()
