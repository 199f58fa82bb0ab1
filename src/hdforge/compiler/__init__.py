"""ONNX in, NNPE program out: import, quantise, lay out."""
