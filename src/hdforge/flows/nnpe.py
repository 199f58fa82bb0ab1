"""A compiled network in software: describe, evaluate, predict."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler import listing
from hdforge.compiler.layout import lay_out
from hdforge.compiler.reference import encode, to_floats, to_values
from hdforge.data.tensors import Samples, read_labelled_samples, read_samples
from hdforge.flows.requests import Report, accuracy_report
from hdforge.golden.nnpe import ProgramRunner
from hdforge.progress import track
from hdforge.spec.network import Conv, Network, Pool, input_of, output_of
from hdforge.spec.nnpe import NnpeModel
from hdforge.spec.nnpe_numbers import MAX_CODE
from hdforge.spec.params import require

# Input is taken to be in other units if this share of a sample lies a whole range outside the
# range, or if all of it lies within this many steps.
_MOST_STRAYS = 0.02
_FEWEST_STEPS = 1.5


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
    return accuracy_report(decide(spec.network, _outputs(model, [samples])), labels, model.classes)


def predict(model: NnpeModel, inputs: Sequence[Path]) -> Report:
    require(inputs, "no input was given")
    sets = [read_input(model, path, every_file=True) for path in inputs]
    outputs = _outputs(model, sets)
    return {
        "samples": len(outputs),
        "inputs": [name for samples in sets for name in samples.names()],
        "classes": list(model.classes),
        "predictions": decide(model.spec.network, outputs).tolist(),
        "outputs": outputs.tolist(),
    }


def read_input(model: NnpeModel, path: Path, *, every_file: bool = False) -> Samples:
    shape, preprocessing = model.spec.network.input.shape, model.spec.preprocessing
    return read_samples(path, shape, preprocessing, part="test", every_file=every_file)


def decide(network: Network, outputs: NDArray[np.float32]) -> NDArray[np.int64]:
    """[samples, outputs] to classes. A single output is a logit, or a sigmoid's probability."""
    if outputs.shape[1] > 1:
        return outputs.argmax(axis=1)
    last, tensor = network.layers[-1], output_of(network)
    stages = (
        last.stages if isinstance(last, Pool) else [last.stage] if isinstance(last, Conv) else []
    )
    is_sigmoid = any(stage.table for stage in stages) and tensor.zero == 0
    return (outputs[:, 0] > 0.5 * is_sigmoid).astype(np.int64)


def input_codes(network: Network, samples: Samples, which: slice) -> NDArray[np.uint8]:
    given, tensor = samples.take(which), input_of(network)
    values = to_values(network, given)
    low, high = -tensor.zero * tensor.scale.max(), (MAX_CODE - tensor.zero) * tensor.scale.max()
    strays = ((values < 2 * low - high) | (values > 2 * high - low)).mean(axis=(1, 2, 3))
    is_faint = values.size > 1 and 0 < np.ptp(values) < _FEWEST_STEPS * tensor.scale.min()
    require(
        samples.images or (strays.max() <= _MOST_STRAYS and not is_faint),
        f"{samples.source}: has values from {given.min():g} to {given.max():g}, far from the "
        "range that the network was calibrated on; scale them as the calibration data was",
    )
    return encode(tensor, values)


def _outputs(model: NnpeModel, sets: Sequence[Samples]) -> NDArray[np.float32]:
    """[samples, outputs], from the golden engine."""
    network = model.spec.network
    run = ProgramRunner(lay_out(network, model.spec.engine))
    batches = [(s, slice(at, at + run.batch)) for s in sets for at in range(0, len(s), run.batch)]
    codes = np.concatenate(
        [run(input_codes(network, *batch)) for batch in track(batches, "Running")]
    )
    return to_floats(network, codes).reshape(len(codes), -1)
