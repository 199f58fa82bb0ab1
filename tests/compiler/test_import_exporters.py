"""Whole networks, as PyTorch's two exporters and tf2onnx write them."""

import numpy as np
import onnx_models
import pytest
import torch
from onnx_models import Net, import_and_compare
from torch import nn

pytestmark = pytest.mark.filterwarnings("ignore")


class Cnn(nn.Module):
    shape = (3, 9, 9)

    def __init__(self):
        super().__init__()
        self.stem = nn.Sequential(
            nn.Conv2d(3, 4, 4, padding="same"), nn.BatchNorm2d(4), nn.ReLU6(), nn.AvgPool2d(3, 2, 1)
        )
        self.branch = nn.Sequential(nn.ZeroPad2d(1), nn.Conv2d(4, 4, 3, groups=4))
        self.pool = nn.MaxPool2d(2, ceil_mode=True)
        self.head = nn.Sequential(nn.Linear(76, 5), nn.BatchNorm1d(5), nn.Dropout(), nn.Sigmoid())

    def forward(self, x):
        x = self.stem((x - torch.tensor([0.4, 0.5, 0.6]).view(3, 1, 1)) / 0.25)
        y = self.pool(torch.cat([x, torch.relu(x + self.branch(x))], 1))
        pooled = nn.functional.adaptive_avg_pool2d(x, 1).squeeze(-1).squeeze(-1)
        weights = self.head[0].weight
        y = y.view(y.size(0), -1) @ weights[:, :72].T + pooled @ weights[:, 72:].T
        return self.head[1:](y)


class Stacked(nn.Module):
    shape = (2, 7)

    def __init__(self):
        super().__init__()
        self.conv = nn.Conv1d(2, 3, 3)
        self.lstm = nn.LSTM(3, 4, 2, batch_first=True, bidirectional=True)
        self.head = nn.Linear(8, 3)

    def forward(self, x):
        y, (h, _) = self.lstm(self.conv(x).transpose(1, 2))
        return self.head(y)[:, -1] + self.head(torch.cat([h[-2], h[-1]], 1))


class SequenceFirst(nn.Module):
    def __init__(self):
        super().__init__()
        self.lstm, self.head = nn.LSTM(3, 4), nn.Linear(4, 2)

    def forward(self, x):
        return self.head(self.lstm(x)[1][0].squeeze(0))


def export(path, kind, shape, *, dynamo, dynamic_axis):
    torch.manual_seed(0)
    options = {}
    if dynamic_axis is not None and dynamo:
        options = {"dynamic_shapes": ({dynamic_axis: "batch"},)}
    elif dynamic_axis is not None:
        options = {"dynamic_axes": {"x": {dynamic_axis: "batch"}}}
    example = (torch.zeros(shape),)
    torch.onnx.export(kind().eval(), example, path, input_names=["x"], dynamo=dynamo, **options)
    return path


@pytest.mark.parametrize("kind", [Cnn, Stacked])
@pytest.mark.parametrize(
    ("dynamo", "batch", "axis"), [(False, 1, None), (False, 3, None), (False, 3, 0), (True, 3, 0)]
)
def test_pytorch(tmp_path, kind, dynamo, batch, axis):
    path = export(tmp_path / "a.onnx", kind, (batch, *kind.shape), dynamo=dynamo, dynamic_axis=axis)
    import_and_compare(path, batch=batch)


@pytest.mark.parametrize(
    ("dynamo", "batch", "axis"), [(False, 1, None), (False, 2, 1), (True, 2, None)]
)
def test_sequence_first(tmp_path, dynamo, batch, axis):
    path = export(
        tmp_path / "a.onnx", SequenceFirst, (5, batch, 3), dynamo=dynamo, dynamic_axis=axis
    )
    assert import_and_compare(path, batch=batch, batch_axes=(1, 0)).input.shape == (5, 3)


@pytest.mark.parametrize(
    ("build", "layers"),
    [
        (onnx_models.residual_cnn, 9),
        (onnx_models.depthwise_cnn, 5),
        (onnx_models.concat_cnn, 6),
        (onnx_models.lstm_classifier, 3),
    ],
)
def test_shared_networks_fuse_fully(tmp_path, build, layers):
    assert len(import_and_compare(build(tmp_path / "a.onnx")).layers) == layers


def test_keras_channels_last(tmp_path):
    net = Net("unk__1", 8, 6, 3)
    x = net.Transpose(net.Pad("x", [0, 0, 0, 0, 0, 1, 1, 0]), perm=[0, 3, 1, 2])
    x = net.Transpose(net.Conv(x, net.random(4, 3, 3, 3), strides=[2, 2]), perm=[0, 2, 3, 1])
    x = net.Relu(net.Add(net.Mul(x, net.random(4)), net.random(1, 1, 1, 4)))
    batch = net.Slice(net.Cast(net.Shape(x), to=6), [0], [1], [0])
    shape = net.Cast(net.Concat(batch, np.array([48], np.int32), axis=0), to=7)
    net.Add(net.MatMul(net.Reshape(x, shape), net.random(48, 5)), net.random(5))
    graph = import_and_compare(net.save(tmp_path / "a.onnx"))
    assert len(graph.layers) == 2 and graph.shapes[graph.input.tensor] == (8, 6, 3)


def test_keras_conv1d_into_lstm(tmp_path):
    net = Net("unk__1", 7, 3)
    x = net.Transpose(net.Unsqueeze("x", [-3]), perm=[0, 3, 1, 2])
    x = net.Squeeze(net.Transpose(net.Conv(x, net.random(4, 3, 1, 3)), perm=[0, 2, 3, 1]), [-3])
    y = net.Squeeze(net.lstm(net.Transpose(x, perm=[1, 0, 2]), 4, 5)[0], [1])
    net.Squeeze(net.Slice(y, [-1], [2**31 - 1], [0]), [0])
    assert len(import_and_compare(net.save(tmp_path / "a.onnx")).layers) == 3


def test_flat_input_reshaped_to_an_image_with_the_example_batch(tmp_path):
    net = Net("n", 40)
    net.conv(net.Reshape("x", [1, 2, 4, 5]), 2, 3)
    graph = import_and_compare(net.save(tmp_path / "a.onnx"), batch=1)
    assert graph.shapes[graph.input.tensor] == (4, 5, 2)
