"""ONNX file in, `FloatGraph` out. docs/onnx.md lists what is accepted."""

from hdforge.compiler.onnx_import.importer import import_onnx

__all__ = ["import_onnx"]
