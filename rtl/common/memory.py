"""Memories, each a module of its own so that it infers block RAM or swaps for a macro."""

import hashlib
from collections.abc import Sequence
from typing import Any

import numpy as np
from amaranth.hdl import Cat, Module, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from hdforge.rtl.common import memory_text
from hdforge.rtl.common.leaf import Leaf, Library
from hdforge.spec.params import field_bits


def as_words(rows: NDArray[np.bool_]) -> list[int]:
    """The first bit of a row is its least significant."""
    packed = np.packbits(rows, axis=-1, bitorder="little")
    return [int.from_bytes(row.tobytes(), "little") for row in packed]


def _members(width: int, depth: int, *, reads: int, writes: bool) -> dict[str, wiring.Member]:
    address = In(field_bits(depth))
    members = {
        "read": In(1),
        "read_address": address.array(reads),
        "read_data": Out(width).array(reads),
    }
    write = {"write": In(1), "write_address": address, "write_data": In(width)}
    return members | write if writes else members


class Rom(Leaf):
    """`read_data` is the word at `read_address` one cycle after `read`, and then holds."""

    def __init__(self, *, width: int, contents: Sequence[int], read_ports: int = 1) -> None:
        self._width, self._contents = width, contents
        digest = hashlib.sha256(repr(list(contents)).encode()).hexdigest()[:16]
        self.module_name = f"rom_{len(contents)}x{width}_{read_ports}r_{digest}"
        super().__init__(_members(width, len(contents), reads=read_ports, writes=False))

    def text(self, name: str, library: Library) -> str:
        width, contents, count = self._width, self._contents, len(self.read_data)
        if count == 1:
            return memory_text.rom(name, width=width, contents=contents)
        one = library.add(Rom(width=width, contents=contents))
        return memory_text.copies(
            name, of=one, count=count, width=width, depth=len(contents), writes=False
        )


class Ram(Leaf):
    """Reads like `Rom`, and has one write port. It powers up with any contents.

    No core uses a word read in the cycle in which it is written, so a macro may return anything.
    """

    def __init__(self, *, width: int, depth: int, read_ports: int = 1) -> None:
        self._width, self._depth = width, depth
        self.module_name = f"ram_{depth}x{width}_{read_ports}r"
        super().__init__(_members(width, depth, reads=read_ports, writes=True))

    def text(self, name: str, library: Library) -> str:
        width, depth, count = self._width, self._depth, len(self.read_data)
        if count == 1:
            return memory_text.ram(name, width=width, depth=depth)
        one = library.add(Ram(width=width, depth=depth))
        return memory_text.copies(name, of=one, count=count, width=width, depth=depth, writes=True)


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
