"""Inside the simulator: the host's connection to a core in `harness.v`."""

import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np
from cocotb.task import bridge, resume
from cocotb.triggers import FallingEdge, First, RisingEdge, Timer
from numpy.typing import ArrayLike, NDArray

from hdforge.spec.errors import CheckError
from hdforge.spec.params import ceil_div
from hdforge.spec.registers import WORD_BYTES
from hdforge.tb.clocking import PERIOD_NS, power_up
from hdforge.tb.harness import PROGRESS_MARK, Result, parse_result

_CYCLES_BETWEEN_LOOKS = 1000
_SECONDS_BETWEEN_LINES = 10


class CoreStuckError(Exception):
    """The core stopped answering. The results that it still owes count as mismatches."""


class Link:
    """A driver's `Bus`, and the two streams. Its calls block, so they run in `run_host`."""

    def __init__(self, dut: Any) -> None:
        self._dut = dut
        self._wanted = dict.fromkeys(("beats", "results", "accesses"), 0)
        self._read_to = dict.fromkeys(("results.txt", "answers.txt"), 0)
        self._last_line = time.monotonic()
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
        return self._access(address, np.zeros(count, np.uint32), write=False)

    def write(self, address: int, words: ArrayLike) -> None:
        self._access(address, np.asarray(words, np.uint32), write=True)

    def _access(
        self, address: int, words: NDArray[np.uint32], *, write: bool
    ) -> NDArray[np.uint32]:
        addresses = address + WORD_BYTES * np.arange(len(words))
        records = np.stack([np.full(len(words), write), addresses, words], axis=1)
        self._append("accesses.bin", records.astype(">u4").tobytes())
        self._wanted["accesses"] += len(words)
        resume(self._finish)()
        answers = self._new_rows("answers.txt")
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
                print(PROGRESS_MARK, int(dut.results_seen.value), flush=True)
                self._last_line = time.monotonic()
        # The harness flushes its logs at the next edge.
        await FallingEdge(dut.aclk)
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
