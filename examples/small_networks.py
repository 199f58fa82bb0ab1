"""Train small float networks on Fashion-MNIST and write them as ONNX files.

python examples/small_networks.py /usr/share/datasets/fashion-mnist --out build/networks

Each takes pixels / 255 as [samples, 1, 28, 28] and gives ten logits.
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import Tensor, nn

from hdforge.data.images import read_test_images, read_training_images
from hdforge.train.power_of_two import export_onnx
from hdforge.train.sampling import split

CLASSES = 10
BATCH_SIZE = 128
VALIDATION_SHARE = 1 / 12

Samples = tuple[Tensor, Tensor]


def conv(inputs: int, outputs: int, kernel: int, *, stride: int = 1, groups: int = 1) -> nn.Module:
    return nn.Sequential(
        nn.Conv2d(inputs, outputs, kernel, stride, kernel // 2, groups=groups, bias=False),
        nn.BatchNorm2d(outputs),
    )


class Residual(nn.Module):
    def __init__(self, body: nn.Module, shortcut: nn.Module | None = None) -> None:
        super().__init__()
        self.body, self.shortcut = body, shortcut or nn.Identity()

    def forward(self, x: Tensor) -> Tensor:
        return (self.body(x) + self.shortcut(x)).relu()


def basic_block(inputs: int, outputs: int, *, stride: int = 1) -> nn.Module:
    first, second = conv(inputs, outputs, 3, stride=stride), conv(outputs, outputs, 3)
    shortcut = conv(inputs, outputs, 1, stride=stride) if stride > 1 else None
    return Residual(nn.Sequential(first, nn.ReLU(), second), shortcut)


def separable_block(inputs: int, outputs: int, *, stride: int = 1) -> nn.Module:
    depthwise = conv(inputs, inputs, 3, stride=stride, groups=inputs)
    return nn.Sequential(depthwise, nn.ReLU6(), conv(inputs, outputs, 1), nn.ReLU6())


def pooled_head(channels: int) -> nn.Module:
    return nn.Sequential(nn.AdaptiveAvgPool2d(1), nn.Flatten(), nn.Linear(channels, CLASSES))


def tiny_cnn() -> nn.Module:
    """128,184 operations an image: quick to simulate."""
    return nn.Sequential(
        conv(1, 12, 5, stride=2),
        nn.ReLU(),
        nn.MaxPool2d(2),
        Residual(conv(12, 12, 3)),
        nn.Flatten(),
        nn.Linear(12 * 7 * 7, CLASSES),
    )


def resnet() -> nn.Module:
    return nn.Sequential(
        conv(1, 16, 3, stride=2),
        nn.ReLU(),
        basic_block(16, 16),
        basic_block(16, 32, stride=2),
        basic_block(32, 48, stride=2),
        pooled_head(48),
    )


def depthwise() -> nn.Module:
    """In the style of MobileNet."""
    return nn.Sequential(
        conv(1, 16, 3, stride=2),
        nn.ReLU6(),
        separable_block(16, 32, stride=2),
        separable_block(32, 48),
        separable_block(48, 64, stride=2),
        separable_block(64, 96),
        pooled_head(96),
    )


class RowLstm(nn.Module):
    """Reads an image as 28 rows, and classifies from its last output."""

    def __init__(self, hidden: int = 32) -> None:
        super().__init__()
        self.lstm = nn.LSTM(28, hidden, batch_first=True)
        self.head = nn.Linear(hidden, CLASSES)

    def forward(self, images: Tensor) -> Tensor:
        outputs, _ = self.lstm(images.flatten(1, 2))
        return self.head(outputs[:, -1])


# How to make each network, and its epochs.
NETWORKS = {
    "cnn": (tiny_cnn, 6),
    "lstm": (RowLstm, 12),
    "resnet": (resnet, 10),
    "depthwise": (depthwise, 6),
}


def read_parts(folder: str | Path) -> tuple[Samples, Samples, Samples]:
    """The training, validation and test samples."""
    data, image = read_training_images(folder)
    test = read_test_images(folder, image)

    def samples(pixels: np.ndarray, labels: np.ndarray) -> Samples:
        return torch.tensor(pixels).permute(0, 3, 1, 2) / 255, torch.tensor(labels)

    parts = split(data.y, VALIDATION_SHARE, np.random.default_rng(0))
    training, validation = (samples(data.x[part], data.y[part]) for part in parts)
    return training, validation, samples(test.x, test.relabel(data.classes))


@torch.no_grad()
def accuracy(network: nn.Module, samples: Samples) -> float:
    x, y = samples
    network.eval()
    logits = torch.cat([network(batch) for batch in x.split(BATCH_SIZE)])
    return (logits.argmax(dim=1) == y).float().mean().item()


def train(name: str, training: Samples, validation: Samples) -> nn.Module:
    torch.manual_seed(0)
    make, epochs = NETWORKS[name]
    # Convolutions with few channels are much quicker channel-last.
    network = make().to(memory_format=torch.channels_last)
    x, y = training
    steps = len(x) // BATCH_SIZE
    optimiser = torch.optim.AdamW(network.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 0.01, total_steps=epochs * steps)
    for epoch in range(1, epochs + 1):
        network.train()
        for batch in torch.randperm(len(x)).tensor_split(steps):
            optimiser.zero_grad()
            nn.functional.cross_entropy(network(x[batch]), y[batch]).backward()
            nn.utils.clip_grad_norm_(network.parameters(), 1)
            optimiser.step()
            schedule.step()
        print(f"{name}, epoch {epoch}: {accuracy(network, validation):.2%} on validation images")
    return network


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", help="the folder of Fashion-MNIST's IDX files")
    parser.add_argument("--out", type=Path, required=True, help="the folder for the ONNX files")
    parser.add_argument("--only", nargs="+", choices=NETWORKS, default=list(NETWORKS))
    arguments = parser.parse_args()
    training, validation, _ = read_parts(arguments.data)
    for name in arguments.only:
        network = train(name, training, validation)
        export_onnx(network, training[0], arguments.out / f"fashion-{name}.onnx")


if __name__ == "__main__":
    main()
