"""The NNPE in hardware: generate the engine, and hold it to the golden model."""

import json
from collections.abc import Iterator, Mapping
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from hdforge.compiler.cycles import predicted_cycles
from hdforge.compiler.layout import lay_out
from hdforge.compiler.listing import summary
from hdforge.compiler.reference import to_codes, to_floats
from hdforge.export import Export, hex_lines
from hdforge.flows.nnpe import decide, input_codes, read_input
from hdforge.flows.requests import Report, SimRequest
from hdforge.flows.simulated_memory import SimulatedMemory
from hdforge.flows.verdict import verdict
from hdforge.golden.nnpe import ProgramRunner
from hdforge.rtl.common.verilog import Netlist, to_verilog
from hdforge.rtl.nnpe.core import NnpeCore
from hdforge.shipped import SAMPLE_IMAGES
from hdforge.spec.network import input_of
from hdforge.spec.nnpe import DataLayout, NnpeModel, Program
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.params import require
from hdforge.tb.harness import replay
from hdforge.tb.job import Job
from hdforge.tb.nnpe.trace import PROBE, RUNS_FILE, first_difference

# The input tensor's bytes, and where they are from.
Stimulus = tuple[NDArray[np.uint8], str]

# A default run is this many times shorter than for the small cores, for each of their lanes.
_LANES_OF_A_SMALL_CORE = 128


@lru_cache(maxsize=1)
def _netlist(engine: Engine, top: str) -> Netlist:
    return to_verilog(NnpeCore(engine), top=top)


def generate(model: NnpeModel, settings: Mapping[str, Any], *, top: str) -> Export:
    memory, settings = SimulatedMemory.take_from(settings)
    engine = model.spec.engine.changed(settings)
    network = model.spec.network
    program = lay_out(network, engine)
    costs = summary(network, program)
    facts = {
        "kind": model.kind,
        "hardware": engine.model_dump(),
        "simulated_memory": memory.model_dump(),
        "classes": list(model.classes),
        "shape_id": engine.shape_id,
        **{
            key: costs[key]
            for key in ("model_bits", "cycles_per_sample", "external_bits_per_sample")
        },
        "data_bytes": program.data_bytes,
        "input": _describe(model, network.input.tensor, program.input)
        | {"port": network.input.model_dump()},
        "output": _describe(model, network.output.tensor, program.output)
        | {"port": network.output.model_dump()},
        "input_offset": network.input_offset,
        "preprocessing": model.spec.preprocessing and model.spec.preprocessing.model_dump(),
    }
    netlist = _netlist(engine, top)
    image = {f"{top}_program.hex": hex_lines(np.frombuffer(program.image, "<u4"))}
    return Export(
        top, {f"{top}.v": netlist.text}, netlist.ports, facts, image, programs={"network": program}
    )


def _describe(model: NnpeModel, name: str, layout: DataLayout) -> Report:
    tensor = model.spec.network.tensors[name]
    place = {
        "address": layout.address,
        "shape": layout.shape,
        "fold": layout.fold,
        "stored": layout.stored,
    }
    return place | {"zero": tensor.zero, "scale": tensor.scale.tolist()}


def stimulus(model: NnpeModel, request: SimRequest) -> Stimulus:
    require(request.frames is None, "--frames is for clips, and this model takes single samples")
    network, engine = model.spec.network, model.spec.engine
    cycles = predicted_cycles(lay_out(network, engine))
    effort = cycles * max(engine.arrays * engine.lanes // _LANES_OF_A_SMALL_CORE, 1)
    if request.data is None:
        shape = (
            request.first + request.count(effort, least=1),
            *input_of(network).shape,
        )
        codes = np.random.default_rng(0).integers(0, 256, shape, np.uint8)
        return codes[request.first :], "random input"
    samples = read_input(model, request.data)
    chosen = request.chosen(len(samples), cycles_each=effort, least=1)
    return input_codes(network, samples, chosen), str(request.data)


def demonstration(model: NnpeModel, request: SimRequest) -> Stimulus:
    network = model.spec.network
    cycles = predicted_cycles(lay_out(network, model.spec.engine))
    with np.load(SAMPLE_IMAGES) as sample:
        images = sample["x"][: request.count(4 * cycles, least=1)]
    return to_codes(network, images / 255), "shipped Fashion-MNIST images"


def simulate(model: NnpeModel, export: Export, given: Stimulus, request: SimRequest) -> Report:
    engine = Engine.parse(export.facts["hardware"], source="manifest")
    model = NnpeModel(spec=model.spec.model_copy(update={"engine": engine}))
    network, (codes, source) = model.spec.network, given
    program = lay_out(network, engine)
    predicted = predicted_cycles(program)
    runs, observed = _replay(model, program, export, request, codes, predicted=predicted)

    golden, differences, outputs = ProgramRunner(program), {}, []
    for index, sample in enumerate(codes):
        expected, difference = first_difference(program, golden, sample, observed)
        run = runs[index] if index < len(runs) else {"error": "the engine did not stop"}
        made = np.frombuffer(bytes.fromhex(run.get("output", "")), np.uint8)
        outputs.append(
            int(decide(network, to_floats(network, made.reshape(expected.shape)).reshape(1, -1))[0])
            if made.size
            else None
        )
        surplus = index == len(codes) - 1 and any(True for _ in observed)
        if difference is None and (surplus or made.tobytes() != expected.tobytes()):
            difference = {
                "stage": "output",
                "golden": "these outputs and no other write",
                "rtl": run.get("error", "others"),
            }
        if difference:
            differences[index] = difference

    def mean(key: str) -> float | None:
        return round(np.mean([run[key] for run in runs])) if runs else None

    is_recurrent = any(layer.op == "recurrence" for layer in network.layers)
    return {
        "core": "nnpe, LSTM" if is_recurrent else "nnpe",
        "data": source,
        **verdict(len(codes), list(differences), request.first, differences.__getitem__),
        "cycles_per_sample": mean("cycles"),
        "cycles_per_frame": mean("cycles"),
        "latency_cycles": mean("cycles"),
        "predicted_cycles": predicted,
        "stall_cycles": mean("stalls"),
        "external_bits_per_sample": (mean("beats") or 0) * engine.bus_bits,
        "predictions": outputs,
    }


def _replay(
    model: NnpeModel,
    program: Program,
    export: Export,
    request: SimRequest,
    codes: NDArray[np.uint8],
    *,
    predicted: int,
) -> tuple[list[Report], Iterator[int | None]]:
    memory = SimulatedMemory.parse(export.facts["simulated_memory"], source="manifest")
    Job(model, {}, {"codes": codes}).save(request.folder)
    record = replay(
        export,
        "hdforge.tb.nnpe.replay",
        job=request.folder,
        simulator=request.simulator,
        patience=memory.patience(predicted),
        memory=memory.holding(len(program.image) + program.data_bytes),
        probes=[PROBE],
        waves=bool(request.waves),
    )
    return json.loads((request.folder / RUNS_FILE).read_text()), iter(record.probed[PROBE.stage])
