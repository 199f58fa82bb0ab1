"""A mapped netlist, split into the top module's instances, and the area of each."""

from collections import Counter, defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from hdforge.synth.primitives import Cell, primitive

TOP_BLOCK = "top"
CELL_AREA_KEYS = ("luts", "ffs", "dsps", "brams", "urams")


@dataclass(frozen=True, kw_only=True)
class Part:
    """A module that was synthesised by itself. One part stands for all its copies in a block."""

    name: str
    # The instance of the top module that it is, or lies in.
    block: str
    module_name: str
    module: Mapping[str, Any]
    # The primitives inside, by name.
    cells: Mapping[str, Cell]
    copies: int
    # For each instance: the part that holds it, and that part's nets on each port.
    uses: list[tuple[str, Mapping[str, Any]]]


def split_parts(netlist: Mapping[str, Any], *, top: str) -> list[Part]:
    """The modules in Yosys's JSON netlist, and last whatever else is in the top module."""
    modules = {
        name: module
        for name, module in netlist["modules"].items()
        if name == top or not {"blackbox", "whitebox"} & module["attributes"].keys()
    }

    def parts(name: str, block: str, module_name: str, copies: int, uses: list[Any]) -> list[Part]:
        module, found = modules[module_name], []
        inner, primitives = defaultdict(list), {}
        for instance, cell in module["cells"].items():
            if cell["type"] not in modules:
                primitives[instance] = cell
                continue
            own = f"{instance} (instance)" if instance == TOP_BLOCK else instance
            key = own if name == TOP_BLOCK else f"{name}.{cell['type']}"
            inner[key, cell["type"]].append((name, cell["connections"]))
        for (key, kind), each in inner.items():
            found += parts(key, key if name == TOP_BLOCK else block, kind, copies * len(each), each)
        this = {"module_name": module_name, "module": module, "cells": primitives}
        return [*found, Part(name=name, block=block, copies=copies, uses=uses, **this)]

    return parts(TOP_BLOCK, TOP_BLOCK, top, 1, [])


def count_cells(part: Part) -> Counter[str]:
    each = Counter(cell["type"] for cell in part.cells.values())
    return Counter({kind: count * part.copies for kind, count in each.items()})


def area(cells: Mapping[str, int], *, target: str) -> dict[str, float]:
    totals: dict[str, float] = dict.fromkeys(CELL_AREA_KEYS, 0)
    for cell_type, count in cells.items():
        for key, each in primitive(cell_type, target=target).area.items():
            totals[key] += count * each
    return totals
