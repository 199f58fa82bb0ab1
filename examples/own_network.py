"""From your own PyTorch model to an image classified with shifts and adds.

python examples/own_network.py /usr/share/datasets/fashion-mnist
"""

import argparse
from pathlib import Path

import numpy as np
import torch
from torch import nn

import hdforge
from hdforge.data.images import read_test_images, read_training_images
from hdforge.train.power_of_two import export_onnx

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("data", help="labelled images with a training and a test part")
parser.add_argument("--out", type=Path, default=Path("build/own-network"), help="a folder")
arguments = parser.parse_args()
out = arguments.out

# The floats that the network takes: [samples, channels, height, width], from 0 to 1.
training, image = read_training_images(arguments.data)
test = read_test_images(arguments.data, image)
x, test_x = (torch.tensor(d.x).permute(0, 3, 1, 2) / image.peak for d in (training, test))
y, test_y = torch.tensor(training.y), test.relabel(training.classes)

# Any network, trained in the usual way.
torch.manual_seed(0)
network = nn.Sequential(
    nn.LazyConv2d(8, 5, stride=2),
    nn.ReLU(),
    nn.Conv2d(8, 16, 3, stride=2),
    nn.ReLU(),
    nn.Flatten(),
    nn.LazyLinear(len(training.classes)),
)
optimiser = torch.optim.Adam(network.parameters(), 0.003)
for _ in range(1500):
    batch = torch.randint(len(x), (128,))
    optimiser.zero_grad()
    nn.functional.cross_entropy(network(x[batch]), y[batch]).backward()
    optimiser.step()
print(f"float accuracy:    {(network(test_x).argmax(dim=1).numpy() == test_y).mean():.2%}")

# hdforge needs the ONNX file and some typical inputs.
export_onnx(network, x, out / "network.onnx")
np.save(out / "calibration.npy", x[torch.randperm(len(x))[:512]])
hdforge.compile_onnx(out / "network.onnx", calibration=out / "calibration.npy", out=out / "net.hdm")

np.savez(out / "test.npz", x=test_x, y=test_y)
print(f"compiled accuracy: {hdforge.evaluate(out / 'net.hdm', out / 'test.npz')['accuracy']:.2%}")

np.save(out / "image.npy", test_x[:1])
[predicted] = hdforge.predict(out / "net.hdm", out / "image.npy")["predictions"]
names = training.classes
print(f"the first test image, of class {names[test_y[0]]}, is classified as {names[predicted]}")
