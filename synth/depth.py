"""The most LUTs on a path between registers, clocked ports and top-level ports."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import NamedTuple

from hdforge.spec.errors import CheckError
from hdforge.synth.netlist import TOP_BLOCK, Block
from hdforge.synth.primitives import Arc, Bits, bits, pins, primitive

# A block's name, and the number of a net inside it.
Net = tuple[str, int | str]


class DeepestPath(NamedTuple):
    levels: int
    end: str


def deepest_paths(blocks: Sequence[Block], *, target: str) -> dict[str, DeepestPath]:
    """For each block, the deepest path that ends in it, wherever the path starts."""
    levels = _net_levels(blocks, target=target)
    return {block.name: _deepest_path(block, levels, target=target) for block in blocks}


def _arcs(block: Block, *, target: str) -> Iterator[tuple[str, str, Arc]]:
    """Each arc inside the block or over its boundary, after the blocks it leaves and enters."""
    for cell in block.cells.values():
        for arc in primitive(cell["type"], target=target).arcs(cell):
            yield block.name, block.name, arc
    for name, outer_bits in block.connections.items():
        port = block.module["ports"][name]
        for outer, inner in zip(outer_bits, port["bits"], strict=False):
            if port["direction"] == "input":
                yield TOP_BLOCK, block.name, Arc([outer], [inner], 0)
            else:
                yield block.name, TOP_BLOCK, Arc([inner], [outer], 0)


def _net_levels(blocks: Sequence[Block], *, target: str) -> dict[Net, int]:
    drivers: defaultdict[Net, dict[Net, int]] = defaultdict(dict)
    for block in blocks:
        for source, sink, arc in _arcs(block, target=target):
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


def _deepest_path(block: Block, levels: dict[Net, int], *, target: str) -> DeepestPath:
    def depth(nets: Bits) -> int:
        return max((levels.get((block.name, bit), 0) for bit in nets), default=0)

    paths = []
    cell_ends = [
        (depth(bits(cell, pin)), name, pin)
        for name, cell in block.cells.items()
        if primitive(cell["type"], target=target).ends_paths
        for pin in pins(cell, "input")
    ]
    if cell_ends:
        deepest, name, pin = max(cell_ends)
        end = f"{block.name}.{_source_name(block, name)} ({block.cells[name]['type']} pin {pin})"
        paths.append(DeepestPath(deepest, end))
    if block.name == TOP_BLOCK:
        paths += [
            DeepestPath(depth(port["bits"]), f"output port {name}")
            for name, port in block.module["ports"].items()
            if port["direction"] == "output"
        ]
    return max(paths, default=DeepestPath(0, ""))


def _source_name(block: Block, cell_name: str) -> str:
    """What the Verilog calls a cell: a memory keeps its name; a flip-flop takes its output's."""
    cell = block.cells[cell_name]
    outputs = bits(cell, *pins(cell, "output"))
    if not cell["hide_name"] or not outputs:
        return cell_name
    names = [
        f"{name}[{net['bits'].index(outputs[0])}]" if len(net["bits"]) > 1 else name
        for name, net in block.module["netnames"].items()
        if not net["hide_name"] and outputs[0] in net["bits"]
    ]
    # Amaranth's temporaries have a `$` in their names.
    return min(names, key=lambda name: ("$" in name, len(name)), default=cell_name)
