import csv
import json
import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import psutil
import pytest
from stridehd_models import random_model

import hdforge
from hdforge.api import sweep_jobs, sweep_keys
from hdforge.api.sweep_keys import digest_inputs
from hdforge.modelfile import save_model

GIVEN = "model: m.hdm\ntarget: ice40\nhardware:\n  pixels_per_beat: {}\n"


@pytest.fixture(autouse=True)
def tiny_model(tmp_path):
    save_model(random_model(patterns=2, classes=2, rows=1), tmp_path / "m.hdm")


def save_halves(path, seed):
    y = np.arange(120) % 2
    x = np.random.default_rng(seed).integers(0, 128, (120, 4, 4), np.uint8)
    x[y == 1, :2] += 127
    np.savez(path, x_train=x[:100], y_train=y[:100], x_test=x[100:], y_test=y[100:])


def wait_for(condition):
    deadline = time.monotonic() + 300
    while not (found := condition()):
        assert time.monotonic() < deadline
        time.sleep(0.02)
    return found


def test_points_share_a_model_survive_a_failure_and_are_cached(cli, monkeypatch):
    Path("in").mkdir()
    save_halves("in/halves.npz", 0)
    Path("in/grid.yaml").write_text(
        "kind: stridehd\ndata: halves.npz\npreset: paper-iterative\ntarget: ice40\n"
        "train: {patterns_kept: 2, address_bits: [3, 99], epochs: 1}\n"
        "hardware: {pixels_per_beat: [1, 4]}\n"
    )
    run = cli("sweep", "in/grid.yaml", "--jobs", 1)
    first, second = run.report["reports"]
    assert run.status == 1 and first["model"] == second["model"] and not run.report["warnings"]
    assert ["address_bits is 99" in failure for failure in run.report["failures"]] == [True, True]
    totals = {key: row["values"] for key, row in run.report["totals"].items()}
    assert totals["cycles_per_sample"] == [16, 4] and totals["validation_accuracy"][0] > 0.5
    assert totals["accuracy"] == [hdforge.evaluate(first["model"], "in/halves.npz")["accuracy"]] * 2
    rows = list(csv.DictReader(Path("grid-results/results.csv").read_text().splitlines()))
    assert [row["hardware.pixels_per_beat"] for row in rows] == ["1", "4"]
    assert "validation accuracy against LUTs" in Path(run.report["page"]).read_text()
    assert cli("compare", first["path"], second["path"]).status == 0

    def cached_points():
        return [point["cached"] for point in cli("sweep", "moved/grid.yaml").report["reports"]]

    def fail(*_):
        raise hdforge.CheckError("not run")

    monkeypatch.setattr(sweep_jobs, "_run", fail)
    Path("in").rename("moved")
    assert cached_points() == [True, True]
    with monkeypatch.context() as newer:
        newer.setattr(sweep_keys, "_HARDWARE", {"pytest"})
        assert cached_points() == []
    assert cached_points() == [True, True]
    save_halves("moved/halves.npz", 1)
    assert cached_points() == []


def test_a_sweep_outlives_a_dead_job_and_resumes_after_a_kill(cli, tmp_path):
    (scratch := tmp_path / "scratch").mkdir()
    environment = os.environ | {"TMPDIR": str(scratch)}
    Path("grid.yaml").write_text(GIVEN.format([1, 2, 3]))
    command = [Path(sys.executable).with_name("hdforge"), "sweep", "grid.yaml", "--jobs", "1"]
    with psutil.Popen(command, stderr=subprocess.PIPE, text=True, env=environment) as sweep:
        try:
            assert any("a model is ready" in line for line in sweep.stderr)
            wait_for(sweep.children)[0].kill()
            assert "pixels_per_beat=1: its process died of SIGKILL" in sweep.stderr.readline()
            assert "pixels_per_beat=2: done" in sweep.stderr.readline()
            wait_for(lambda: len(sweep.children(recursive=True)) > 1)
            orphans = sweep.children(recursive=True)
        finally:
            sweep.kill()

    def has_ended(process):
        try:
            return process.status() == psutil.STATUS_ZOMBIE
        except psutil.NoSuchProcess:
            return True

    wait_for(lambda: all(map(has_ended, orphans)))
    assert not list(scratch.iterdir())
    assert len(list(Path("grid-results/points").glob("*.json"))) == 1
    Path("grid.yaml").write_text(GIVEN.format([1, 2]))
    run = cli("sweep", "grid.yaml")
    assert run.status == 0 and [point["cached"] for point in run.report["reports"]] == [False, True]


def test_a_dask_cluster_gives_the_local_figures(cli):
    from distributed import LocalCluster

    Path("grid.yaml").write_text(GIVEN.format([5, 0]))
    loopback = dict.fromkeys(("dashboard_address", "worker_dashboard_address"), "127.0.0.1:0")
    with LocalCluster(n_workers=1, threads_per_worker=1, host="127.0.0.1", **loopback) as cluster:
        run = cli("sweep", "grid.yaml", "--scheduler", cluster.scheduler_address)
        assert cluster.scheduler.n_tasks == 3
    [point], [failure] = run.report["reports"], run.report["failures"]
    local = hdforge.synthesise("m.hdm", target="ice40", settings={"pixels_per_beat": 5})
    assert json.loads(Path(point["path"]).read_text())["blocks"] == local["blocks"]
    assert "pixels_per_beat is 0" in failure


