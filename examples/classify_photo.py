"""From the hub's ResNet50 to a classified photo, with shifts and adds only.

pip install '.[onnx]' huggingface-hub safetensors
python examples/classify_photo.py FOLDER_OF_TYPICAL_PHOTOS photo.jpg
"""

import argparse
from pathlib import Path

import numpy as np

import hdforge
from hdforge.compiler.hub import export_resnet


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("calibration", type=Path, help="a folder of some 60 photos")
    parser.add_argument("photo", type=Path)
    parser.add_argument(
        "--model", type=Path, default=Path("resnet50.hdm"), help="kept for next time"
    )
    arguments = parser.parse_args()

    if not arguments.model.exists():
        network = arguments.model.with_suffix(".onnx")
        export_resnet("timm/resnet50.tv_in1k", network)
        hdforge.compile_onnx(
            network, calibration=arguments.calibration, preprocess="imagenet", out=arguments.model
        )
    (logits,) = hdforge.predict(arguments.model, arguments.photo)["outputs"]
    for label in np.argsort(logits)[::-1][:5]:
        print(f"ImageNet class {label}: logit {logits[label]:.1f}")


if __name__ == "__main__":
    main()
