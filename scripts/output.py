"""Reports as text for the terminal."""

import shlex
from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

Report = Mapping[str, Any]

_LISTED = 12


def describe(verb: str, report: Report, options: Report) -> str:
    match verb:
        case "eval":
            return _accuracy(report)
        case "predict":
            labels = [report["classes"][index] for index in report["predictions"]]
            return "\n".join(map("\t".join, zip(report["inputs"], labels, strict=True)))
        case "sim":
            return _simulation(report, options)
        case "learn" if "mismatches" in report:
            saved = "nothing was saved" if report["mismatches"] else f"saved {report['model']}"
            return f"{_simulation(report, options)}; {saved}"
        case "export":
            files = ", ".join([*report["files"], *report["data_files"], "manifest.json"])
            return f"wrote {files} to {options['out']}; the top module is {report['top']}"
        case "synth":
            from hdforge.synth.report import format_report

            return format_report(report)
        case "compare":
            from hdforge.synth.compare import format_comparison

            return format_comparison(report)
    rows = [(key.replace("_", " "), _value(key, value)) for key, value in report.items()]
    return tabulate(rows, tablefmt="plain", disable_numparse=True)


def _value(key: str, value: Any) -> str:
    if value is None:
        return "-"
    if key == "classes":
        more = ", ..." if len(value) > _LISTED else ""
        return f"{len(value)}: {', '.join(value[:_LISTED])}{more}"
    if key.endswith("accuracy"):
        return f"{value:.2%}"
    if key in ("table_bits", "model_bits"):
        return f"{value:,} ({value / 8192:,.1f} KiB)"
    if isinstance(value, list):
        return " x ".join(map(str, value))
    if isinstance(value, int | float):
        return f"{value:,}" if isinstance(value, int) else f"{value:,.6g}"
    return str(value)


def _accuracy(report: Report) -> str:
    headline = f"accuracy {report['accuracy']:.2%} on {report['samples']:,} samples"
    worst = sorted(report["recall"].items(), key=lambda item: item[1])[:_LISTED]
    rows = [(name, f"{recall:.2%}") for name, recall in worst]
    table = tabulate(rows, ["class, weakest first", "recall"], disable_numparse=True)
    return f"{table}\n{headline}"


def _simulation(report: Report, options: Report) -> str:
    runs = report.get("runs", [report])
    rows = [
        (
            run["core"],
            f"{run['simulator']} {run['simulator_version']}",
            run["samples"],
            run["mismatches"],
            _value("cycles", run["cycles_per_sample"]),
            _value("cycles", run["latency_cycles"]),
        )
        for run in runs
    ]
    headers = ["core", "simulator", "samples", "mismatches", "cycles/sample", "latency"]
    lines = [tabulate(rows, headers, colalign=["left"] * 2 + ["right"] * 4, disable_numparse=True)]
    lines += [f"input: {source}" for source in dict.fromkeys(run["data"] for run in runs)]
    if "waves" in report:
        lines.append(f"waveform: {report['waves']}")
    lines += [_mismatch(run, options) for run in runs if run["mismatches"]]
    return "\n".join([*lines, "FAIL" if report["mismatches"] else "PASS"])


def _mismatch(run: Report, options: Report) -> str:
    first = run["first_mismatch"]
    frame = f", frame {first['frame']}," if "frame" in first else ""
    return (
        f"sample {first['sample']}{frame} differs, first in the stage '{first['stage']}'\n"
        f"  golden: {first['golden']}\n  RTL:    {first['rtl'] or 'no valid result'}\n"
        f"for its waveform, {_waveform_advice(run, options)}"
    )


def _waveform_advice(run: Report, options: Report) -> str:
    # Learning, and faults in the handshakes, depend on all that went before.
    if "model" not in options or "label" in options or run["first_mismatch"]["stage"] == "output":
        return "run this again with --waves"
    command = ["hdforge", "sim", options["model"], "--sim", run["simulator"]]
    for option in ("data", "rtl", "frames"):
        command += [f"--{option}", str(options[option])] if option in options else []
    for key, value in options.get("settings", {}).items():
        command += ["--set", f"{key}={value}"]
    command += ["--first", str(run["first_mismatch"]["sample"]), "--samples", "1", "--waves"]
    return f"run: {shlex.join(command)}"
