"""What can be checked of `--set` before there is a model."""

from collections.abc import Mapping
from typing import Any

from hdforge.spec.hd_core import HdHardware
from hdforge.spec.nnpe_engine import ENGINE_KEYS
from hdforge.spec.params import require_known
from hdforge.spec.stridehd_sizing import stride_hardware
from hdforge.spec.system import SYSTEM_KEYS


def check_settings(kind: str, settings: Mapping[str, Any], *, source: str) -> None:
    if kind == "stridehd":
        stride_hardware(settings, source=source)
    elif kind == "hd":
        HdHardware.parse(settings, source=source)
    else:
        # This imports the compiler and the benches, which is slow.
        from hdforge.flows.simulated_memory import SimulatedMemory

        # An engine's values are judged together with the model's own.
        keys = SYSTEM_KEYS if kind == "video" else ENGINE_KEYS
        require_known(settings, [*keys, *SimulatedMemory.model_fields], source=source)
