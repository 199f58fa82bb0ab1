"""Checks that any core's AXI4-Lite port must pass."""

import random
from collections.abc import Callable, Iterable, Mapping
from functools import partial
from itertools import count

import cocotb
from cocotb.triggers import ClockCycles, FallingEdge, RisingEdge
from cocotbext import axi

from hdforge.spec.registers import WORD_BITS, WORD_BYTES, Identity
from hdforge.tb.clocking import reset
from hdforge.tb.common.axi import LiteBench


async def read_word(bench: LiteBench, address: int) -> int:
    answer = await bench.master.read(address, WORD_BYTES)
    assert answer.resp == axi.AxiResp.OKAY, f"a read of {address:#x} was refused"
    return int.from_bytes(answer.data, "little")


async def write_word(bench: LiteBench, address: int, word: int) -> None:
    assert not await bench.refuses_write(address, as_bytes(word)), f"{word:#x} to {address:#x}"


def as_bytes(word: int) -> bytes:
    return word.to_bytes(WORD_BYTES, "little")


async def check_decoding(
    bench: LiteBench,
    around: Iterable[int],
    *,
    readable: Callable[[int], bool],
    writable: Callable[[int], bool],
    address_bits: int | None = None,
) -> None:
    """At each address of `around`, and each that is a bit away, all that is not allowed is refused.

    A refused read gives zeros. The caller checks that the refused writes changed nothing.
    """
    flips = [0, *(1 << bit for bit in range(2, address_bits or len(bench.dut.s_axil_araddr)))]
    for address in sorted({known ^ flip for known in around for flip in flips}):
        answer = await bench.master.read(address, WORD_BYTES)
        if readable(address):
            assert answer.resp == axi.AxiResp.OKAY, f"read {address:#x}"
            skipped = random.randrange(1, WORD_BYTES)
            part = await bench.master.read(address + skipped, WORD_BYTES - skipped)
            assert part.data == answer.data[skipped:], f"read {address + skipped:#x}"
        else:
            assert (answer.resp, any(answer.data)) == (axi.AxiResp.SLVERR, 0), f"read {address:#x}"
        if not writable(address):
            word = random.choice((0, 1, random.getrandbits(WORD_BITS)))
            assert await bench.refuses_write(address, as_bytes(word)), f"write {address:#x}"


async def check_register(bench: LiteBench, address: int, *, kept: int, free: int = -1) -> None:
    """The register keeps the bits `kept` of a word. Bits outside `free` must be 0, or it refuses.

    It ends at 0.
    """
    noise = random.getrandbits(WORD_BITS)
    for word in (noise & free, ~noise % (1 << WORD_BITS) & free):
        await write_word(bench, address, word)
        for bit in (bit for bit in range(WORD_BITS) if not free >> bit & 1):
            assert await bench.refuses_write(address, as_bytes(noise & free | 1 << bit))
        for strobes in range(15):
            assert await _write_part(bench, address, noise & free ^ kept, strobes)
        assert await read_word(bench, address) == word & kept
    await write_word(bench, address, 0)


async def _write_part(bench: LiteBench, address: int, word: int, strobes: int) -> bool:
    """Whether it was refused. cocotbext-axi's master writes only neighbouring bytes."""
    channel = bench.master.write_if.w_channel
    send = channel.send

    async def send_with_strobes(beat: axi.axil_channels.AxiLiteWTransaction) -> None:
        beat.wstrb = strobes
        await send(beat)

    channel.send = send_with_strobes
    refused = await bench.refuses_write(address, as_bytes(word))
    del channel.send
    return refused


async def check_turns(bench: LiteBench, address: int) -> None:
    """With reads and writes both queued, neither kind waits for all of the other.

    The bench must not pause. It writes zeros to `address`.
    """
    kind, finished = await read_word(bench, Identity.KIND), []

    async def read() -> None:
        assert await read_word(bench, Identity.KIND) == kind
        finished.append("read")

    async def write() -> None:
        await write_word(bench, address, 0)
        finished.append("write")

    for task in [cocotb.start_soon(access()) for access in (read, write) * 12]:
        await task
    assert set(finished[:8]) == {"read", "write"}

    # The turn outlasts a pause.
    for before in (read, write):
        await before()
        await ClockCycles(bench.dut.aclk, 5)
        for task in [cocotb.start_soon(access()) for access in (read, write)]:
            await task
        assert finished[-3] != finished[-2]


async def check_resets_in_accesses(bench: LiteBench, words: Mapping[int, int]) -> None:
    """A reset in any cycle of a read, or of a write of one of `words`, leaves no response.

    The bench must not pause. The caller checks that nothing else was written.
    """
    dut, kind = bench.dut, await read_word(bench, Identity.KIND)
    accesses = [partial(bench.master.write, at, as_bytes(word)) for at, word in words.items()]
    for access in (partial(bench.master.read, Identity.KIND, WORD_BYTES), *accesses):
        for cycles in count(1):
            task = cocotb.start_soon(access())
            await ClockCycles(dut.aclk, cycles)
            if task.done():
                break
            await reset(dut)
            for _ in range(4):
                assert dut.s_axil_bvalid.value == dut.s_axil_rvalid.value == 0
                await FallingEdge(dut.aclk)
    assert await read_word(bench, Identity.KIND) == kind


async def check_held_read(bench: LiteBench, address: int, *, cycles: int) -> None:
    """A register that changes in the next `cycles` leaves a read's waiting answer as it was."""
    dut, answers = bench.dut, bench.master.read_if.r_channel
    answers.pause = True
    reading = cocotb.start_soon(read_word(bench, address))
    await RisingEdge(dut.s_axil_rvalid)
    await FallingEdge(dut.aclk)
    first = int(dut.s_axil_rdata.value)
    await ClockCycles(dut.aclk, cycles)
    answers.pause = False
    assert await reading == first != await read_word(bench, address)
