import re
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
import pytest
from onnx import helper, numpy_helper
from PIL import Image

import hdforge
from hdforge.compiler.hub import export_resnet
from hdforge.tools import SIMULATORS

NAMES = ["red", "green", "=blue"]


def write_network(path):
    """Names the strongest colour of an 8x6 image."""
    mix = np.eye(3, dtype=np.float32)[:, :, None, None] * np.full((3, 3), 0.11, np.float32)
    nodes = [
        helper.make_node("Conv", ["image", "mix"], ["mixed"], name="mixer", pads=[1] * 4),
        helper.make_node("Relu", ["mixed"], ["positive"]),
        helper.make_node("GlobalAveragePool", ["positive"], ["means"]),
        helper.make_node("Flatten", ["means"], ["logits"]),
        helper.make_node("Softmax", ["logits"], ["shares"]),
    ]
    given, made = (
        helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, shape)
        for name, shape in (("image", ["batch", 3, 8, 6]), ("shares", ["batch", 3]))
    )
    graph = helper.make_graph(
        nodes, "colours", [given], [made], [numpy_helper.from_array(mix, "mix")]
    )
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), path
    )


@pytest.fixture
def compiled(cli):
    write_network("net.onnx")
    labels = np.arange(12) % 3
    pixels = np.random.default_rng(0).integers(0, 150, (12, 8, 6, 3), np.uint8)
    pixels[np.arange(12), :, :, labels] += 100
    for index, (image, label) in enumerate(zip(pixels, labels, strict=True)):
        Path("photos", NAMES[label]).mkdir(parents=True, exist_ok=True)
        Image.fromarray(image).save(f"photos/{NAMES[label]}/{index}.png")
    np.savez("tensors.npz", x=(pixels / 255).transpose(0, 3, 1, 2), y=labels)
    Path("names.txt").write_bytes(("\ufeff" + "\r\n".join([*NAMES, ""])).encode())
    options = ("--preprocess", "unit", "--classes", "names.txt", "--preset", "small")
    return cli("compile", "net.onnx", "--calibration", "photos", *options, "--out", "m.hdm")


def test_from_onnx_to_verified_rtl(cli, compiled):
    assert compiled.status == 0 and "Softmax" in compiled.out
    assert re.search(r"mixer +conv +8 x 6 x 3 +2 +\d\.\d\d%", compiled.out)
    assert "CONV" in cli("info", "m.hdm", "--disassemble").out
    for data in ("photos", "tensors.npz"):
        assert cli("eval", "m.hdm", "--data", data).report["accuracy"] == 1

    tensors = np.load("tensors.npz")["x"].astype(np.float32)
    shares = onnxruntime.InferenceSession("net.onnx").run(None, {"image": tensors})[0]
    predicted = cli("predict", "m.hdm", "tensors.npz").report
    exponentials = np.exp(predicted["outputs"])
    assert exponentials / exponentials.sum(1, keepdims=True) == pytest.approx(shares, abs=0.005)

    run = cli("sim", "m.hdm", "--data", "tensors.npz").report
    assert (run["mismatches"], run["predictions"]) == (0, predicted["predictions"])
    slow = cli(
        "sim", "m.hdm", "--samples", 1, "--set", "memory_latency=100", "--set", "memory_share=0.5"
    )
    assert slow.status == 0 and slow.report["cycles_per_sample"] > 1.5 * run["cycles_per_sample"]
    assert slow.report["cycles_per_sample"] > slow.report["stall_cycles"] > run["stall_cycles"] > 0


@pytest.mark.parametrize("sigmoid", [False, True])
def test_one_output_on_features_far_from_zero(cli, sigmoid):
    centre, weights = np.float32([1013, 20, -50, 0]), np.float32([[1], [-2], [1], [4]])
    nodes = [
        helper.make_node("Sub", ["x", "centre"], ["centred"]),
        helper.make_node("MatMul", ["centred", "weights"], ["logit"]),
        helper.make_node("Sigmoid" if sigmoid else "Identity", ["logit"], ["y"]),
    ]
    given, made = (
        helper.make_tensor_value_info(n, 1, ["batch", k]) for n, k in (("x", 4), ("y", 1))
    )
    constants = [
        numpy_helper.from_array(centre, "centre"),
        numpy_helper.from_array(weights, "weights"),
    ]
    graph = helper.make_graph(nodes, "binary", [given], [made], constants)
    onnx.save(
        helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)]), "n.onnx"
    )
    x = centre + np.random.default_rng(0).normal(size=(300, 4))
    np.savez("data.npz", x=x, y=((x - centre) @ weights > 0).ravel().astype(int))
    assert cli("compile", "n.onnx", "--calibration", "data.npz", "--out", "m.hdm").status == 0
    assert cli("eval", "m.hdm", "--data", "data.npz").report["accuracy"] > 0.97


