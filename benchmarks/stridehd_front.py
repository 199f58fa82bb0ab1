"""Draws docs/stridehd-front.svg: MNIST accuracy against table bits and against LUTs.

python -m benchmarks.stridehd_front     # needs HDFORGE_DATA
"""

import tempfile
from pathlib import Path
from typing import Any

from matplotlib.axes import Axes

import hdforge
from benchmarks.common.figures import accuracy_axis, write_figure
from hdforge.synth.plots import COLOURS, INK, scale_axis

# Quoted: nodes, LUTs from Vivado, and accuracy of one-layer DWNs at an image a clock, encoder
# included. From Kanishk234/dwn-fpga-study, docs/mnist/phase2-report.md, section 3.1.
DWN = [
    (200, 1264, 0.9593),
    (300, 1597, 0.9677),
    (500, 2246, 0.9770),
    (1000, 3490, 0.9797),
    (2000, 6294, 0.9826),
]
DWN_NODE_BITS = 64
SMALLER_LEAN = ["2.4 KiB", "5 KiB"]


def measure(model: str | Path, *, area: bool) -> dict[str, Any]:
    point = {
        "name": Path(model).stem.removeprefix("mnist-"),
        "kibibytes": hdforge.info(model)["table_bits"] / 8192,
        "accuracy": hdforge.evaluate(model, "mnist")["accuracy"],
    }
    if area:
        point["luts"] = hdforge.synthesise(model, settings={"pixels_per_beat": 784})["luts"]
    print(point, flush=True)
    return point


def trained(folder: str, preset: str, budget: str | None = None) -> dict[str, Any]:
    out = Path(folder, f"{preset}.hdm")
    hdforge.train_model("stridehd", "mnist", preset=preset, budget=budget, out=out)
    return measure(out, area=True) | {"name": ""}


def main() -> None:
    with tempfile.TemporaryDirectory() as folder:
        shared = [measure(f"mnist-{name}", area=False) for name in ("tiny", "small", "large")]
        lean = [trained(folder, "lean", budget) for budget in SMALLER_LEAN]
        families = {
            "Shared tables (measured)": ("o-", shared),
            "Lean (measured)": ("o-", [*lean, measure("mnist-lean", area=True)]),
            "Paper's training (measured)": ("D", [trained(folder, "paper-iterative")]),
        }
    families["DWN (quoted)"] = (
        "s--",
        [
            {"kibibytes": n * DWN_NODE_BITS / 8192, "luts": luts, "accuracy": a}
            for n, luts, a in DWN
        ],
    )

    def draw(*panels: Axes) -> None:
        titles = {"kibibytes": "Tables, KiB", "luts": "LUTs at an image a cycle"}
        for axes, (key, title) in zip(panels, titles.items(), strict=True):
            for (label, (marks, points)), colour in zip(families.items(), COLOURS, strict=False):
                points = [point for point in points if key in point]
                places = [(point[key], point["accuracy"]) for point in points]
                if places:
                    axes.plot(*zip(*places, strict=True), marks, color=colour, label=label)
                for point, place in zip(points, places, strict=True):
                    axes.annotate(
                        point.get("name", ""),
                        place,
                        (0, 6),
                        textcoords="offset points",
                        ha="center",
                        color=INK,
                    )
            scale_axis(axes.xaxis, [1, 32] if key == "kibibytes" else [0])
            accuracy_axis(axes, "MNIST test accuracy")
            axes.set(xlabel=title, ylim=(0.955, 1))

    write_figure(Path("docs/stridehd-front.svg"), draw, columns=2)


if __name__ == "__main__":
    main()
