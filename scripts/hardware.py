"""The verbs that export and simulate Verilog."""

import shlex
import shutil
from typing import Any

import hdforge
from hdforge.scripts.arguments import MODEL, SIMULATORS, WAVES, Verbs
from hdforge.scripts.output import Report, show, table
from hdforge.spec.errors import InputError


def add_verbs(verbs: Verbs) -> None:
    add = verbs.add(
        "sim",
        "compare the RTL with the golden model",
        call=_simulate,
        describe=simulation,
        model=False,
        hardware=True,
    )
    add("model", nargs="?", metavar="MODEL", help=f"{MODEL}; leave out to check the shipped ones")
    add("--data", metavar="PATH", help="input to simulate; its test part if it has one")
    add("--samples", type=int, metavar="N", help="at most this many; default: a few seconds' worth")
    add("--frames", type=int, metavar="N", help="stop each clip after this many frames")
    add("--first", type=int, metavar="N", help="start at this sample, counting from 0")
    add("--sim", dest="simulator", choices=SIMULATORS, help="default: verilator")
    add("--rtl", metavar="DIR", help="simulate this export in place of fresh Verilog")
    add("--name", help="which export, if DIR holds several; default: the one made from MODEL")
    add("--asic", action="store_true", help="simulate the ASIC form")
    add("--netlist", action="store_true", help="simulate Yosys's gate-level netlist")
    add("--waves", **WAVES)

    add = verbs.add(
        "export",
        "write Verilog with its bench, driver, constraints and data sheet",
        call="export_verilog",
        describe=_exported,
        hardware=True,
    )
    add("--out", required=True, metavar="DIR")
    add("--name", help="the top module is NAME_core, and all others start with that")
    add("--asic", action="store_true", help="no initial values, and memories in files of their own")
    add("--clock", dest="clock_mhz", type=float, metavar="MHZ", help="to constrain; default: 100")

    verbs.add(
        "tools",
        "print the simulators' folder, for PATH; install them if need be",
        call="tools_path",
        describe=lambda report, _: report["path"],
        model=False,
    )


def _simulate(**options: Any) -> Report:
    if "model" in options:
        return hdforge.simulate(**options)
    if set(options) - {"simulator", "samples", "waves"}:
        raise InputError("without a MODEL, sim takes only --sim, --samples, --waves and --json")
    return hdforge.self_check(**options)


def _exported(report: Report, options: Report) -> str:
    top = report["top"]
    path = "" if shutil.which("iverilog") else 'PATH="$PATH:$(hdforge tools)" '
    return (
        f"wrote {', '.join(report['files'])} and its kit to {options['out']}\n"
        f"the top module is {top}, and {top}.md is its data sheet\n"
        f"to check it in Icarus, run: {path}{shlex.join(report['sim_command'])}"
    )


def simulation(report: Report, options: Report) -> str:
    runs = report.get("runs", [report])
    rows = [
        (
            run["core"],
            f"{run['simulator']} {run['simulator_version']}",
            run["samples"],
            run["mismatches"],
            show("cycles", run["cycles_per_sample"]),
            show("cycles", run["latency_cycles"]),
        )
        for run in runs
    ]
    headers = ["core", "simulator", "samples", "mismatches", "cycles/sample", "latency"]
    lines = [table(rows, headers, colalign=["left"] * 2 + ["right"] * 4)]
    lines += [f"input: {source}" for source in dict.fromkeys(run["data"] for run in runs)]
    if "rtl" in options:
        lines.append(f"Verilog: {report['top']} in {options['rtl']}")
    if "waves" in report:
        lines.append(f"waveform: {report['waves']}")
    lines += [_mismatch(run, options) for run in runs if run["mismatches"]]
    return "\n".join([*lines, "FAIL" if report["mismatches"] else "PASS"])


def _mismatch(run: Report, options: Report) -> str:
    first = run["first_mismatch"]
    frame = f", frame {first['frame']}," if "frame" in first else ""
    where = f"the stage '{first['stage']}'"
    if "coordinate" in first:
        y, x, channel = first["coordinate"]
        where = f"the layer '{first['stage']}' at y {y}, x {x}, channel {channel}"
        where += f", instruction {first['instruction']}"
    rtl = "no valid result" if first["rtl"] is None else first["rtl"]
    return (
        f"sample {first['sample']}{frame} differs, first in {where}\n"
        f"  golden: {first['golden']}\n  RTL:    {rtl}\n"
        f"for its waveform, {_waveform_advice(run, options)}"
    )


def _waveform_advice(run: Report, options: Report) -> str:
    # Learning, and faults in the handshakes, depend on all that went before.
    if "model" not in options or "label" in options or run["first_mismatch"]["stage"] == "output":
        return "run this again with --waves"
    command = ["hdforge", "sim", options["model"], "--sim", run["simulator"]]
    for option in ("data", "rtl", "name", "frames"):
        command += [f"--{option}", str(options[option])] if option in options else []
    command += [f"--{option}" for option in ("asic", "netlist") if option in options]
    for key, value in options.get("settings", {}).items():
        command += ["--set", f"{key}={value}"]
    command += ["--first", str(run["first_mismatch"]["sample"]), "--samples", "1", "--waves"]
    return f"run: {shlex.join(command)}"
