"""Memories, each a module of its own so that it infers block RAM or swaps for a macro."""

import hashlib
from collections.abc import Sequence
from typing import Any

from amaranth.hdl import Cat, Module, Value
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


class BankedRam(wiring.Component):
    """A `Ram` whose words are written a bank at a time: `write` has a bit for each bank."""

    def __init__(self, *, width: int, banks: int, depth: int) -> None:
        self._width, self._depth = width, depth
        super().__init__(
            {
                "read": In(1),
                "read_address": In(range(depth)),
                "read_data": Out(width * banks),
                "write": In(banks),
                "write_address": In(range(depth)),
                "write_data": In(width * banks),
            }
        )

    def elaborate(self, platform: object) -> Module:
        m = Module()
        for bank, write in enumerate(self.write):
            m.submodules[f"bank_{bank}"] = ram = Ram(width=self._width, depth=self._depth)
            m.d.comb += [
                ram.read.eq(self.read),
                ram.read_address[0].eq(self.read_address),
                self.read_data.word_select(bank, self._width).eq(ram.read_data[0]),
                ram.write.eq(write),
                ram.write_address.eq(self.write_address),
                ram.write_data.eq(self.write_data.word_select(bank, self._width)),
            ]
        return m

    def write_one(self, *, enable: Value, bank: Value, address: Value, data: Value) -> list[Any]:
        """Statements that write `data` to one bank."""
        banks = range(len(self.write))
        return [
            self.write.eq(Cat(enable & (bank == index) for index in banks)),
            self.write_address.eq(address),
            self.write_data.eq(data.replicate(len(banks))),
        ]
