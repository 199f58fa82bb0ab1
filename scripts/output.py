"""Reports as text for the terminal."""

import shlex
from collections.abc import Mapping
from typing import Any

from tabulate import tabulate

Report = Mapping[str, Any]

_LISTED = 12
_APART = ("layers", "notices")


def describe(verb: str, report: Report, options: Report) -> str:
    match verb:
        case "eval":
            return _accuracy(report)
        case "predict":
            return _predictions(report)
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
    if "program" in report:
        return "\n".join(report["program"])
    rows = [
        (key.replace("_", " "), _value(key, value))
        for key, value in report.items()
        if key not in _APART
    ]
    parts = [_layers(report["layers"])] if "layers" in report else []
    parts.append(tabulate(rows, tablefmt="plain", disable_numparse=True))
    return "\n\n".join([*parts, *(f"Notice: {notice}" for notice in report.get("notices", []))])


def _predictions(report: Report) -> str:
    lines = []
    for index, name in enumerate(report["inputs"]):
        lines.append(f"{name}\t{report['classes'][report['predictions'][index]]}")
        for span in report["activities"][index] if "activities" in report else ():
            lines.append(f"  {span['start']:7.2f} to {span['end']:7.2f} s\t{span['label']}")
    return "\n".join(lines + ([f"wrote {report['annotated']}"] if "annotated" in report else []))


def _layers(layers: list[Report]) -> str:
    rows = [[_value(key, value) for key, value in layer.items()] for layer in layers]
    headers = [key.replace("_", " ") for key in layers[0]]
    alignment = ["left"] * 3 + ["right"] * (len(headers) - 3)
    return tabulate(rows, headers, colalign=alignment, disable_numparse=True)


def _value(key: str, value: Any) -> str:
    if value is None:
        return "-"
    if key == "classes":
        more = ", ..." if len(value) > _LISTED else ""
        return f"{len(value)}: {', '.join(value[:_LISTED])}{more}"
    if key.endswith(("accuracy", "error", "lane_use")):
        return f"{value:.2%}"
    if key in ("table_bits", "model_bits"):
        return f"{value:,} ({value / 8192:,.1f} KiB)"
    if isinstance(value, dict):
        return ", ".join(f"{name}={each}" for name, each in value.items())
    if isinstance(value, bool):
        return "yes" if value else "no"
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
    for option in ("data", "rtl", "frames"):
        command += [f"--{option}", str(options[option])] if option in options else []
    for key, value in options.get("settings", {}).items():
        command += ["--set", f"{key}={value}"]
    command += ["--first", str(run["first_mismatch"]["sample"]), "--samples", "1", "--waves"]
    return f"run: {shlex.join(command)}"
