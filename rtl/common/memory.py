"""Memories, each a module of its own so that it infers block RAM or swaps for a macro."""

import hashlib
from collections.abc import Sequence

from amaranth.hdl import Module
from amaranth.lib import memory, wiring
from amaranth.lib.wiring import In, Out

from hdforge.rtl.common.leaf import Leaf


def _read_members(width: int, depth: int, ports: int) -> dict[str, wiring.Member]:
    return {
        "read": In(1),
        "read_address": In(range(depth)).array(ports),
        "read_data": Out(width).array(ports),
    }


def _add_read_ports(m: Module, storage: memory.Memory, owner: "Rom | Ram") -> None:
    for address, data in zip(owner.read_address, owner.read_data, strict=True):
        port = storage.read_port()
        m.d.comb += [port.en.eq(owner.read), port.addr.eq(address), data.eq(port.data)]


class Rom(Leaf):
    """`read_data` is the word at `read_address` one cycle after `read`, and then holds."""

    def __init__(self, *, width: int, contents: Sequence[int], read_ports: int = 1) -> None:
        self._width, self._contents = width, contents
        digest = hashlib.sha256(repr(list(contents)).encode()).hexdigest()[:16]
        self.module_name = f"rom_{len(contents)}x{width}_{read_ports}r_{digest}"
        super().__init__(_read_members(width, len(contents), read_ports))

    def define(self) -> Module:
        m = Module()
        m.submodules.storage = storage = memory.Memory(
            shape=self._width, depth=len(self._contents), init=self._contents
        )
        _add_read_ports(m, storage, self)
        return m


class Ram(Leaf):
    """Reads like `Rom`, and has one write port. It powers up with any contents.

    No core uses a word read in the cycle in which it is written, so a macro may return anything.
    """

    def __init__(self, *, width: int, depth: int, read_ports: int = 1) -> None:
        self._width, self._depth = width, depth
        self.module_name = f"ram_{depth}x{width}_{read_ports}r"
        write = {"write": In(1), "write_address": In(range(depth)), "write_data": In(width)}
        super().__init__(_read_members(width, depth, read_ports) | write)

    def define(self) -> Module:
        m = Module()
        m.submodules.storage = storage = memory.Memory(
            shape=self._width, depth=self._depth, init=[], attrs={"no_rw_check": 1}
        )
        port = storage.write_port()
        m.d.comb += [
            port.en.eq(self.write),
            port.addr.eq(self.write_address),
            port.data.eq(self.write_data),
        ]
        _add_read_ports(m, storage, self)
        return m
