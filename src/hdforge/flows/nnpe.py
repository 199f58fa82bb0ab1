"""A compiled network in software: describe, evaluate, predict."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler import listing
from hdforge.compiler.layout import lay_out
from hdforge.compiler.reference import to_codes, to_floats
from hdforge.data.tensors import Samples, read_labelled_samples, read_samples
from hdforge.flows.requests import Report, accuracy_report
from hdforge.golden.nnpe import ProgramRunner
from hdforge.progress import track
from hdforge.spec.network import Network
from hdforge.spec.nnpe import NnpeModel
from hdforge.spec.nnpe_numbers import MAX_CODE
from hdforge.spec.params import require

# Input is taken to be in other units if this share of it lies a whole range outside the range.
_MOST_STRAYS = 0.02


def info(model: NnpeModel) -> Report:
    spec, network = model.spec, model.spec.network
    return {
        "input": list(network.input.shape),
        "output": list(network.output.shape),
        "classes": list(model.classes),
        "preprocessing": spec.preprocessing and spec.preprocessing.model_dump(mode="json"),
        "hardware": spec.engine.model_dump(),
        **listing.summary(network, lay_out(network, spec.engine)),
    }


def disassemble(model: NnpeModel) -> list[str]:
    return listing.disassemble(lay_out(model.spec.network, model.spec.engine))


def evaluate(model: NnpeModel, data: Path) -> Report:
    spec = model.spec
    samples, labels = read_labelled_samples(
        data, spec.network.input.shape, spec.preprocessing, model.classes
    )
    return accuracy_report(_outputs(model, [samples]).argmax(axis=1), labels, model.classes)


def predict(model: NnpeModel, inputs: Sequence[Path]) -> Report:
    require(inputs, "no input was given")
    sets = [read_input(model, path) for path in inputs]
    outputs = _outputs(model, sets)
    return {
        "samples": len(outputs),
        "inputs": [name for samples in sets for name in samples.names()],
        "classes": list(model.classes),
        "predictions": outputs.argmax(axis=1).tolist(),
        "outputs": outputs.tolist(),
    }


def read_input(model: NnpeModel, path: Path) -> Samples:
    return read_samples(path, model.spec.network.input.shape, model.spec.preprocessing, part="test")


def input_codes(network: Network, samples: Samples, which: slice) -> NDArray[np.uint8]:
    values, tensor = samples.take(which), network.tensors[network.input.tensor]
    low, high = -tensor.zero * tensor.scale.max(), (MAX_CODE - tensor.zero) * tensor.scale.max()
    strays = (values < 2 * low - high) | (values > 2 * high - low)
    require(
        samples.images or strays.mean() <= _MOST_STRAYS,
        f"{samples.source}: has values from {values.min():g} to {values.max():g}, but the network "
        f"was calibrated on {low:.3g} to {high:.3g}; scale them as the calibration data was",
    )
    return to_codes(network, values)


def _outputs(model: NnpeModel, sets: Sequence[Samples]) -> NDArray[np.float32]:
    """[samples, outputs], from the golden engine."""
    network = model.spec.network
    run = ProgramRunner(lay_out(network, model.spec.engine))
    batches = [(s, slice(at, at + run.batch)) for s in sets for at in range(0, len(s), run.batch)]
    codes = np.concatenate(
        [run(input_codes(network, *batch)) for batch in track(batches, "Running")]
    )
    return to_floats(network, codes).reshape(len(codes), -1)