def test_a_worker_with_other_data_or_tools_refuses(tmp_path):
    job = {"step": "given", "options": {}, "inputs": [str(tmp_path / "m.hdm")], "out": "out"}
    inputs, tools = sweep_jobs.job_digests("given", job["inputs"], "out", asic=False)
    for digests, cause in ((["other", tools], "m.hdm"), ([inputs, "other"], "versions of tools")):
        with pytest.raises(hdforge.InputError, match=f"a worker has another .*{cause}"):
            sweep_jobs._run_elsewhere(job | {"digests": digests}, b"")


def test_the_key_covers_labels_in_names_and_beside_idx_images(tmp_path):
    def key(path):
        return digest_inputs([str(tmp_path / path)], without=str(tmp_path / "set/out"))

    for name in ("set/cat/1.png", "set/out/index.html", "t-images-idx3", "t-labels-idx1"):
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_text("1")
    folder, idx = key("set"), key("t-images-idx3")
    (tmp_path / "set/out/index.html").write_text("2")
    assert key("set") == folder
    (tmp_path / "set/cat").rename(tmp_path / "set/dog")
    (tmp_path / "t-labels-idx1").write_text("2")
    assert key("set") != folder and key("t-images-idx3") != idx


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "give either kind"),
        ("kind: hd", "training needs data"),
        ("kind: hd\ndata: absent.npz", "no such file"),
        ("model: m.hdm\ntargets: [xcup]", "did you mean 'target'"),
        ("model: m.hdm\ntarget: []", "leaves no point"),
        ("model: m.hdm\ntarget: asic", "needs liberty"),
        ("model: m.hdm\nseed: 1", "need kind"),
        ("model: m.hdm\nroute: true", "route needs"),
        ("kind: stridehd\ndata: m.hdm\nhardware: {table: loadable}", "did you mean 'tables'"),
        ("model: m.hdm\nhardware: {architecture: fold, lanes: 2}", "architecture is 'fold'"),
        ("kind: hd\ndata: m.hdm\nhardware: {lanes: [0, many]}", "hardware: lanes is 0"),
        ("kind: video\ndata: m.hdm\nhardware: {hd.lane: 2}", "did you mean 'hd.lanes'"),
        ("model: fashion-cnn\nhardware: {head.lanes: 8}", "unknown key 'head.lanes'"),
        ("model: m.hdm\nhardware: {a: [[[1]]]}", "a number or text"),
        (f"model: m.hdm\nhardware: {{a: &n {[*range(99)]}, b: *n}}", "9,801 points"),
    ],
    ids=lambda value: value[:30],
)
def test_bad_grids_get_one_message(cli, text, cause):
    Path("grid.yaml").write_text(text)
    assert cli("sweep", "grid.yaml").refused(cause)
    assert not Path("grid-results").exists()


@pytest.mark.parametrize(
    "text",
    [
        "model: m.hdm\nhardware: {architecture: [parallel, folded], lanes: 2}",
        "model: [m.hdm, fashion-cnn]\nhardware: {preset: small, memory_latency: 9}",
        "kind: video\ndata: m.hdm\nhardware: {arrays: 2, head.preset: lstm, hd.lanes: 8}",
    ],
)
def test_hardware_that_suits_some_point_is_tried(cli, monkeypatch, text):
    monkeypatch.setattr(sweep_jobs, "_run", lambda *_: 1 / 0)
    Path("grid.yaml").write_text(text)
    assert "division by zero" in cli("sweep", "grid.yaml").report["failures"][-1]


@pytest.mark.parametrize(
    ("data", "warned"),
    [
        ("two.npz", False),
        ("one.npz", True),
        ("one.npz\ntest_data: two.npz", False),
        ("one.npz\ntest_data: ./one.npz", True),
        ("set", False),
        ("set/train", True),
        ("idx", False),
        ("idx/train-images-idx3-ubyte", True),
    ],
)
def test_only_a_test_on_the_training_set_is_warned_of(cli, monkeypatch, data, warned):
    np.savez("two.npz", x_train=[0], y_train=[0], x_test=[1], y_test=[0])
    np.savez("one.npz", x=[0], y=[0])
    for name in ("set/train/a", "set/test/a", "idx"):
        Path(name).mkdir(parents=True)
    for name in ("train", "t10k"):
        Path(f"idx/{name}-images-idx3-ubyte").touch()
    report = {"target": "xcup", "tool": "Yosys", "luts": 1, "blocks": {}, "validation_accuracy": 1}
    report |= {"training_samples": 1, "test_samples": 1}
    monkeypatch.setattr(sweep_jobs, "_run", lambda *_: (report, b""))
    monkeypatch.setattr("hdforge.synth.outputs.write_outputs", lambda *_: None)
    Path("grid.yaml").write_text(f"kind: stridehd\ndata: {data}")
    warnings = cli("sweep", "grid.yaml").report["warnings"]
    assert ["on the training set" in warning for warning in warnings] == [True] * warned


def test_inputs_inside_the_output_folder_count_and_outputs_inside_the_data_do_not(tmp_path):
    for name in ("a", "b"):
        (tmp_path / name).write_text(name)
    a, b = (digest_inputs([str(tmp_path / name)], without=str(tmp_path)) for name in "ab")
    assert a != b
    out = tmp_path / "out"
    before = digest_inputs([str(tmp_path)], without=str(out))
    out.mkdir()
    (out / "c").write_text("c")
    assert digest_inputs([str(tmp_path)], without=str(out)) == before
