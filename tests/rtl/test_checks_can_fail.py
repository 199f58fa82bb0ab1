"""The measurements of mutation and coverage, on a design small enough to know by heart."""

import re
import sys
from collections import Counter
from dataclasses import replace
from pathlib import Path

import pytest
from presets import PRESETS, Bench, Preset

from hdforge.spec.errors import CheckError
from hdforge.tb.job import Job
from hdforge.tb.runner import BenchError

sys.path.append(str(Path(__file__).parents[2]))
from verification import coverage
from verification.mutation import __main__ as mutation
from verification.mutation.campaign import Fate, run_campaign
from verification.mutation.equivalence import prove_equivalent
from verification.mutation.netlist import inject

# The bench never looks at `unseen`, and nothing shows the top bit of `spare`.
COUNTER = """
module dut(input aclk, aresetn, i_valid, input [1:0] i_payload,
           output reg o_valid, output reg [1:0] o_payload, output reg unseen);
  reg [2:0] spare;
  always @(posedge aclk) begin
    o_valid <= i_valid & aresetn;
    spare <= {i_valid, i_payload};
    unseen <= ^i_payload;
    {0}
  end
  always @* o_payload = spare[0] + spare[1];
endmodule
"""
MUTANTS = 12
# The high byte has no strobe, and the inner core ignores the high bit of `pair`.
WRITER = """
module inner(input [1:0] pair, output first); assign first = pair[0]; endmodule
module dut(input aclk, aresetn, input [15:0] word, input [1:0] pair, output first,
           output m_axi_wvalid, output [15:0] m_axi_wdata, output [1:0] m_axi_wstrb);
  assign {m_axi_wvalid, m_axi_wstrb, m_axi_wdata} = {3'b101, ~word};
  inner core(pair, first);
endmodule
"""


def counter(extra="", latency=1):
    bench = Bench("common.bit_counter", Job(settings={"latency": latency}), cycle_limit=1000)
    return Preset("Counter", COUNTER.replace("{0}", extra), [bench])


@pytest.fixture
def known(monkeypatch):
    def add(preset):
        monkeypatch.setitem(PRESETS, "counter", lambda: preset)
        monkeypatch.setitem(mutation.MUTANTS, "counter", MUTANTS)
        return ["--preset", "counter"]

    return add


def campaign(preset, only, arguments=None):
    return run_campaign(preset, count=MUTANTS, seed=1, arguments=arguments or {}, only=only)


def test_faults_that_the_bench_cannot_see_fail_the_run(known, capsys):
    assert mutation.main(known(counter())) == 1
    *survivors, _, _, row, _ = capsys.readouterr().out.splitlines()
    mutants, caught, proved, argued, missed, broke = map(int, row.split("|")[2:-2])
    assert (mutants, argued, broke) == (MUTANTS, 0, 0) and caught and missed
    faults = dict(zip(survivors[::2], survivors[1::2], strict=True))
    assert len(faults) == proved + missed
    assert {fault.split(":")[0] for fault in faults if "unseen" in fault} == {Fate.MISSED}

    fault = next(fault for fault in faults if fault.startswith("missed"))
    assert mutation.main(faults[fault].split()[3:]) == 1
    assert capsys.readouterr().out.startswith(fault)


def test_the_proof_overlooks_only_what_nothing_can_see(tmp_path):
    preset = Preset("Writer", WRITER, [], inner_cores=("core",))
    faults = inject(preset, count=40, seed=1, work=tmp_path).faults
    unseen = {n for n, fault in faults.items() if re.search(r"[AY]\[([89]|1\d)|pair\[1", fault)}
    assert {"pair" in faults[n] for n in unseen} == {True, False} and len(unseen) < len(faults)
    assert prove_equivalent(faults, preset.inner_cores, work=tmp_path) == unseen


def test_a_core_that_fails_its_bench_is_not_measured():
    with pytest.raises(BenchError):
        campaign(counter(latency=2), [1])


@pytest.mark.parametrize(
    "error", [CheckError("dut exited -9"), BenchError("", {"test": "SimFailure"}), BenchError("")]
)
def test_a_failure_of_the_tools_catches_nothing(error, monkeypatch):
    def run(bench, verilog, folder, **options):
        if int((folder / "mutant.txt").read_text()):
            raise error

    monkeypatch.setattr(Bench, "run", run)
    assert [verdict.fate for verdict in campaign(counter(), [1])] == [Fate.BROKE]


@pytest.mark.parametrize(
    ("fates", "passes"),
    [
        ({Fate.CAUGHT: 49, Fate.MISSED: 1, Fate.PROVED: 9, Fate.ARGUED: 9}, True),
        ({Fate.CAUGHT: 48, Fate.MISSED: 1, Fate.PROVED: 9}, False),
        ({Fate.CAUGHT: 99, Fate.BROKE: 1}, False),
    ],
)
def test_the_threshold(fates, passes):
    assert mutation.report({"Core": Counter(fates)}) == passes


def test_coverage_fails_on_a_branch_that_is_never_taken(known, capsys):
    never = "if (!aresetn && i_valid) unseen <= 0;"
    assert coverage.main([*known(counter(never)), "--missed"]) == 1
    missed, *_, row = capsys.readouterr().out.splitlines()
    assert never in missed
    lines, toggles = row.split("|")[2:4]
    assert "under 95%" in lines and "under" not in toggles


def test_a_missed_cover_point_fails_the_bench(tmp_path):
    preset = PRESETS["folded"]()
    bench = preset.benches[0]
    grey = {n: model for n, model in bench.models.items() if n in ("fits_full_00", "too_large")}
    with pytest.raises(BenchError, match="cover points missed: three channels; 16-bit pixels"):
        replace(bench, models=grey).run(preset.verilog, tmp_path)
