"""What an export's Verilog holds: its modules, its ports' directions and its memories."""

import re
from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from hdforge.export import Export

# No possessive quantifier: early releases of Python 3.11 match those wrongly.
MODULE = re.compile(r"^module \\?([^\s(]+).*?\nendmodule\n", re.MULTILINE | re.DOTALL)
_INSTANCE = re.compile(r"^  \\?(\S+) +\\?(\S+) +\($", re.MULTILINE)
_INPUT = re.compile(r"^  input (?:\[\S+\] )?(\w+);$", re.MULTILINE)
_MEMORY = re.compile(r"_(?P<kind>ram|rom)_(?P<depth>\d+)x(?P<width>\d+)_1r(_[0-9a-f]+)?$")
_WORD = re.compile(r"'h([0-9a-f]+);")


@dataclass(frozen=True)
class Port:
    name: str
    bits: int
    is_input: bool

    @property
    def interface(self) -> str:
        """Such as `s_axil`; empty for a port by itself."""
        return self.name.rpartition("_")[0]

    @property
    def signal(self) -> str:
        return self.name.rpartition("_")[2]


@dataclass(frozen=True)
class Memory:
    module: str
    kind: str
    width: int
    depth: int
    # Paths below the top module.
    instances: list[str]
    # Empty for a RAM.
    contents: list[int]


class Modules:
    def __init__(self, export: Export) -> None:
        text = "".join(export.verilog.values())
        bodies = {module[1]: module[0] for module in MODULE.finditer(text)}
        inputs = set(_INPUT.findall(bodies[export.top]))
        self.ports = [Port(name, bits, name in inputs) for name, bits in export.ports.items()]

        instances = defaultdict(list)
        for module, path in _hierarchy(bodies, export.top):
            instances[module].append(path)
        self.memories = []
        for name, body in bodies.items():
            if name != export.top and (found := _MEMORY.search(name)):
                width, depth = int(found["width"]), int(found["depth"])
                words = [int(word, 16) for word in _WORD.findall(body)[:depth]]
                self.memories.append(
                    Memory(name, found["kind"], width, depth, instances[name], words)
                )


def _hierarchy(bodies: Mapping[str, str], top: str) -> Iterator[tuple[str, str]]:
    """Every instance below `top`: its module, and its path."""
    inside = {name: _INSTANCE.findall(body) for name, body in bodies.items()}

    def below(parent: str, prefix: str) -> Iterator[tuple[str, str]]:
        for module, instance in inside[parent]:
            if module in bodies:
                yield module, prefix + instance
                yield from below(module, f"{prefix}{instance}.")

    return below(top, "")
