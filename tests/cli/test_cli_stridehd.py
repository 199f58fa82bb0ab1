import json
import os
import subprocess
import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest
from PIL import Image
from stridehd_models import random_model

import hdforge
from hdforge.golden import stridehd as golden
from hdforge.modelfile import save_model
from hdforge.tools import SIMULATORS, find_simulator

NAMES = ["=left */", 'top "é"']
SMALL = "window: 4\nstride: 3\naddress_bits: 4\nlevels: 2\npool: 1\n"


def halves(count, seed):
    rng = np.random.default_rng(seed)
    x, y = rng.integers(0, 60, (count, 10, 13), np.uint8), np.arange(count) % 2
    x[y == 0, :, :6] += 150
    x[y == 1, :5] += 150
    return x, np.array(NAMES)[y]


@pytest.fixture
def trained(cli):
    (x_train, y_train), (x_test, y_test) = halves(200, 0), halves(20, 1)
    np.savez("my data.npz", x_train=x_train, y_train=y_train, x_test=x_test, y_test=y_test)
    Path("small.yaml").write_text(SMALL)
    train = ("train", "stridehd", "--data", "my data.npz", "--config", "small.yaml")
    train += ("--preset", "paper-iterative")
    assert cli(*train, "--out", "m.hdm").status == 0
    return train


def test_the_default_training_keeps_to_a_budget_and_runs_in_both_architectures(cli, trained):
    Path("quick.yaml").write_text("epochs: 4\nbudget: 4 KiB\n")
    options = ("--data", "my data.npz", "--config", "quick.yaml", "--budget", "0.5KiB")
    assert cli("train", "stridehd", *options, "--out", "g.hdm").status == 0
    assert 1024 < cli("info", "g.hdm").report["table_bits"] <= 4096
    evaluated = cli("eval", "g.hdm", "--data", "my data.npz").report
    assert evaluated["accuracy"] == 1
    for architecture in ("parallel", "folded"):
        hardware = ("--sim", "icarus", "--set", f"architecture={architecture}")
        run = cli("sim", "g.hdm", "--data", "my data.npz", *hardware)
        assert (run.status, run.report["predictions"]) == (0, evaluated["predictions"])


def test_from_images_to_an_area_report(cli, trained):
    assert cli("info", "m.hdm").report["classes"] == NAMES
    evaluated = cli("eval", "m.hdm", "--data", "my data.npz").report
    assert (evaluated["samples"], evaluated["accuracy"]) == (20, 1)

    Image.fromarray(halves(2, 5)[0][1]).save("one.png")
    assert cli("predict", "m.hdm", "one.png").out == f"one.png\t{NAMES[1]}\n"

    run = cli("sim", "m.hdm", "--data", "my data.npz", "--set", "pixels_per_beat=9", "--waves")
    assert (run.status, run.report["mismatches"], run.report["cycles_per_sample"]) == (0, 0, 15)
    assert run.report["predictions"] == evaluated["predictions"]
    assert "s_axis_tdata" in Path("waves.vcd").read_text()

    manifest = cli("export", "m.hdm", "--out", "out", "--set", "pixels_per_beat=9").report
    assert manifest["latency_cycles"] == run.report["latency_cycles"]

    area = cli("synth", "m.hdm", "--target", "xcup", "--json", "a.json")
    assert area.status == 0
    area = json.loads(Path("a.json").read_text())
    assert {"encoder", "associative_memory", "and_array", "popcount", "argmax"} < set(
        area["blocks"]
    )
    assert area["luts"] > 0 and area["dsps"] == 0 and area["lut_levels"] <= 8
    assert "1.00x" in cli("compare", "a.json", "a.json").out


def test_a_small_core_places_and_routes_whole(cli):
    save_model(random_model(), Path("m.hdm"))
    report = cli(
        "synth", "m.hdm", "--target", "ice40", "--route", "--set", "pixels_per_beat=1"
    ).report
    assert report["device"] == "iCE40UP5K" and 10 < report["fmax_mhz"] < 400
    assert report["routed_cells"]["ICESTORM_LC"]["used"] >= report["luts"] * 0.8
    assert report["samples_per_second"] == pytest.approx(report["fmax_mhz"] * 1e6 / 35)
    assert report["cycles_source"] == "predicted"


