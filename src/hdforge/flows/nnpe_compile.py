"""ONNX to a compiled model: import, quantise, and check that it lays out."""

import math
from collections.abc import Mapping
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.centring import centre_input
from hdforge.compiler.graph import FloatGraph
from hdforge.compiler.quantise import quantise
from hdforge.data.dataset import class_name
from hdforge.data.tensors import read_samples
from hdforge.flows.nnpe import info
from hdforge.flows.requests import Report
from hdforge.spec.compilation import Compilation
from hdforge.spec.errors import InputError
from hdforge.spec.nnpe import NnpeModel, NnpeSpec, Preprocessing
from hdforge.spec.nnpe_engine import preset
from hdforge.spec.params import require
from hdforge.spec.quantisation import Quantisation

# More would only take longer.
_MOST_CALIBRATION_VALUES = 1 << 25
_MOST_CALIBRATION_SAMPLES = 2048


def compile_network(
    path: Path, calibration: Path, engine_settings: Mapping[str, Any], options: Mapping[str, Any]
) -> tuple[NnpeModel, Report]:
    require(find_spec("onnx"), "compiling needs ONNX: run pip install '.[onnx]' in the checkout")
    from hdforge.compiler.onnx_import import import_onnx

    settings = Compilation.parse(options, source="compile")
    engine = preset("hydrate").changed(engine_settings)
    graph = import_onnx(path, output=settings.output, input_shape=settings.input_shape)
    shape = graph.input.shape
    preprocessing = settings.preprocessing(shape, channels_first=_is_channels_first(graph))
    classes = _classes(settings.classes, max(math.prod(graph.output.shape), 2))

    samples = read_samples(calibration, shape, preprocessing, part="train")
    most = min(max(_MOST_CALIBRATION_VALUES // math.prod(shape), 16), _MOST_CALIBRATION_SAMPLES)
    chosen = np.sort(np.random.default_rng(0).permutation(len(samples))[:most])
    values = samples.take(chosen)
    require(values.max() > values.min(), f"{calibration}: every value is {values.min():g}")
    if preprocessing and not samples.images:
        _require_units_of(preprocessing, values, str(calibration))
    centred, values, offset = centre_input(graph, values)
    network = quantise(centred, values, Quantisation(bits=settings.bits))
    network = network.model_copy(update={"input_offset": offset})
    record = {"bits": settings.bits, "calibration_samples": len(chosen)}
    spec = NnpeSpec(
        network=network,
        engine=engine,
        classes=classes,
        preprocessing=preprocessing,
        settings=record,
    )
    model = NnpeModel(spec=spec)
    return model, {
        **info(model),
        "calibration_samples": len(chosen),
        "notices": list(graph.notices),
    }


def _require_units_of(
    preprocessing: Preprocessing, values: NDArray[np.float32], source: str
) -> None:
    ends = (np.array([[0], [1]]) - preprocessing.mean) / preprocessing.std
    low, high, span = ends.min(), ends.max(), np.ptp(ends)
    require(
        low - span / 4 <= values.min()
        and values.max() <= high + span / 4
        and np.ptp(values) > span / 8,
        f"{source}: has values from {values.min():g} to {values.max():g}, but the preprocessing "
        f"gives {low:.3g} to {high:.3g}; arrays must be what the network takes, not raw pixels",
    )


def _is_channels_first(graph: FloatGraph) -> bool:
    shape = graph.input.shape
    if len(shape) != 3 or (shape[0] in (1, 3)) != (shape[2] in (1, 3)):
        return shape[0] in (1, 3)
    return graph.input.axes != tuple(sorted(graph.input.axes))


def _classes(given: Path | tuple[str, ...] | None, outputs: int) -> tuple[str, ...]:
    if given is None:
        return ()
    source, lines = "classes", given
    if isinstance(lines, Path):
        source = str(lines)
        try:
            lines = tuple(lines.read_text(encoding="utf-8-sig").splitlines())
        except UnicodeDecodeError:
            raise InputError(f"{source}: not UTF-8 text; save it as UTF-8") from None
    names = tuple(class_name(line, source) for line in lines if line.strip())
    require(len(names) == outputs, f"{source}: {len(names)} names for {outputs} classes")
    return names
