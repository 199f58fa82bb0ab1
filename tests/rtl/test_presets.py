"""The benches by which mutation and coverage are measured. They must reach their cover points."""

from itertools import product

import pytest
from presets import PRESETS

from hdforge.tools import SIMULATORS

# Too many cycles for Icarus in every run.
LONG = {
    "nnpe.instructions",
    "nnpe.transfers",
    "nnpe.pool_limit",
    "hydrate.interconnect",
    "hydrate.core",
}


@pytest.mark.parametrize(
    ("name", "simulator"),
    [case for case in product(PRESETS, SIMULATORS) if case != ("system", "icarus")],
)
def test_preset(name, simulator, tmp_path):
    preset = PRESETS[name]()
    for bench in preset.benches:
        if simulator == "verilator" or bench.module not in LONG:
            assert bench.run(preset.verilog, tmp_path, simulator)


@pytest.mark.full
@pytest.mark.parametrize("name", ["nnpe", "system"])
def test_long_benches_in_icarus(name, tmp_path):
    preset = PRESETS[name]()
    for bench in preset.benches:
        if bench.module in LONG:
            assert bench.run(preset.verilog, tmp_path, "icarus")
