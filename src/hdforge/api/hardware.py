"""The verbs that export and simulate Verilog."""

import os
import shutil
from dataclasses import replace
from pathlib import Path

from hdforge.api.common import Location, Settings, verb
from hdforge.api.models import load_model
from hdforge.export import check_export_folder, read_export, write_export
from hdforge.flows.dispatch import (
    demonstrate_all,
    generate,
    hardware,
    run_simulation,
    sim_request,
)
from hdforge.flows.requests import Report
from hdforge.kit.assemble import DEFAULT_CLOCK_MHZ, add_makefile, check_clock, with_kit
from hdforge.modelfile import model_digest
from hdforge.shipped import DEMONSTRATIONS
from hdforge.spec.model import Model
from hdforge.spec.params import require
from hdforge.tools import SIMULATORS, find_simulator


@verb
def export_verilog(
    model: Model | Location,
    out: Location,
    *,
    settings: Settings | None = None,
    name: str | None = None,
    asic: bool = False,
    clock_mhz: float = DEFAULT_CLOCK_MHZ,
) -> Report:
    """Write Verilog whose modules all start with `name`, and its kit; return the manifest.

    The report's `sim_command` runs the exported bench.
    """
    folder = Path(out)
    check_export_folder(folder)
    check_clock(clock_mhz)
    model = load_model(model)
    export = with_kit(model, generate(model, settings, name, asic=asic), clock_mhz=clock_mhz)
    export = replace(export, facts={**export.facts, "model_sha256": model_digest(model)})
    write_export(export, folder)
    rules = [] if add_makefile(folder) else ["-f", f"{export.top}.mk"]
    return export.manifest | {"sim_command": ["make", "-C", str(folder), *rules, "sim"]}


@verb
def simulate(
    model: Model | Location,
    *,
    data: Location | None = None,
    samples: int | None = None,
    first: int = 0,
    frames: int | None = None,
    simulator: str = "verilator",
    settings: Settings | None = None,
    rtl: Location | None = None,
    name: str | None = None,
    asic: bool = False,
    netlist: bool = False,
    waves: Location | None = None,
) -> Report:
    """Compare the RTL with the golden model; the report's `mismatches` says how that went.

    `rtl` is an export folder to simulate in place of fresh Verilog, and `name` one of the exports
    there. `waves` names a VCD file.
    `asic` simulates the ASIC form, and `netlist` the gates that Yosys makes of the Verilog.
    """
    model = load_model(model)
    require(not (rtl and settings), "an export has its settings built in; leave out --set")
    require(not (rtl and asic), "an export has its form built in; leave out --asic")
    require(rtl or name is None, "--name needs --rtl")
    with sim_request(
        data=None if data is None else Path(data),
        first=first,
        samples=samples,
        frames=frames,
        simulator=simulator,
        waves=waves,
    ) as request:
        stimulus = hardware(model.kind).stimulus(model, request)
        design = (
            read_export(Path(rtl), model, name) if rtl else generate(model, settings, asic=asic)
        )
        if netlist:
            from hdforge.synth.gates import gate_level

            design = gate_level(design)
        form = {"top": design.top, "form": design.facts.get("form", "fpga"), "netlist": netlist}
        return run_simulation(model, design, stimulus, request) | form


@verb
def self_check(
    *, simulator: str | None = None, samples: int | None = None, waves: Location | None = None
) -> Report:
    """Simulate the shipped models on the shipped images, as `make sim` does.

    With `waves`, it stops at the first run with a mismatch, and keeps the last run's waveform.
    """
    for tool in [simulator] if simulator else SIMULATORS:
        find_simulator(tool)
    jobs = [
        (name, tool, samples, waves)
        for name, tools in DEMONSTRATIONS.items()
        for tool in ([simulator] if simulator else SIMULATORS)
        if tool in tools
    ]
    runs = demonstrate_all(jobs, in_turn=bool(waves))
    totals = {key: sum(run[key] for run in runs) for key in ("samples", "mismatches")}
    return {**totals, "runs": runs}


@verb
def tools_path() -> Report:
    """Install the simulators if need be. The report's `path` has their folders, as PATH would."""
    programs = [
        shutil.which(program, path=find_simulator(tool).search_path)
        for tool, program in (("verilator", "verilator"), ("icarus", "iverilog"))
    ]
    folders = dict.fromkeys(str(Path(str(program)).parent) for program in programs)
    return {"path": os.pathsep.join(folders)}
