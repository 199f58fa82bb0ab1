"""The tables: each address selects one entry, which holds a bit for each column."""

import numpy as np
from amaranth.hdl import Cat, Module, Mux, Signal, Value
from amaranth.lib import wiring
from amaranth.lib.wiring import In, Out
from numpy.typing import NDArray

from hdforge.rtl.common.lookup import Lookup
from hdforge.rtl.common.memory import Ram, Rom, as_words
from hdforge.rtl.common.pipeline import narrow, register, valid_chain
from hdforge.rtl.common.ports import flow, word_bus
from hdforge.spec.params import index_bits
from hdforge.spec.registers import WORD_BITS
from hdforge.spec.stridehd_core import StrideCoreSpec

# Synthesis makes LUTs of tables this small in any case.
_MOST_LOGIC_BITS = 8


class AssociativeMemory(wiring.Component):
    """One memory a table, with a read port for each placement; small shared tables are logic.

    Takes a frame's addresses every cycle. Latency: 1 cycle.

    host  with loadable tables: reads and writes table words. It borrows each table's first read
          port, so it must not be used while frames arrive.
    """

    latency = 1

    def __init__(self, spec: StrideCoreSpec) -> None:
        self._spec = spec
        members = {
            "i": In(flow(spec.model.address_bits * spec.group_size, spec.signals)),
            "o": Out(flow(spec.model.columns * spec.group_size, spec.signals)),
        }
        if spec.loadable:
            members["host"] = In(word_bus(index_bits(spec.table_words)))
        super().__init__(members)

    def elaborate(self, platform: object) -> Module:
        m = Module()
        m.d.sync += self.o.valid.eq(self.i.valid)
        if self._spec.loadable:
            self._add_rams(m)
        elif self._spec.group_size > 1 and self._spec.model.address_bits <= _MOST_LOGIC_BITS:
            self._add_logic(m)
        else:
            self._add_roms(m)
        return m

    def _signals_of(self, table: int) -> list[tuple[Signal, Signal, int]]:
        """For each group of placements: its addresses, its entries and its size."""
        sizes = [len(group) for group in self._spec.groups]
        span = slice(table * len(sizes), (table + 1) * len(sizes))
        return list(zip(self.i.payload[span], self.o.payload[span], sizes, strict=True))

    def _ports_of(self, table: int) -> tuple[list[Value], list[Value]]:
        """An address and an entry for each placement."""
        model, addresses, entries = self._spec.model, [], []
        for given, made, size in self._signals_of(table):
            addresses += [given[n : model.address_bits * size : size] for n in range(size)]
            entries += [made[n : model.columns * size : size] for n in range(size)]
        return addresses, entries

    def _tables(self) -> NDArray[np.bool_]:
        tables = self._spec.model.tables
        return tables.reshape(-1, *tables.shape[2:])

    def _add_logic(self, m: Module) -> None:
        bits = self._spec.model.address_bits
        for table, rows in enumerate(self._tables()):
            for group, (addresses, entries, size) in enumerate(self._signals_of(table)):
                lookup = Lookup(address_bits=bits, columns=as_words(rows.T), count=size)
                m.submodules[f"table_{table}_{group}"] = lookup
                m.d.comb += [
                    lookup.read.eq(self.i.valid),
                    lookup.addresses.eq(addresses),
                    entries.eq(lookup.entries),
                ]

    def _add_roms(self, m: Module) -> None:
        for table, rows in enumerate(self._tables()):
            addresses, entries = self._ports_of(table)
            m.submodules[f"table_{table}"] = rom = Rom(
                width=rows.shape[1], contents=as_words(rows), read_ports=len(addresses)
            )
            m.d.comb += rom.read.eq(self.i.valid)
            m.d.comb += map(Value.eq, rom.read_address, addresses)
            m.d.comb += map(Value.eq, entries, rom.read_data)

    def _add_rams(self, m: Module) -> None:
        spec, host = self._spec, self.host
        bits = spec.model.address_bits
        entry, chosen = host.address[:bits], host.address[bits:]
        read, write = self.i.valid | (host.start & ~host.write), host.start & host.write
        words: list[Value] = []
        for table in range(spec.table_count):
            addresses, entries = self._ports_of(table)
            addresses[0] = Mux(host.start, entry, addresses[0])
            rams = []
            for part in range(spec.slices):
                m.submodules[f"table_{table}_{part}"] = ram = Ram(
                    width=min(WORD_BITS, spec.model.columns - part * WORD_BITS),
                    depth=1 << bits,
                    read_ports=len(addresses),
                )
                m.d.comb += map(Value.eq, ram.read_address, addresses)
                m.d.comb += [
                    ram.read.eq(read),
                    ram.write.eq(write & (chosen == len(words))),
                    ram.write_address.eq(entry),
                    ram.write_data.eq(host.write_data),
                ]
                rams.append(ram)
                words.append(ram.read_data[0])
            for port, output in enumerate(entries):
                m.d.comb += output.eq(Cat(ram.read_data[port] for ram in rams))
        self._read_back(m, words, chosen)

    def _read_back(self, m: Module, words: list[Value], chosen: Value) -> None:
        """A tree of 4:1 multiplexers, each one LUT deep, with a register after each."""
        levels = -(-len(chosen) // 2)
        busy = valid_chain(m, self.host.start, 1 + levels, name="host_busy")
        for level in range(levels):
            words = narrow(words, chosen[2 * level : 2 * level + 2])
            words = [
                register(m, word, name=f"read_back{level}_{index}", enable=busy[1 + level])
                for index, word in enumerate(words)
            ]
        m.d.comb += [self.host.done.eq(busy[-1]), self.host.read_data.eq(words[0])]
