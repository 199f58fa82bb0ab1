"""The most LUTs on a path between registers, clocked ports and top-level ports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from hdforge.spec.errors import CheckError
from hdforge.synth.netlist import TOP_BLOCK, Part
from hdforge.synth.primitives import Arc, Bits, bits, pins, primitive

# A part's name, and the number of a net inside it.
Net = tuple[str, int | str]


class DeepestPath(NamedTuple):
    levels: int
    end: str


def deepest_paths(parts: Sequence[Part], *, target: str) -> dict[str, DeepestPath]:
    """For each part, the deepest path that ends in it, wherever the path starts."""
    levels = _net_levels(parts, target=target)
    return {part.name: _deepest_path(part, levels, target=target) for part in parts}


def _arcs(part: Part, *, target: str) -> Iterator[tuple[str, str, Arc]]:
    """Each arc inside the part or over its boundary, after the parts it leaves and enters."""
    for cell in part.cells.values():
        for arc in primitive(cell["type"], target=target).arcs(cell):
            yield part.name, part.name, arc
    for holder, connections in part.uses:
        for name, outer_bits in connections.items():
            port = part.module["ports"][name]
            for outer, inner in zip(outer_bits, port["bits"], strict=False):
                if port["direction"] == "input":
                    yield holder, part.name, Arc([outer], [inner], 0)
                else:
                    yield part.name, holder, Arc([inner], [outer], 0)


def _net_levels(parts: Sequence[Part], *, target: str) -> dict[Net, int]:
    drivers: defaultdict[Net, dict[Net, int]] = defaultdict(dict)
    for part in parts:
        for source, sink, arc in _arcs(part, target=target):
            inputs: list[Net] = [(source, bit) for bit in arc.inputs if isinstance(bit, int)]
            for output in arc.outputs:
                costs = drivers[sink, output]
                for net in inputs:
                    costs[net] = max(arc.levels, costs.get(net, 0))
    levels: dict[Net, int] = {}
    try:
        for net in TopologicalSorter(drivers).static_order():
            arrivals = (levels[driver] + cost for driver, cost in drivers.get(net, {}).items())
            levels[net] = max(arrivals, default=0)
    except CycleError as error:
        names = ", ".join(sorted({name for name, _ in error.args[1]}))
        raise CheckError(f"the design has a combinational loop through {names}") from None
    return levels


def _deepest_path(part: Part, levels: dict[Net, int], *, target: str) -> DeepestPath:
    def depth(nets: Bits) -> int:
        return max((levels.get((part.name, bit), 0) for bit in nets), default=0)

    paths = []
    cell_ends = [
        (depth(bits(cell, pin)), name, pin)
        for name, cell in part.cells.items()
        if primitive(cell["type"], target=target).ends_paths
        for pin in pins(cell, "input")
    ]
    if cell_ends:
        deepest, name, pin = max(cell_ends)
        end = f"{part.name}.{_source_name(part, name)} ({part.cells[name]['type']} pin {pin})"
        paths.append(DeepestPath(deepest, end))
    if part.name == TOP_BLOCK:
        paths += [
            DeepestPath(depth(port["bits"]), f"output port {name}")
            for name, port in part.module["ports"].items()
            if port["direction"] == "output"
        ]
    return max(paths, default=DeepestPath(0, ""))


def _source_name(part: Part, cell_name: str) -> str:
    """What the Verilog calls a cell: a memory keeps its name; a flip-flop takes its output's."""
    cell = part.cells[cell_name]
    outputs = bits(cell, *pins(cell, "output"))
    if not cell["hide_name"] or not outputs:
        return cell_name
    names = [
        f"{name}[{net['bits'].index(outputs[0])}]" if len(net["bits"]) > 1 else name
        for name, net in part.module["netnames"].items()
        if not net["hide_name"] and outputs[0] in net["bits"]
    ]
    # Amaranth's temporaries have a `$` in their names.
    return min(names, key=lambda name: ("$" in name, len(name)), default=cell_name)
