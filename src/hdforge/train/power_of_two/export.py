"""A PyTorch module as an ONNX file."""

import copy
import logging
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import torch
from numpy.typing import ArrayLike
from torch import nn

from hdforge.files import atomic_write, prepare_output


@contextmanager
def _quiet_exporter() -> Iterator[None]:
    """Hide PyTorch's remarks on its own insides, which users can do nothing about."""
    registry = logging.getLogger("torch.onnx._internal.exporter._registration")
    level = registry.level
    registry.setLevel(logging.ERROR)
    try:
        with warnings.catch_warnings():
            warnings.filterwarnings("ignore", ".*(LeafSpec|_flat_weights)")
            yield
    finally:
        registry.setLevel(level)


def export_onnx(module: nn.Module, inputs: ArrayLike | torch.Tensor, path: str | Path) -> None:
    """Write `module` in evaluation mode, as one file, for one sample shaped like `inputs[0]`."""
    prepare_output(Path(path))
    sample = torch.zeros(1, *torch.as_tensor(inputs).shape[1:])
    with _quiet_exporter():
        program = torch.onnx.export(
            copy.deepcopy(module).to("cpu", torch.float32).eval(),
            (sample,),
            input_names=["inputs"],
            output_names=["logits"],
            verbose=False,
        )
    assert program is not None
    with atomic_write(Path(path)) as file:
        file.write(program.model_proto.SerializeToString())
