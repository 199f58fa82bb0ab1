"""Inside the simulator: the host's connection to a core in `harness.v`."""

import re
import time
from collections.abc import Callable
from enum import IntEnum
from pathlib import Path
from typing import Any

import numpy as np
from cocotb.task import bridge, resume
from cocotb.triggers import FallingEdge, First, RisingEdge, Timer
from numpy.typing import ArrayLike, NDArray

from hdforge.spec.errors import CheckError
from hdforge.spec.nnpe_engine import BASE_ALIGNMENT
from hdforge.spec.params import ceil_div
from hdforge.spec.registers import WORD_BYTES
from hdforge.tb.clocking import PERIOD_NS, power_up
from hdforge.tb.harness import PROGRESS_MARK, Result, parse_result

_CYCLES_BETWEEN_LOOKS = 1000
_SECONDS_BETWEEN_LINES = 10


class _Do(IntEnum):
    """As in harness.v."""

    READ = 0
    WRITE = 1
    AWAIT = 2
    FILL = 3
    DUMP = 4


class CoreStuckError(Exception):
    """The core stopped answering. The results that it still owes count as mismatches."""


class Link:
    """A driver's `DmaBus`, and the two streams. Its calls block, so they run in `run_host`."""

    def __init__(self, dut: Any) -> None:
        self._dut = dut
        self._wanted = dict.fromkeys(("beats", "results", "accesses"), 0)
        self._read_to = dict.fromkeys(("results.txt", "answers.txt"), 0)
        self._last_line = time.monotonic()
        self._allocated = self.beats_moved = self.cycle = 0
        self._drive_totals()

    def exchange(
        self, packets: NDArray[np.uint8], *, beat_bytes: int, user: ArrayLike = 0
    ) -> list[Result]:
        """Send [N, bytes] back to back, with one TUSER each, and wait for N results."""
        count, size = packets.shape
        beats = ceil_div(size, beat_bytes)
        data = np.pad(packets, ((0, 0), (0, beats * beat_bytes - size)))
        kept = (np.arange(beats * beat_bytes) < size).reshape(beats, beat_bytes)
        keep = np.packbits(kept, axis=-1, bitorder="little")
        flags = np.reshape(user, (-1, 1)) << 1 | (np.arange(beats) == beats - 1)
        fields = (data.reshape(count, beats, -1), keep, flags.astype(np.uint8)[..., None])
        records = [np.broadcast_to(field, (count, beats, field.shape[-1])) for field in fields]
        self._append("beats.bin", np.concatenate(records, axis=-1)[..., ::-1].tobytes())
        self._wanted["beats"] += count * beats
        self._wanted["results"] += count
        resume(self._finish)()
        return [parse_result(row) for row in self._new_rows("results.txt")]

    def read(self, address: int, count: int = 1) -> NDArray[np.uint32]:
        return self._access(_Do.READ, address, np.zeros(count, np.uint32))

    def write(self, address: int, words: ArrayLike) -> None:
        self._access(_Do.WRITE, address, np.asarray(words, np.uint32))

    def allocate(self, size: int) -> int:
        address, self._allocated = self._allocated, self._allocated + size + -size % BASE_ALIGNMENT
        return address

    def write_memory(self, address: int, contents: bytes) -> None:
        size = len(self._dut.m_wstrb)
        padded = np.frombuffer(contents + bytes(-len(contents) % size), np.uint8).reshape(-1, size)
        Path("block.bin").write_bytes(padded[:, ::-1].tobytes())
        self._do(_Do.FILL, [address // size], [len(padded)])

    def read_memory(self, address: int, count: int) -> bytes:
        """Unknown bits count as 0; the probes have shown them by then."""
        size = len(self._dut.m_wstrb)
        rows = self._do(_Do.DUMP, [address // size], [ceil_div(count, size)])
        return b"".join(bytes.fromhex(re.sub("[xzXZ]", "0", word))[::-1] for _, word in rows)[
            :count
        ]

    def wait_for_interrupt(self) -> None:
        [(_, beats)] = self._do(_Do.AWAIT, [0], [0])
        self.beats_moved = int(beats, 16)

    def _do(self, what: _Do, addresses: ArrayLike, words: ArrayLike) -> list[list[str]]:
        records = np.stack(np.broadcast_arrays(what, addresses, words), axis=1)
        self._append("accesses.bin", records.astype(">u4").tobytes())
        self._wanted["accesses"] += len(records)
        resume(self._finish)()
        return self._new_rows("answers.txt")

    def _access(self, what: _Do, address: int, words: NDArray[np.uint32]) -> NDArray[np.uint32]:
        addresses = address + WORD_BYTES * np.arange(len(words))
        answers = self._do(what, addresses, words)
        for at, (response, _) in zip(addresses, answers, strict=True):
            if response != "0":
                raise CheckError(f"the core refused an access to {at:#x}")
        return np.array([int(data, 16) for _, data in answers], np.uint32)

    def _append(self, name: str, records: bytes) -> None:
        with Path(name).open("ab") as file:
            file.write(records)

    def _new_rows(self, name: str) -> list[list[str]]:
        with Path(name).open() as file:
            file.seek(self._read_to[name])
            text = file.read()
        self._read_to[name] += len(text)
        return [line.split() for line in text.splitlines()]

    def _drive_totals(self) -> None:
        for name, total in self._wanted.items():
            self._dut[f"{name}_wanted"].value = total

    async def _finish(self) -> None:
        dut = self._dut
        self._drive_totals()
        await FallingEdge(dut.aclk)
        while dut.idle.value != 1 and dut.stuck.value != 1:
            pause = Timer(_CYCLES_BETWEEN_LOOKS * PERIOD_NS, "ns")
            await First(RisingEdge(dut.idle), RisingEdge(dut.stuck), pause)
            await FallingEdge(dut.aclk)
            if time.monotonic() - self._last_line > _SECONDS_BETWEEN_LINES:
                print(PROGRESS_MARK, f"{int(dut.cycle.value):,} cycles", flush=True)
                self._last_line = time.monotonic()
        # The harness flushes its logs at the next edge.
        await FallingEdge(dut.aclk)
        self.cycle = int(dut.cycle.value)
        if dut.idle.value != 1:
            raise CoreStuckError


async def run_host(dut: Any, program: Callable[[Link], None]) -> None:
    link = Link(dut)
    await power_up(dut)

    def until_stuck() -> None:
        try:
            program(link)
        except CoreStuckError:
            print("the core stopped answering")

    await bridge(until_stuck)()
