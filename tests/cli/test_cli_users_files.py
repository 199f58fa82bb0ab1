"""Awkward names, paths and headers, through the commands."""

import io
import json
import os
import shutil
import subprocess
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

import numpy as np
import onnx
import pytest
from PIL import Image
from videos import texture, write_backbone, write_video

import hdforge
from hdforge import files
from hdforge.tools import find_simulator

AWKWARD = '=it\'s a "café" $(touch x) `id` *'
NAMES = ["=1+1", "a */ b", 'l\'été "猫"']


@pytest.fixture
def trained(cli, tmp_path, monkeypatch):
    """In an awkward working folder."""
    (tmp_path / AWKWARD).mkdir()
    monkeypatch.chdir(tmp_path / AWKWARD)
    np.savez("my data.npz", x=np.eye(3)[[0, 1, 2] * 4], y=NAMES * 4)
    Path("my.yaml").write_text("dimensions: 256")
    words = ("train", "hd", "--data", "my data.npz", "--config", "my.yaml", "--out", "my model")
    assert cli(*words).report["classes"] == NAMES


@pytest.mark.parametrize("simulator", ["icarus", pytest.param("verilator", marks=pytest.mark.full)])
def test_sim_runs_with_an_awkward_cache(cli, trained, simulator, monkeypatch):
    find_simulator(simulator)
    monkeypatch.setenv("HDFORGE_CACHE", str(Path.cwd()))
    with tempfile.TemporaryDirectory() as plain:
        monkeypatch.setenv("TMPDIR", str(Path.cwd()))
        monkeypatch.setattr(files, "_PLAIN_ROOT", Path(plain))
        run = cli("sim", "my model", "--data", "my data.npz", "--samples", 3, "--sim", simulator)
    assert (run.status, run.report["predictions"]) == (0, [0, 1, 2])


def test_a_build_on_a_full_disk_is_not_kept(cli, trained, tmp_path, monkeypatch):
    def usage(path, real=shutil.disk_usage):
        return real(path)._replace(free=0) if path.name == "builds" else real(path)

    find_simulator("icarus")
    monkeypatch.setenv("HDFORGE_CACHE", str(tmp_path))
    monkeypatch.setattr(shutil, "disk_usage", usage)
    assert cli("sim", "my model", "--sim", "icarus").refused("builds: No space left")
    assert list(tmp_path.glob("builds/*/*.vvp")) and not list(tmp_path.glob("builds/*/complete"))


def test_a_printed_command_keeps_its_path_in_a_shell(cli, trained):
    printed = cli("export", "my model", "--out", f"{AWKWARD}\n").out.partition("run: ")[2]
    command = printed[printed.index("make ") :]
    words = subprocess.check_output(["sh", "-c", f"printf '%s|' {command}"], text=True)
    assert words == f"make|-C|{AWKWARD}\n|sim|"
    assert json.loads(Path(f"{AWKWARD}\n/manifest.json").read_text())["classes"] == NAMES


def test_names_that_the_terminal_cannot_show_are_escaped(cli, trained, monkeypatch):
    name = os.fsdecode(b"caf\xe9.npy")
    np.save(name, np.eye(3)[2])
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal := io.TextIOWrapper(io.BytesIO(), "ascii"))
        assert cli("predict", "my model", name).report["inputs"] == [f"{name}[0]"]
    assert terminal.buffer.getvalue() == b'caf\\udce9.npy[0]\tl\'\\xe9t\\xe9 "\\u732b"\n'


def test_a_file_name_keeps_its_bytes_in_an_ascii_locale(cli, trained, monkeypatch):
    name = "café.npy".encode().decode("ascii", "surrogateescape")
    np.save(name, np.eye(3)[2])
    terminal = io.TextIOWrapper(io.BytesIO(), "ascii", "surrogateescape")
    with monkeypatch.context() as patch:
        patch.setattr(sys, "stdout", terminal)
        cli("predict", "my model", name)
    assert terminal.buffer.getvalue().decode() == 'café.npy[0]\tl\'\\xe9t\\xe9 "\\u732b"\n'


def test_accents_work_in_an_ascii_locale(tmp_path):
    model = hdforge.load_model("fashion-cnn")
    named = model.spec.model_copy(update={"classes": ("été", *"123456789")})
    hdforge.save_model(replace(model, spec=named), tmp_path / "m.hdm")
    Image.linear_gradient("L").save(tmp_path / "café.png")
    (tmp_path / "labels.csv").write_text("café.png,été")
    locale = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0"}
    command = [Path(sys.executable).with_name("hdforge"), "eval", "m.hdm", "--data", "."]
    assert b"\\xe9t\\xe9" in subprocess.check_output(command, cwd=tmp_path, env=locale)


@pytest.mark.parametrize("model", ["fashion-demo", "fashion-cnn", "fashion-video"])
def test_predict_names_every_file_under_a_folder(tmp_path, model):
    pictures = [texture(0, 28, 28)] * 12
    suffix = ".mkv" if model == "fashion-video" else ".png"
    paths = [tmp_path / (name + suffix) for name in ("loose", "new/a", "train/b/c", "val/d")]
    for path in paths:
        path.parent.mkdir(parents=True, exist_ok=True)
        if suffix == ".mkv":
            write_video(path, pictures)
        else:
            Image.fromarray(pictures[0]).save(path)
    (tmp_path / "test").mkdir()
    (tmp_path / "labels.csv").write_text("loose.png,1")
    (tmp_path / "val/labels.csv").write_text("d.png,1")
    assert hdforge.predict(model, tmp_path)["inputs"] == list(map(str, paths))


def test_predict_says_when_it_reads_one_part(cli, caplog):
    images = np.random.default_rng(0).integers(0, 256, (3, 28, 28), np.uint8)
    np.savez("one.npz", x=images, y=[0, 1, 2])
    np.savez("two.npz", x_train=images, x_test=images[:1])
    for part in ("train", "t10k"):
        header = np.array([0x803, *images.shape], ">u4")
        Path(f"{part}-images-idx3-ubyte").write_bytes(header.tobytes() + images.tobytes())
    assert cli("predict", "fashion-demo", "one.npz", "two.npz", ".").report["samples"] == 7
    assert caplog.messages == [
        "two.npz: only x_test was read",
        ".: only t10k-images-idx3-ubyte was read",
    ]


def test_class_names_come_from_a_list_as_windows_saves_it(cli):
    Image.linear_gradient("L").save("a.png")
    write_backbone(Path("net.onnx"))
    Path("names.txt").write_bytes(("\ufeff" + " \r\n\r\n".join([*NAMES, "4", "5"])).encode())
    words = "compile net.onnx --calibration a.png --preprocess unit --preset small --out m"
    assert cli(*words.split(), "--classes", "names.txt").report["classes"] == [*NAMES, "4", "5"]


@pytest.mark.parametrize(("outputs", "cause"), [(1 << 40, "limit"), (1 << 20, "cannot be read")])
def test_an_onnx_weights_size_is_not_trusted(cli, outputs, cause):
    network = onnx.load(write_backbone(Path("net.onnx")))
    network.graph.initializer[0].dims[0] = outputs
    onnx.save(network, "net.onnx")
    assert cli("compile", "net.onnx", "--calibration", ".", "--out", "m").refused(cause)