@pytest.mark.parametrize(("rare", "accuracy"), [(13, 0.5), (12, None)])
def test_a_large_class_does_not_flatter_the_validation_accuracy(cli, rare, accuracy):
    # The images are all alike, so one class is always right and the other never.
    x = np.tile(halves(1, 0)[0], (200 + rare, 1, 1))
    np.savez("uneven.npz", x=x, y=["usual"] * 200 + ["rare"] * rare)
    Path("small.yaml").write_text(SMALL)
    options = ("--data", "uneven.npz", "--config", "small.yaml", "--preset", "paper-iterative")
    run = cli("train", "stridehd", *options, "--out", "m.hdm")
    assert run.report["validation_accuracy"] == accuracy
    assert ("no image of 'rare' was held out" in run.out) == (accuracy is None)


def test_retrained_tables_run_on_the_same_export(cli, trained):
    assert cli("export", "m.hdm", "--out", "out", "--set", "tables=loadable").status == 0
    x, y = halves(100, 2)
    np.savez("swapped.npz", x=x, y=np.roll(y, 1))
    retrain = ("train", "stridehd", "--data", "swapped.npz", "--like", "m.hdm")
    assert cli(*retrain, "--out", "new.hdm").status == 0
    np.savez("one class.npz", x=x[::2], y=y[::2])
    assert cli(*retrain, "--data", "one class.npz", "--out", "x.hdm").refused("no image of")
    run = cli("sim", "new.hdm", "--rtl", "out", "--data", "swapped.npz", "--samples", 6)
    assert (run.status, run.report["predictions"]) == (0, [1, 0] * 3)


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_one_flipped_table_bit_is_caught(cli, simulator):
    model = random_model(rows=1, address_bits=5)
    images = np.random.default_rng(0).integers(0, 256, (12, 7, 5, 1), np.uint8)
    addresses = golden.stages(model, images).addresses[:, 2, 0, 0]
    tables = model.tables.copy()
    tables[2, 0, addresses[7], 1] ^= True
    np.save("images.npy", images)
    save_model(model, Path("good.hdm"))
    hdforge.export_verilog(replace(model, tables=tables), "bad")

    run = cli("sim", "good.hdm", "--rtl", "bad", "--data", "images.npy", "--sim", simulator)
    reading = np.flatnonzero(addresses == addresses[7])
    assert (run.status, run.report["mismatches"]) == (1, len(reading))
    assert f"sample {reading[0]} differs, first in the stage 'associative_memory'" in run.out

    advised = cli(*run.out.partition("run: hdforge ")[2].splitlines()[0].split())
    assert (advised.status, advised.report["first_mismatch"]["sample"]) == (1, reading[0])
    assert "associative_memory" in Path("waves.vcd").read_text()


def test_a_core_that_never_answers_fails_in_time(cli):
    save_model(random_model(), Path("m.hdm"))
    hdforge.export_verilog("m.hdm", "out")
    path = Path("out/stridehd_core.v")
    top, rest = path.read_text().split("endmodule", 1)
    top = top.replace("(m_axis_tvalid)", "()") + "assign m_axis_tvalid = 0;\n"
    path.write_text(f"{top}endmodule{rest}")
    run = cli("sim", "m.hdm", "--rtl", "out", "--sim", "icarus", "--samples", 5)
    assert (run.status, run.report["mismatches"]) == (1, 5)
    assert run.report["first_mismatch"]["stage"] == "output"


def test_a_core_that_ignores_back_pressure_fails(cli):
    save_model(random_model(), Path("m.hdm"))
    hdforge.export_verilog("m.hdm", "out")
    path = Path("out/stridehd_core.v")
    path.write_text(path.read_text().replace("(m_axis_tready)", "(1'b1)"))
    run = cli("sim", "m.hdm", "--rtl", "out", "--sim", "icarus", "--samples", 30)
    assert (run.status, run.report["first_mismatch"]["stage"]) == (1, "output")


def test_an_altered_table_file_fails_and_a_stale_one_goes(cli):
    save_model(random_model(), Path("m.hdm"))
    (name,) = hdforge.export_verilog("m.hdm", "out", settings={"tables": "loadable"})["data_files"]
    exported = Path("out", name).read_text()
    Path("out", name).write_text("00000000\n")
    run = cli("sim", "m.hdm", "--rtl", "out")
    assert (run.status, name in run.err) == (1, True)
    Path("out", name).write_text(exported)
    hdforge.export_verilog("m.hdm", "out")
    assert not Path("out", name).exists()


