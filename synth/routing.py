"""Place and route with nextpnr, for the clock that a core reaches on a real device."""

import json
import re
import tempfile
from collections.abc import Mapping
from dataclasses import dataclass
from importlib.metadata import version
from pathlib import Path
from typing import Any

from hdforge.export import Export
from hdforge.progress import log
from hdforge.spec.errors import CheckError
from hdforge.spec.params import require
from hdforge.synth.process import run_tool, run_yosys
from hdforge.synth.report import fpga_headings
from hdforge.synth.staging import stage_sources
from hdforge.synth.yosys import stage_script

# Only steers the placer's effort: the report gives what was reached.
_ASKED_MHZ = 100
_FLATTENING_GAIN = 1.5


@dataclass(frozen=True)
class Device:
    target: str
    name: str
    options: tuple[str, ...]
    # What it has, by the keys of a report.
    room: Mapping[str, int]


def _ecp5(size: str, *, luts: int, brams: int, dsps: int) -> Device:
    options = (f"--{size}k", "--package", "CABGA381", "--speed", "6", "--lpf-allow-unconstrained")
    room = {"luts": luts, "ffs": luts, "brams": brams, "dsps": dsps}
    return Device("ecp5", f"LFE5U-{size}F-6", options, room)


# A target's first device is its default.
_DEVICES = {
    "45k": _ecp5("45", luts=43_848, brams=108, dsps=72),
    "25k": _ecp5("25", luts=24_288, brams=56, dsps=28),
    "85k": _ecp5("85", luts=83_640, brams=208, dsps=156),
    "up5k": Device(
        "ice40",
        "iCE40UP5K",
        ("--up5k", "--package", "sg48", "--pcf-allow-unconstrained"),
        {"luts": 5_280, "ffs": 5_280, "brams": 30, "urams": 4, "dsps": 8},
    ),
}


def choose_device(target: str, name: str | None) -> Device:
    names = [key for key, device in _DEVICES.items() if device.target == target]
    require(names, "--route needs --target ecp5 or ice40")
    require(
        name in (None, *names), f"no {target} device '{name}'; the devices are {', '.join(names)}"
    )
    return _DEVICES[name or names[0]]


def check_fit(report: Mapping[str, Any], device: Device) -> None:
    """Spares a second synthesis of a core that is far too large, even for a flat one."""
    needs = {
        fpga_headings([device.target])[key]: (report[key], room)
        for key, room in device.room.items()
        if report[key] > _FLATTENING_GAIN * room
    }
    _refuse(report["top"], device, needs)


def _refuse(top: str, device: Device, needs: Mapping[str, tuple[int, int]]) -> None:
    if needs:
        excess = " and ".join(f"{n:,} {kind} of {room:,}" for kind, (n, room) in needs.items())
        raise CheckError(
            f"{top} does not fit {device.name}: it needs {excess}; "
            "choose a larger --target or --device, or a smaller core with --set"
        )


def place_and_route(export: Export, folder: Path, device: Device) -> dict[str, Any]:
    """`folder` holds `export`. The core is flattened inside a wrapper of three pins."""
    tool = f"nextpnr_{device.target}"
    with tempfile.TemporaryDirectory(prefix="hdforge-route-") as temporary:
        work = Path(temporary)
        sources = stage_sources(folder, list(export.verilog), work=work)
        (work / "wrapper.v").write_text(_wrapper(export.top, export.ports, _outputs(export)))
        commands = [
            f"read_verilog wrapper.v {' '.join(sources)}",
            "hierarchy -top wrapper",
            "setattr -unset keep_hierarchy",
            f"{_flat_synthesis(device.target, work=work)} -top wrapper -json netlist.json",
        ]
        log.info("Placing and routing %s on %s", export.top, device.name)
        run_yosys(commands, work=work, real_names=sources)
        arguments = ["--json", "netlist.json", "--report", "report.json", "--seed", "1"]
        arguments += ["--freq", str(_ASKED_MHZ), "--timing-allow-fail", *device.options]
        try:
            run_tool(tool, arguments, work=work, real_names={})
        except CheckError:
            uses = re.findall(r"(\w+): +(\d+)/ *(\d+) +\d+%", (work / f"{tool}.log").read_text())
            needs = {kind: (int(n), int(room)) for kind, n, room in uses if int(n) > int(room)}
            _refuse(export.top, device, needs)
            raise
        report = json.loads((work / "report.json").read_bytes())
    slowest = next(p["path"] for p in report["critical_paths"] if p["from"] == p["to"] != "<async>")
    return {
        "device": device.name,
        "router": f"nextpnr {'.'.join(version(f'yowasp_{tool}').split('.')[:3])}",
        "fmax_mhz": min(clock["achieved"] for clock in report["fmax"].values()),
        "routed_cells": {kind: use for kind, use in report["utilization"].items() if use["used"]},
        "critical_path": [step["net"] for step in slowest if "net" in step],
    }


def _flat_synthesis(target: str, *, work: Path) -> str:
    if target == "ecp5":
        return "synth_ecp5"
    return f"flatten -noscopeinfo; {stage_script(target, work=work)} sprams; synth_ice40 -dsp"


def _outputs(export: Export) -> frozenset[str]:
    text = "".join(export.verilog.values())
    module = text[text.index(f"module {export.top}(") :].partition("endmodule")[0]
    return frozenset(re.findall(r"^  output (?:\[\S+ )?(\w+);$", module, re.MULTILINE))


def _wrapper(top: str, ports: Mapping[str, int], outputs: frozenset[str]) -> str:
    """A core has more ports than a device has pins, and none of its logic may be optimised away.

    So a shift register drives its inputs, and its outputs are XORed into another.
    """
    connections, used = [".aclk(clk)"], {"given": 0, "made": 0}
    for name, width in ports.items():
        side = "made" if name in outputs else "given"
        if name != "aclk":
            connections.append(f".{name}({side}[{used[side]} +: {width}])")
            used[side] += width
    return f"""\
module wrapper (input wire clk, input wire serial_in, output wire serial_out);
  reg [{used["given"]}:0] given;
  wire [{used["made"] - 1}:0] made;
  reg [{used["made"] - 1}:0] held, folded;
  always @(posedge clk) begin
    given <= {{given, serial_in}};
    held <= made;
    folded <= (folded << 1) ^ held;
  end
  assign serial_out = folded[{used["made"] - 1}];
  {top} core ({", ".join(connections)});
endmodule
"""
