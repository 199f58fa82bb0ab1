"""From data to a multiplier-free classifier, as Verilog proven against a golden model."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from hdforge.spec.errors import CheckError, InputError

if TYPE_CHECKING:
    from hdforge.api import (
        compare,
        compile_onnx,
        evaluate,
        export_verilog,
        info,
        learn,
        load_model,
        predict,
        save_model,
        self_check,
        simulate,
        synthesise,
        train_model,
    )

__all__ = [
    "CheckError",
    "InputError",
    "compare",
    "compile_onnx",
    "evaluate",
    "export_verilog",
    "info",
    "learn",
    "load_model",
    "predict",
    "save_model",
    "self_check",
    "simulate",
    "synthesise",
    "train_model",
]


def __getattr__(name: str) -> Any:
    # Loaded on first use, so that `hdforge --help` and the simulators' Python start quickly.
    if name in __all__:
        return getattr(import_module("hdforge.api"), name)
    raise AttributeError(f"module 'hdforge' has no attribute {name!r}")
