"""HyDRATE's training of power-of-two weights (sections 2.1 and 3.2). Needs PyTorch."""

from importlib.util import find_spec

if missing := [name for name in ("torch", "onnxscript") if find_spec(name) is None]:
    raise ModuleNotFoundError(
        f"power-of-two training needs {' and '.join(missing)}: pip install '.[torch]'",
        name=missing[0],
    )

from hdforge.train.power_of_two.export import export_onnx
from hdforge.train.power_of_two.settings import Distillation
from hdforge.train.power_of_two.student import LayerBits, Student
from hdforge.train.power_of_two.training import distil

__all__ = ["Distillation", "LayerBits", "Student", "distil", "export_onnx"]
