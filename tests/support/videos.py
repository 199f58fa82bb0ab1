"""Small video files and a small backbone, made on the spot."""

from fractions import Fraction

import av
import numpy as np
import onnx
from onnx import helper, numpy_helper

SIDE = 32


def write_video(path, pictures, *, rate=25, codec="ffv1", times=None, prepare=None):
    """RGB pictures, without loss by default. `times` are in milliseconds."""
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("wb") as file, av.open(file, "w") as video:
        stream = video.add_stream(codec, rate)
        stream.height, stream.width = pictures[0].shape[:2]
        stream.pix_fmt = {"ffv1": "bgr0", "png": "rgb24"}.get(codec, "yuv420p")
        if times is not None:
            stream.codec_context.time_base = Fraction(1, 1000)
        if prepare:
            prepare(stream)
        for index, picture in enumerate(pictures):
            frame = av.VideoFrame.from_ndarray(np.ascontiguousarray(picture), "rgb24")
            if times is not None:
                frame.pts = times[index]
            video.mux(stream.encode(frame))
        video.mux(stream.encode())
    return path


def texture(seed, height=SIDE, width=SIDE):
    coarse = np.random.default_rng(seed).integers(0, 256, (height // 4, width // 4, 1), np.uint8)
    return coarse.repeat(4, axis=0).repeat(4, axis=1).repeat(3, axis=2)


def scene(seed, *, frames, tint=(1, 1, 1), move=(0, 0), side=SIDE):
    """A patch that moves by `move` (down, right) in each frame, over a still background."""
    pictures = []
    for time in range(frames):
        picture, size = texture(seed, side, side), side // 2
        top, left = (side // 4 + step * (time - frames // 2) for step in move)
        picture[top : top + size, left : left + size] = texture(seed + 1000, size, size)
        pictures.append((picture * np.array(tint)).astype(np.uint8))
    return pictures


def write_backbone(path):
    """Two random convolutions, an average, and a classifier to be cut off."""
    random = np.random.default_rng(0)
    shapes = {"w1": (12, 3, 3, 3), "w2": (24, 12, 3, 3), "w3": (24, 5)}
    nodes = [
        helper.make_node("Conv", ["image", "w1"], ["a"], strides=[2, 2]),
        helper.make_node("Relu", ["a"], ["b"]),
        helper.make_node("Conv", ["b", "w2"], ["c"], strides=[2, 2]),
        helper.make_node("Relu", ["c"], ["d"]),
        helper.make_node("GlobalAveragePool", ["d"], ["e"]),
        helper.make_node("Flatten", ["e"], ["pooled"]),
        helper.make_node("MatMul", ["pooled", "w3"], ["logits"]),
    ]
    graph = helper.make_graph(
        nodes,
        "backbone",
        [helper.make_tensor_value_info("image", onnx.TensorProto.FLOAT, ["n", 3, SIDE, SIDE])],
        [helper.make_tensor_value_info("logits", onnx.TensorProto.FLOAT, ["n", 5])],
        [
            numpy_helper.from_array(random.normal(0, 0.2, shape).astype(np.float32), name)
            for name, shape in shapes.items()
        ],
    )
    opsets = [helper.make_opsetid("", 17)]
    onnx.save(helper.make_model_gen_version(graph, opset_imports=opsets), path)
    return path
