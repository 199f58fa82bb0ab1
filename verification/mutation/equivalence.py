"""Proofs that no inputs, however long, tell a mutant from its core.

Both start in the same arbitrary state, with one cycle of reset. After that every input is free,
the reset included. Outputs must be equal in every cycle, a channel's payload only while it is
valid, and WDATA only where WSTRB is set. So must writes to memories, whose words are then free but
equal at equal addresses.
"""

import re
from collections.abc import Collection, Iterator, Mapping, Sequence
from pathlib import Path

from hdforge.synth.process import run_yosys
from verification.mutation.netlist import (
    MUTATED,
    MUTATED_FILE,
    SELECT,
    SELECT_BITS,
    read_ports,
    write_ports,
)

# Merge the signals that induction shows to be equal, then search for an invariant, for at most 40
# frames or 20 s. A slow machine may prove less, and count more as missed.
_PROOF = (
    "read_aiger {0}.aig; scleanup; &get; &lcorr -C 10000; &scorr -F 2; &put; "
    "write_aiger {0}-merged.aig; pdr -F 40 -T 20; write_status {0}.status"
)
# No latch and no gate is left, and the one output is 0.
_NEVER = re.compile(rb"aig \d+ \d+ 0 1 0\n0\n")
_PAYLOAD = re.compile(r"([sm]_axi[sl]?_(?:aw|ar|[wbrt]))(?!valid|ready)\w+")
_WRITTEN = re.compile(r"(.*\.write)_(?:address|data)")


def prove_equivalent(
    numbers: Collection[int], inner_cores: Sequence[str], *, work: Path
) -> set[int]:
    """Those of the mutants in `work` for which ABC finds a proof."""
    proved = _prove(numbers, work, opened=())
    # Only the slower proof, with the inner cores, sees that one ignores a bit.
    if inner_cores:
        proved |= _prove(set(numbers) - proved, work, opened=inner_cores)
    return proved


def _prove(numbers: Collection[int], work: Path, *, opened: Sequence[str]) -> set[int]:
    if not numbers:
        return set()
    _write_miters(numbers, work, opened)
    steps = [_PROOF.format(n) for n in numbers]
    # Yosys runs ABC only on some logic of its own, and wants that back.
    script = ["write_blif own.blif", *steps, "read_blif own.blif; strash; map"]
    (work / "prove.abc").write_text("\n".join(script) + "\n")
    (work / "own.v").write_text("module own(input a, b, output y); assign y = a & b; endmodule\n")
    run_yosys(["read_verilog own.v", "techmap", "abc -script prove.abc"], work=work, real_names={})
    return {
        n
        for n in numbers
        if _NEVER.match((work / f"{n}-merged.aig").read_bytes())
        or (work / f"{n}.status").read_text().startswith("snl_UNSAT")
    }


def _write_miters(numbers: Collection[int], work: Path, opened: Sequence[str]) -> None:
    # What is left has no state: the pins of flip-flops, memories and inner cores are its ports.
    opening = [
        f"read_rtlil {MUTATED_FILE}",
        *(f"setattr -unset keep_hierarchy {MUTATED}/{name}" for name in opened),
        f"flatten {MUTATED}",
        f"memory_map {MUTATED}",
        f"dffunmap {MUTATED}",
        f"rename -enumerate -pattern flop_% {MUTATED}/t:$dff",
        f"expose -evert {MUTATED}/t:$dff {MUTATED}/t:* {MUTATED}/t:$* %d",
        f"hierarchy -top {MUTATED}",
        "opt_clean -purge",
        "write_rtlil logic.il",
        *write_ports("logic.json"),
    ]
    run_yosys(opening, work=work, real_names={})
    (work / "miter.v").write_text("\n".join(_miter(read_ports(work / "logic.json"))))
    commands = [
        "read_rtlil logic.il",
        "techmap",
        "aigmap",
        "read_verilog miter.v",
        "hierarchy -top miter",
        "proc -noopt",
        "simplemap t:$dff",
        "aigmap",
        "flatten",
        "setundef -zero -undriven",
    ]
    for number in numbers:
        commands += [
            f"setattr -set init {SELECT_BITS}'d{number} w:{SELECT}",
            f"write_aiger -zinit {number}.aig",
        ]
    run_yosys(commands, work=work, real_names={})


def _miter(ports: Mapping[str, Mapping]) -> Iterator[str]:
    """Port i is the wire a<i> on the core and b<i> on the mutant; its free value is free<i>."""
    index = {name: at for at, name in enumerate(ports)}
    sizes = {name: f"[{len(port['bits']) - 1}:0]" for name, port in ports.items()}
    inputs = [n for n, port in ports.items() if port["direction"] == "input" and n != SELECT]
    free = [f"input {sizes[n]} free{index[n]}, other{index[n]}" for n in inputs]
    yield f"module miter(input clock, {', '.join(free)}, output differ);"
    yield f"reg started = 0; reg [{SELECT_BITS - 1}:0] {SELECT};"
    yield f"always @(posedge clock) {{started, {SELECT}}} <= {{1'b1, {SELECT}}};"
    for name, at in index.items():
        yield f"wire {sizes[name]} a{at}, b{at};"
    yield f"assign a{index[SELECT]} = 0, b{index[SELECT]} = {SELECT};"
    for side in "ab":
        pins = ", ".join(f".\\{name} ({side}{at})" for name, at in index.items())
        yield f"{MUTATED} {side}({pins});"

    unchecked = set()
    for name in inputs:
        at, (cell, _, pin) = index[name], name.rpartition(".")
        if pin == "Q":
            following = {side: f"{side}{index[f'{cell}.D']}" for side in "ab"}
            unchecked.add(f"{cell}.D")
        elif pin == "read_data_0":
            read, address = index[f"{cell}.read"], index[f"{cell}.read_address_0"]
            words = {"a": f"other{at}", "b": f"(a{address} == b{address} ? other{at} : free{at})"}
            following = {s: f"{s}{read} ? {words[s]} : {s}{at}" for s in "ab"}
            unchecked |= {f"{cell}.read", f"{cell}.read_address_0"}
        else:
            value = f"free{at} & started" if name == "aresetn" else f"free{at}"
            yield f"assign a{at} = {value}, b{at} = {value};"
            continue
        for side, value in following.items():
            yield f"reg {sizes[name]} held_{side}{at} = 0;"
            yield f"always @(posedge clock) held_{side}{at} <= {value};"
            yield f"assign {side}{at} = started ? held_{side}{at} : free{at};"

    differences = []
    for name in (n for n, p in ports.items() if p["direction"] == "output" and n not in unchecked):
        payload, written = _PAYLOAD.fullmatch(name), _WRITTEN.fullmatch(name)
        guard = f"{payload[1]}valid" if payload else written and written[1]
        counts = f"a{index[guard]}" if guard else "1'b1"
        differing = f"a{index[name]} ^ b{index[name]}"
        if name == "m_axi_wdata":
            lanes = reversed(range(len(ports["m_axi_wstrb"]["bits"])))
            strobes = ", ".join(f"{{8{{a{index['m_axi_wstrb']}[{at}]}}}}" for at in lanes)
            differing = f"({differing}) & {{{strobes}}}"
        differences.append(f"{counts} && |({differing})")
    yield f"assign differ = started && |{{{', '.join(differences)}}};"
    yield "endmodule"
