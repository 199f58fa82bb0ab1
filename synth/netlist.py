"""A mapped netlist, split into the top module's instances, and the area of each."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hdforge.synth.primitives import Cell, primitive

TOP_BLOCK = "top"
CELL_AREA_KEYS = ("luts", "ffs", "dsps", "brams", "urams")


@dataclass(frozen=True, kw_only=True)
class Block:
    name: str
    module_name: str
    module: Mapping[str, Any]
    # The primitives inside, by name.
    cells: Mapping[str, Cell]
    # The top module's nets on each port; empty for the top itself.
    connections: Mapping[str, Any]


def split_blocks(netlist: Mapping[str, Any], *, top: str) -> list[Block]:
    """The instances in Yosys's JSON netlist, and last whatever else is in the top module."""
    modules = {
        name: module
        for name, module in netlist["modules"].items()
        if name == top or not {"blackbox", "whitebox"} & module["attributes"].keys()
    }
    cells = modules[top]["cells"]
    blocks = [
        Block(
            name=f"{name} (instance)" if name == TOP_BLOCK else name,
            module_name=cell["type"],
            module=modules[cell["type"]],
            cells=modules[cell["type"]]["cells"],
            connections=cell["connections"],
        )
        for name, cell in cells.items()
        if cell["type"] in modules
    ]
    rest = {name: cell for name, cell in cells.items() if cell["type"] not in modules}
    return [
        *blocks,
        Block(name=TOP_BLOCK, module_name=top, module=modules[top], cells=rest, connections={}),
    ]


def count_cells(block: Block) -> Counter[str]:
    return Counter(cell["type"] for cell in block.cells.values())


def area(cells: Mapping[str, int], *, target: str) -> dict[str, float]:
    totals: dict[str, float] = dict.fromkeys(CELL_AREA_KEYS, 0)
    for cell_type, count in cells.items():
        for key, each in primitive(cell_type, target=target).area.items():
            totals[key] += count * each
    return totals
