"""One of timm's ResNets as an ONNX file, straight from the hub's weights, without PyTorch."""

from pathlib import Path
from typing import Any
from urllib.parse import quote

import onnx
from huggingface_hub import hf_hub_download
from numpy.typing import NDArray
from onnx import helper, numpy_helper
from safetensors.numpy import load_file

from hdforge.files import atomic_write, cache_folder
from hdforge.spec.errors import InputError
from hdforge.spec.params import require


def export_resnet(hub_name: str, path: Path) -> None:
    """For plain ResNets, of basic or bottleneck blocks. The input is [batch, 3, 224, 224]."""
    weights = {key: value for key, value in _download(hub_name).items() if "num_batches" not in key}
    needed = {"conv1.weight", "bn1.weight", "fc.bias"}
    require(needed <= weights.keys(), f"{hub_name} is not a plain ResNet")
    nodes: list[onnx.NodeProto] = []

    def node(operator: str, name: str, *inputs: str, **attributes: Any) -> str:
        nodes.append(helper.make_node(operator, inputs, [name], name, **attributes))
        return name

    def conv_norm(x: str, conv: str, norm: str, stride: int) -> str:
        pad = weights[f"{conv}.weight"].shape[-1] // 2
        x = node("Conv", conv, x, f"{conv}.weight", strides=[stride] * 2, pads=[pad] * 4)
        terms = [f"{norm}.{term}" for term in ("weight", "bias", "running_mean", "running_var")]
        return node("BatchNormalization", norm, x, *terms)

    def block(x: str, name: str, stride: int) -> str:
        depth = 3 if f"{name}.conv3.weight" in weights else 2
        y = x
        for i in range(1, depth + 1):
            # The first 3x3 convolution takes the stride.
            y = conv_norm(y, f"{name}.conv{i}", f"{name}.bn{i}", stride if i == depth - 1 else 1)
            if i < depth:
                y = node("Relu", f"{name}.act{i}", y)
        if f"{name}.downsample.0.weight" in weights:
            x = conv_norm(x, f"{name}.downsample.0", f"{name}.downsample.1", stride)
        return node("Relu", f"{name}.act{depth}", node("Add", f"{name}.add", y, x))

    x = node("Relu", "act1", conv_norm("image", "conv1", "bn1", 2))
    x = node("MaxPool", "maxpool", x, kernel_shape=[3, 3], strides=[2, 2], pads=[1] * 4)
    for stage in range(1, 5):
        index = 0
        while f"layer{stage}.{index}.conv1.weight" in weights:
            x = block(x, f"layer{stage}.{index}", 2 if stage > 1 and index == 0 else 1)
            index += 1
    x = node("Flatten", "flatten", node("GlobalAveragePool", "global_pool", x))
    x = node("Gemm", "fc", x, "fc.weight", "fc.bias", transB=1)

    if unused := weights.keys() - {name for each in nodes for name in each.input}:
        raise InputError(f"{hub_name} is not a plain ResNet: it has {min(unused)}")
    graph = helper.make_graph(
        nodes,
        hub_name,
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["batch", 3, 224, 224])],
        [
            helper.make_tensor_value_info(
                x, onnx.TensorProto.FLOAT, ["batch", *weights["fc.bias"].shape]
            )
        ],
        [numpy_helper.from_array(weights[key], key) for key in sorted(weights)],
    )
    model = helper.make_model_gen_version(graph, opset_imports=[helper.make_opsetid("", 17)])
    with atomic_write(path) as file:
        file.write(model.SerializeToString())


def cached_resnet(hub_name: str) -> Path:
    """The ONNX file, which needs the hub only the first time."""
    path = cache_folder("hub") / f"{quote(hub_name, safe='')}.onnx"
    if not path.exists():
        export_resnet(hub_name, path)
    return path


def _download(hub_name: str) -> dict[str, NDArray[Any]]:
    try:
        return load_file(hf_hub_download(hub_name, "model.safetensors"))
    except (OSError, ValueError) as error:
        reason = str(error).strip().splitlines()[0]
        raise InputError(f"{hub_name}: cannot get it from the Hugging Face hub: {reason}") from None