def test_two_exports_lint_together_and_hold_no_path_or_user_text(cli, trained):
    files = []
    for name, tables in (("first", "constant"), ("second", "loadable")):
        report = cli("export", "m.hdm", "--out", "o", "--name", name, "--set", f"tables={tables}")
        files += [f"o/{file}" for file in report.report["files"]]
    lint = ["verilator", "--lint-only", "--default-language", "1364-2005", "-Wno-MULTITOP", *files]
    environment = os.environ | {"PATH": find_simulator("verilator").search_path}
    outcome = subprocess.run(lint, env=environment, capture_output=True, text=True)
    assert (outcome.returncode, outcome.stderr) == (0, "")
    text = Path(files[0]).read_text()
    assert ".py" not in text and "left" not in text


def test_an_export_has_the_same_bytes_in_every_process(tmp_path):
    save_model(random_model(pool=(2, 2)), tmp_path / "m.hdm")
    for seed in "12":
        script = f"import hdforge; hdforge.export_verilog('m.hdm', '{seed}')"
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert len({(tmp_path / seed / "stridehd_core.v").read_bytes() for seed in "12"}) == 1


@pytest.mark.parametrize(
    ("settings", "cause"),
    [
        ("windw: 4", "did you mean 'window'"),
        ("window: 40", "window"),
        ("levels: true", "levels is True"),
        ("levels: many", "levels is 'many'"),
        ("levels: 2\nlevels: 3", "line 2: key 'levels' is given twice"),
        ("levels: [2", "line 1"),
        ("- levels", "key: value"),
    ],
)
def test_bad_settings_leave_the_old_model(cli, trained, settings, cause):
    before = Path("m.hdm").read_bytes()
    Path("small.yaml").write_text(settings)
    assert cli(*trained, "--out", "m.hdm").refused(cause)
    assert Path("m.hdm").read_bytes() == before


def test_no_output_replaces_data_or_a_model(cli, trained):
    before = [Path(name).read_bytes() for name in ("my data.npz", "m.hdm")]
    assert cli(*trained, "--out", "my data.npz").refused("not a model file")
    assert cli("info", "m.hdm", "--json", "m.hdm").refused("must not replace")
    assert cli(*trained, "--out", "m.hdm", "--json", "small.yaml").refused("must not replace")
    assert cli("sim", "m.hdm", "--waves", "m.hdm").refused("must not replace")
    assert [Path(name).read_bytes() for name in ("my data.npz", "m.hdm")] == before


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("info absent.hdm", "no such file"),
        ("eval fashion-demo --data absent", "no such file"),
        ("sim fashion-demo --samples 0", "1 or more"),
        ("sim fashion-demo --set pixels_per_beat=785", "from 1 to 784"),
        ("sim fashion-demo --set table=loadable", "did you mean 'tables'"),
        ("sim fashion-demo --set tables", "KEY=VALUE"),
        ("sim --data x", "without a MODEL"),
        ("export fashion-demo --out o --name a-b", "must be a letter"),
        ("train stridehd --data x --preset best --out m", "the presets are"),
        ("synth fashion-demo --target xc7", "invalid choice"),
    ],
)
def test_bad_commands_get_one_message(cli, words, cause):
    assert cli(*words.split()).refused(cause)


def test_the_default_check_uses_real_images_on_every_kind_of_core(cli):
    run = cli("sim", "--samples", 2, "--sim", "verilator")
    assert (run.status, run.out.splitlines()[-1]) == (0, "PASS")
    assert {r["core"].split(",")[0] for r in run.report["runs"]} == {
        "stridehd",
        "hd",
        "nnpe",
        "video",
    }
    assert all("Fashion-MNIST" in r["data"] for r in run.report["runs"])


@pytest.mark.full
def test_all_of_mnist_in_rtl(cli):
    assert cli("train", "stridehd", "--data", "mnist", "--out", "m.hdm").status == 0
    report = cli("sim", "m.hdm", "--data", "mnist", "--samples", 10000).report
    assert (report["samples"], report["mismatches"]) == (10000, 0)