def test_one_export_runs_another_network(cli, compiled):
    manifest = cli("export", "m.hdm", "--out", "out").report
    words = Path("out", *manifest["data_files"]).read_text().split()
    assert 32 * len(words) == manifest["model_bits"]
    assert cli("sim", "fashion-cnn", "--rtl", "out", "--samples", 1).status == 0


def test_photos_of_any_size_and_a_label_list(cli, compiled):
    Path("big").mkdir()
    Image.new("RGB", (200, 90), (0, 200, 0)).save("big/a, b.jpg")
    Image.new("RGB", (3, 3), (0, 0, 200)).save("big/c.PNG")
    Path("big/labels.csv").write_text('My photos\nfile;label\n"a, b.jpg";1\n\nc.PNG; 2.0\n')
    assert cli("eval", "m.hdm", "--data", "big").report["predictions"] == [1, 2]
    assert cli("predict", "m.hdm", "big/c.PNG").out == "big/c.PNG\t=blue\n"


@pytest.mark.parametrize("simulator", SIMULATORS)
def test_a_stuck_bit_names_its_layer_and_coordinate(cli, simulator):
    hdforge.export_verilog("fashion-cnn", "out")
    path = Path("out/nnpe_core.v")
    lane = re.search(r"module nnpe_core_output_lane\(.*?endmodule", path.read_text(), re.DOTALL)[0]
    broken, edits = re.subn(r"( result <= .*);", r"\1 | 8'h01;", lane)
    assert edits == 1
    path.write_text(path.read_text().replace(lane, broken))
    run = cli("sim", "fashion-cnn", "--rtl", "out", "--samples", 1, "--sim", simulator)
    first, layer = run.report["first_mismatch"], hdforge.info("fashion-cnn")["layers"][1]["layer"]
    assert (run.status, first["stage"], first["rtl"]) == (1, layer, first["golden"] + 1)
    assert f"the layer '{layer}' at y 0, x 0, channel {first['coordinate'][2]}" in run.out


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        ("compile net.onnx --calibration photos --out n", "--preprocess imagenet"),
        ("compile net.onnx --calibration photos --preprocess best --out n", "preprocess is 'best'"),
        ("compile net.onnx --calibration photos --mean 1,2 --out n", "3 channels"),
        ("compile net.onnx --calibration tensors.npz --classes net.onnx --out n", "net.onnx"),
        ("compile net.onnx --calibration tensors.npz --preset huge --out n", "the presets are"),
        ("compile net.onnx --calibration tensors.npz --set lanes=100 --out n", "power of two"),
        ("compile net.onnx --calibration tensors.npz --out net.onnx", "not a model file"),
        ("compile names.txt --calibration tensors.npz --out n", "names.txt"),
        ("predict m.hdm bytes.npy", "scale them as the calibration data was"),
        ("predict m.hdm faint.npy", "scale them as the calibration data was"),
        ("compile net.onnx --calibration bytes.npy --preprocess unit --out n", "not raw pixels"),
        ("predict m.hdm channels-last.npy", "the network takes"),
        ("eval fashion-cnn --data photos", "no output is called"),
        ("info fashion-demo --disassemble", "has no program"),
        ("synth m.hdm --route", "--route needs --target ecp5 or ice40"),
    ],
)
def test_bad_commands_get_one_message(cli, compiled, words, cause):
    tensors = np.load("tensors.npz")["x"]
    np.save("bytes.npy", tensors * 255)
    np.save("faint.npy", tensors / 255)
    np.save("channels-last.npy", tensors.transpose(0, 2, 3, 1))
    assert cli(*words.split()).refused(cause)


@pytest.mark.full
def test_resnet50_in_rtl_meets_its_figures(cli):
    export_resnet("timm/resnet50.tv_in1k", Path("net.onnx"))
    calibration = ("--calibration", "imagenet-sample/calibration", "--preprocess", "imagenet")
    assert cli("compile", "net.onnx", *calibration, "--out", "m.hdm").status == 0
    run = cli("sim", "m.hdm", "--data", "imagenet-sample/test", "--samples", 1).report
    assert run["mismatches"] == 0 and run["cycles_per_frame"] <= 2_400_000
    assert run["predicted_cycles"] == pytest.approx(run["cycles_per_frame"], rel=0.02)
    assert run["external_bits_per_sample"] <= 112e6
    area = cli("synth", "m.hdm").report
    assert area["luts"] <= 85_000 and area["memory_bits"] <= 23e6 and area["lut_levels"] <= 8
    assert area["dsps"] <= 26 and area["blocks"]["sacc"]["dsps"] == 0


@pytest.mark.full
def test_the_small_engine_routes_at_80_mhz(cli):
    assert cli("synth", "fashion-cnn", "--target", "ecp5", "--route").report["fmax_mhz"] >= 80
