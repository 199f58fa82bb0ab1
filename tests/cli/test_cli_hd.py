import re
from pathlib import Path

import numpy as np
import pytest
from hd_models import clusters, random_model

import hdforge
from hdforge.modelfile import save_model
from hdforge.tools import SIMULATORS

NAMES = np.array(["walk", "run", "=jump"])


def clips(seed):
    """[clips, 4 frames, 12 features], and each clip's name."""
    x, y = clusters(samples=120, seed=seed)
    order = np.argsort(y, kind="stable")
    return x[order].reshape(30, 4, 12), NAMES[y[order][::4]]


@pytest.fixture
def two_classes(cli):
    x, y = clips(0)
    np.savez("known.npz", x=x[:20], y=y[:20])
    np.save("jumps.npy", x[20:23])
    np.savez("test.npz", x=clips(1)[0], y=clips(1)[1])
    Path("small.yaml").write_text("dimensions: 512\nwindow: 3\n")
    train = ("train", "hd", "--data", "known.npz", "--config", "small.yaml", "--out", "m.hdm")
    assert cli(*train).status == 0


def test_the_rtl_learns_what_the_golden_model_learns(cli, two_classes):
    learn = ("learn", "m.hdm", "--label", "=jump", "--data", "jumps.npy")
    assert cli(*learn, "--out", "golden.hdm").report["new_class"]
    assert cli(*learn, "--sim", "verilator", "--out", "rtl.hdm").report["mismatches"] == 0
    assert Path("rtl.hdm").read_bytes() == Path("golden.hdm").read_bytes()

    evaluated = cli("eval", "rtl.hdm", "--data", "test.npz").report
    assert evaluated["recall"]["=jump"] > 0.8
    run = cli("sim", "rtl.hdm", "--data", "test.npz").report
    assert (run["mismatches"], run["predictions"]) == (0, evaluated["predictions"])
    assert run["cycles_per_frame"] == cli("info", "rtl.hdm").report["cycles_per_frame"]
    assert cli("sim", "rtl.hdm", "--data", "test.npz", "--frames", 2).report["frames"] == 60

    correct = ("learn", "rtl.hdm", "--label", "walk", "--data", "jumps.npy", "--correct")
    run = cli(*correct, "--sim", "icarus", "--out", "corrected.hdm")
    assert (run.status, run.report["frames_learned"] > 0) == (0, True)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_one_wrong_seed_bit_is_caught_in_the_encoder(cli, simulator):
    model = random_model(features=40)
    save_model(model, Path("m.hdm"))
    hdforge.export_verilog(model, "out")
    path, state = Path("out/hd_core.v"), model.spec.signs.state
    text, edits = re.subn(f"31'h0*{state:x}", f"31'h{state ^ 4:x}", path.read_text())
    assert edits
    path.write_text(text)
    run = cli("sim", "m.hdm", "--rtl", "out", "--samples", 3, "--sim", simulator)
    assert (run.status, run.report["mismatches"]) == (1, 3)
    assert "sample 0, frame 0, differs, first in the stage 'encoder'" in run.out


def test_a_full_table_is_an_error_and_saves_nothing(cli, two_classes):
    learn = ("learn", "m.hdm", "--label", "new", "--data", "jumps.npy", "--out", "new.hdm")
    assert cli(*learn, "--sim", "icarus", "--set", "class_slots=2").refused("table is full")
    assert not Path("new.hdm").exists()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("sim m.hdm --set lanes=12", "power of two up to 16"),
        ("export m.hdm --out o --set counter_banks=1", "counter_banks"),
        ("learn m.hdm --label new --data jumps.npy --correct --out n", "no class 'new'"),
        ("learn m.hdm --label Walk --data jumps.npy --out n", "only in case"),
        ("learn fashion-demo --label new --data jumps.npy --out n", "cannot learn"),
        ("predict fashion-hd jumps.npy", "784"),
    ],
)
def test_bad_commands_get_one_message(cli, two_classes, words, cause):
    assert cli(*words.split()).refused(cause)


@pytest.mark.full
def test_the_papers_size_learns_in_rtl_and_meets_its_figures(cli):
    shape = {"features": 512, "dimensions": 4096, "window": 12, "levels": 16, "counter_bits": 16}
    save_model(random_model(**shape, classes=101), Path("m.hdm"))
    np.save("clips.npy", np.random.default_rng(0).integers(0, 256, (3, 16, 512), np.uint8))
    run = cli("sim", "m.hdm", "--data", "clips.npy").report
    assert run["mismatches"] == 0 and run["cycles_per_frame"] <= 4500
    for lesson in (["--label", "new"], ["--label", "class 7", "--correct"]):
        learn = ("learn", "m.hdm", *lesson, "--data", "clips.npy", "--sim", "verilator")
        assert cli(*learn, "--out", "n.hdm").report["mismatches"] == 0
    area = cli("synth", "m.hdm").report
    assert area["luts"] <= 5600 and area["brams"] <= 40 and area["lut_levels"] <= 8
    assert (area["dsps"], area["urams"]) == (0, 0)
