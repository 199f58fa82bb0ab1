"""Runs an exported core inside `harness.v`, and reads what it logged.

A job is a folder that holds the model and its input. The bench named in `replay` reads them, and
plays the host's part through a `Link`.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from hdforge.export import Export
from hdforge.progress import log
from hdforge.spec.params import power_of_two_from
from hdforge.tb.runner import run_bench

PROGRESS_MARK = "simulated so far:"


@dataclass(frozen=True)
class Probe:
    """Signals inside the core, to log at each of `transfers` in which `valid` is high."""

    stage: str
    valid: str
    signals: Sequence[str]
    transfers: range = range(2**31 - 1)


@dataclass(frozen=True)
class MemoryModel:
    """At least `size` bytes that answer after `latency` cycles, with beats in `share` of cycles."""

    size: int
    latency: int
    share: float


@dataclass(frozen=True)
class Result:
    cycle: int
    user: int
    # None if any bit of the beat was unknown, or TLAST was low.
    data: bytes | None


@dataclass(frozen=True)
class Record:
    # The cycle in which each frame's last beat went in.
    frame_ends: list[int]
    results: list[Result]
    # For each stage, its logged values in order; None where a bit was unknown.
    probed: dict[str, list[int | None]]


def replay(
    export: Export,
    bench: str,
    *,
    job: Path,
    simulator: str,
    patience: int,
    steady: int = 0,
    memory: MemoryModel | None = None,
    probes: Sequence[Probe] = (),
    waves: bool = False,
) -> Record:
    """Stall both streams at random after `steady` results; give up after `patience` idle cycles."""

    def show_progress(line: str) -> None:
        if line.startswith(PROGRESS_MARK):
            log.info("%s: %s", simulator, line.strip())

    for name in ("beats.bin", "accesses.bin"):
        (job / name).write_bytes(b"")
    latency, share = (memory.latency, round(256 * memory.share)) if memory else (0, 0)
    (job / "timing.txt").write_text(f"{min(patience, 2**31)} {steady} {latency} {share}\n")
    sources = {
        "harness.v": _macros(export, memory) + _source("harness.v"),
        "probes.v": _probe_module(probes),
        **({"axi_memory.v": _source("axi_memory.v")} if memory else {}),
    }
    run_bench(
        bench,
        sources=sources | dict(export.verilog),
        top="harness",
        simulator=simulator,
        folder=job,
        waves=waves,
        on_line=show_progress,
    )
    probed: dict[str, list[int | None]] = {probe.stage: [] for probe in probes}
    for stage, value in _rows(job / "probes.txt"):
        probed[stage].append(from_hex(value))
    return Record(
        [int(cycle) for (cycle,) in _rows(job / "frames.txt")],
        [parse_result(row) for row in _rows(job / "results.txt")],
        probed,
    )


def from_hex(digits: str) -> int | None:
    return None if set(digits.lower()) & set("xz") else int(digits, 16)


def parse_result(row: Sequence[str]) -> Result:
    cycle, last, user, data = row
    if last != "1" or from_hex(user + data) is None:
        return Result(int(cycle), 0, None)
    return Result(int(cycle), int(user, 16), bytes.fromhex(data)[::-1])


def _rows(path: Path) -> list[list[str]]:
    return [line.split() for line in path.read_text().splitlines()]


def _source(name: str) -> str:
    return Path(__file__).with_name(name).read_text()


def _macros(export: Export, memory: MemoryModel | None) -> str:
    ports, bus_bytes = export.ports, export.ports.get("m_axi_wstrb", 1)
    # The memory is rounded up, so that other jobs find the same build in the cache.
    values = {
        "CORE": export.top,
        "STREAMS": ports.get("s_axis_tvalid"),
        "IN_BYTES": ports.get("s_axis_tkeep", 1),
        "IN_USER_BITS": ports.get("s_axis_tuser"),
        "OUT_BYTES": ports.get("m_axis_tdata", 8) // 8,
        "OUT_USER_BITS": ports.get("m_axis_tuser", 1),
        "IRQ": ports.get("irq"),
        "ADDRESS_BITS": ports.get("s_axil_awaddr"),
        "BUS_BYTES": bus_bytes,
        "MEMORY_WORDS": memory and power_of_two_from(max(memory.size, 1 << 20)) // bus_bytes,
    }
    return "".join(f"`define {name} {value}\n" for name, value in values.items() if value)


def _probe_module(probes: Sequence[Probe]) -> str:
    lines = ["module probes;", "integer log;", 'initial log = $fopen("probes.txt", "w");']
    for probe in probes:
        seen, wanted = f"{probe.stage}_seen", probe.transfers
        lines += [
            f"integer {seen} = 0;",
            "always @(posedge harness.aclk)",
            f"if (harness.aresetn && harness.core.{probe.valid}) begin",
            f"{seen} <= {seen} + 1;",
            f"if ({seen} >= {wanted.start} && {seen} < {wanted.stop}) begin",
            *(f'$fwrite(log, "{probe.stage} %h\\n", harness.core.{s});' for s in probe.signals),
            "end end",
        ]
    return "\n".join([*lines, "endmodule\n"])
