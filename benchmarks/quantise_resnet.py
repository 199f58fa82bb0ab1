"""Quantise ImageNet ResNets with the defaults, and compare them with float on the test photos.

HDFORGE_DATA=FOLDER python benchmarks/quantise_resnet.py [HUB_NAME ...]
"""

import csv
import os
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
from PIL import Image
from tabulate import tabulate

from hdforge.compiler.float_run import run_float
from hdforge.compiler.graph import Array, FloatGraph
from hdforge.compiler.hub import export_resnet
from hdforge.compiler.onnx_import import import_onnx
from hdforge.compiler.quantise import quantise
from hdforge.compiler.reference import run_reference, to_codes, to_floats
from hdforge.spec.network import Conv, Network

NETWORKS = ("timm/resnet50.tv_in1k", "timm/resnet50.a1_in1k", "timm/resnet18.a1_in1k")
MEAN, DEVIATION = np.float32([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]])
BATCH = 25


def read_photos(paths: list[Path]) -> Array:
    pixels = np.array([Image.open(path).convert("RGB") for path in paths], np.float32)
    return ((pixels / 255 - MEAN) / DEVIATION).transpose(0, 3, 1, 2)


def fetch_graph(hub_name: str) -> FloatGraph:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "resnet.onnx"
        export_resnet(hub_name, path)
        return import_onnx(path)


def run_quantised(network: Network, photos: Array) -> Array:
    made = run_reference(network, to_codes(network, photos))
    return to_floats(network, made[network.output.tensor])


def measure(graph: FloatGraph) -> dict[str, float]:
    folder = Path(os.environ["HDFORGE_DATA"]) / "imagenet-sample"
    calibration = read_photos(sorted((folder / "calibration").glob("*.jpg")))
    start, cpu_start = time.monotonic(), time.process_time()
    network = quantise(graph, calibration)
    seconds, cpu_seconds = time.monotonic() - start, time.process_time() - cpu_start

    rows = list(csv.DictReader((folder / "test" / "labels.csv").read_text().splitlines()))
    labels = np.array([int(row["label"]) for row in rows])
    photos = read_photos([folder / "test" / row["file"] for row in rows])
    exact = run_float(graph, photos)
    parts = np.array_split(photos, len(photos) // BATCH)
    logits = np.concatenate([run_quantised(network, part) for part in parts])
    weights = [layer.weights for layer in network.layers if isinstance(layer, Conv)]
    return {
        "float top-1": 100 * np.mean(exact.argmax(1) == labels),
        "top-1": 100 * np.mean(logits.argmax(1) == labels),
        "same answer": 100 * np.mean(logits.argmax(1) == exact.argmax(1)),
        "logit error": 100 * np.sqrt(np.mean((logits - exact) ** 2) / exact.var(1).mean()),
        "bits": np.average([w.bits for w in weights], weights=[w.count for w in weights]),
        "seconds": seconds,
        "CPU seconds": cpu_seconds,
    }


if __name__ == "__main__":
    table = [{"network": name, **measure(fetch_graph(name))} for name in sys.argv[1:] or NETWORKS]
    print(tabulate(table, headers="keys", tablefmt="github", floatfmt=".1f"))
