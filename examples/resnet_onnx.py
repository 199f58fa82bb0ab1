"""Write one of timm's ResNets as an ONNX file, straight from the hub's weights, without PyTorch.

python examples/resnet_onnx.py timm/resnet50.tv_in1k resnet50.onnx
"""

import argparse
from pathlib import Path

from hdforge.compiler.hub import export_resnet

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description="Write a timm ResNet as an ONNX file.")
    parser.add_argument("hub_name", help="such as timm/resnet50.tv_in1k")
    parser.add_argument("path", type=Path)
    export_resnet(**vars(parser.parse_args()))
