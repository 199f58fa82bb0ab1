import pytest
from benches import run
from hd_models import random_model

from hdforge.rtl.hd.core import HdCore
from hdforge.rtl.hd.encoder import Encoder
from hdforge.rtl.hd.learner import Learner
from hdforge.rtl.hd.nearest import Nearest
from hdforge.rtl.hd.search import Search
from hdforge.rtl.hd.window import Window
from hdforge.spec.hd_core import HdCoreSpec, HdHardware
from hdforge.tools import SIMULATORS

pytestmark = pytest.mark.parametrize("simulator", SIMULATORS)

BLOCKS = {block.module_name: block for block in (Encoder, Search, Window, Nearest, Learner)}
SMALL = {"dimensions": 256, "classes": 3, "levels": 4, "counter_bits": 16, "window": 1}
CORES = {
    "even": (SMALL | {"features": 32, "window": 4, "levels": 16}, {}),
    "odd": (
        SMALL | {"features": 22, "dimensions": 300, "window": 3, "counter_bits": 3, "classes": 4},
        {"lanes": 8, "class_slots": 5, "counter_banks": 3},
    ),
    "stored": (SMALL | {"features": 21, "dimensions": 270, "items": "stored"}, {"lanes": 16}),
    "one-lane": (
        SMALL | {"features": 2, "levels": 2, "counter_bits": 2, "window": 2},
        {"lanes": 1},
    ),
    "search-bound": (SMALL | {"features": 100, "classes": 30}, {"lanes": 128}),
}


def run_on(bench, component, core, simulator, folder):
    shape, hardware = CORES[core]
    spec = HdCoreSpec(random_model(**shape), HdHardware(**hardware))
    return run(f"hd.{bench}", component(spec), simulator, folder, model=spec.model, set=hardware)


@pytest.mark.parametrize("core", ["even", "odd"])
@pytest.mark.parametrize("block", BLOCKS)
def test_block(block, core, simulator, tmp_path):
    assert run_on(block, BLOCKS[block], core, simulator, tmp_path)


# test_presets.py runs the whole "odd" core.
@pytest.mark.parametrize("core", [core for core in CORES if core != "odd"])
def test_inference(core, simulator, tmp_path):
    assert run_on("core", HdCore, core, simulator, tmp_path)


@pytest.mark.parametrize("core", ["even", "one-lane"])
@pytest.mark.parametrize("bench", ["sequencer", "registers"])
def test_learning_and_registers(bench, core, simulator, tmp_path):
    assert run_on(bench, HdCore, core, simulator, tmp_path)
