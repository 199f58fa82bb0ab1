"""One netlist that holds all of a preset's mutants, so that Verilator builds it once."""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from presets import TOP, Preset

from hdforge.synth.process import run_yosys

# The input that chooses a mutant by its number; 0 is none.
SELECT, SELECT_BITS = "mutant", 16
# In the simulator's folder: that number.
SELECT_FILE = "mutant.txt"
MUTATED, MUTATED_FILE = "mutated", "mutated.il"
MEMORIES = f"{TOP}_ram_*_1r {TOP}_rom_*_1r_*"
_RAM = re.compile(rf"^module {TOP}_ram_\w+_1r\(.*?^endmodule", re.MULTILINE | re.DOTALL)
_WAIVERS = (
    "WIDTH",
    "UNOPTFLAT",
    "MULTIDRIVEN",
    "CASEINCOMPLETE",
    "CASEOVERLAP",
    "UNSIGNED",
    "CMPCONST",
)


@dataclass(frozen=True)
class Netlist:
    verilog: str
    # What is wrong in each mutant, by its number.
    faults: dict[int, str]


def inject(preset: Preset, *, count: int, seed: int, work: Path) -> Netlist:
    """Yosys draws the faults, from the pins of all cells. `work` keeps `MUTATED_FILE`."""
    (work / "core.v").write_text(preset.verilog)
    inner = [f"setattr -set keep_hierarchy 1 {TOP}/{name}" for name in preset.inner_cores]
    commands = [
        "read_verilog core.v",
        f"hierarchy -top {TOP}",
        "setattr -unset keep_hierarchy",
        # Memories stay whole, as macros would, and so do cores that have presets of their own.
        f"setattr -mod -set keep_hierarchy 1 {MEMORIES}",
        *inner,
        f"synth -top {TOP} -flatten -nofsm -noalumacc -noshare -nordff -run :fine",
        f"memory_map {TOP}",
        # A fault could set two of a $pmux's selects at once, for which it has no defined output.
        "pmuxtree",
        "opt -full",
        "wreduce",
        "setundef -zero",
        "opt_clean",
        f"rename -wire {TOP}/c:*",
        f"mutate -list {count} -seed {seed} -ctrl {SELECT} {SELECT_BITS} 1 -o faults.ys {TOP}",
        "write_rtlil core.il",
    ]
    run_yosys(commands, work=work, real_names={})
    drawn = (work / "faults.ys").read_text()
    # Amaranth's unnamed wires give cells names that Yosys would take for its own.
    (work / "faults.ys").write_text(re.sub(r"-cell (?=\$(\d|signal))", r"-cell \\", drawn))
    commands = [
        "read_rtlil core.il",
        "script faults.ys",
        f"rename {TOP} {MUTATED}",
        f"write_rtlil {MUTATED_FILE}",
        "opt_clean -purge",
        "write_verilog -noattr mutated.v",
        *write_ports("ports.json"),
    ]
    run_yosys(commands, work=work, real_names={})
    waivers = "".join(f"/* verilator lint_off {each} */\n" for each in _WAIVERS)
    mutated = _RAM.sub(_spoil_collisions, (work / "mutated.v").read_text())
    verilog = waivers + mutated + _top(read_ports(work / "ports.json"))
    return Netlist(verilog, dict(enumerate(map(_describe, drawn.splitlines()), 1)))


def write_ports(file: str) -> list[str]:
    """Commands that leave nothing else of the design."""
    return ["blackbox *", f"write_json {file}"]


def read_ports(path: Path) -> dict[str, Any]:
    return json.loads(path.read_bytes())["modules"][MUTATED]["ports"]


def _spoil_collisions(ram: re.Match[str]) -> str:
    """A macro may give anything for a word that is being written, so no mutant may rely on it."""
    word = "storage[read_address_0]"
    before, after = ram[0].split(word)
    return f"{before}(write && write_address == read_address_0 ? ~{word} : {word}){after}"


def _describe(command: str) -> str:
    given = dict(re.findall(r" -(\w+) (\S+)", command))
    by = f" by bit {given['ctrlbit']}" if "ctrlbit" in given else ""
    return f"{given['mode']} {given['cell']} {given['port']}[{given['portbit']}]{by}"


def _top(ports: Mapping[str, Any]) -> str:
    own = {name: port for name, port in ports.items() if name != SELECT}
    declared = [f"{p['direction']} wire [{len(p['bits']) - 1}:0] {name}" for name, p in own.items()]
    return f"""
module {TOP}({", ".join(declared).replace(" [0:0]", "")});
  reg [{SELECT_BITS - 1}:0] {SELECT};
  integer file;
  initial begin
    file = $fopen("{SELECT_FILE}", "r");
    if ($fscanf(file, "%d", {SELECT}) != 1) $stop;
  end
  {MUTATED} core({", ".join(f".{name}({name})" for name in ports)});
endmodule
"""
