"""What can be checked of `--set` before there is a model."""

from collections.abc import Mapping
from typing import Any

from hdforge.spec.hd_core import HdHardware
from hdforge.spec.nnpe_engine import Engine
from hdforge.spec.params import require_known
from hdforge.spec.stridehd_sizing import stride_hardware


def check_settings(kind: str, settings: Mapping[str, Any], *, source: str) -> None:
    if kind == "stridehd":
        stride_hardware(settings, source=source)
    elif kind == "hd":
        HdHardware.parse(settings, source=source)
    else:
        # An engine's values are judged together with the model's own.
        require_known(settings, _engine_keys(is_system=kind == "video"), source=source)


def _engine_keys(*, is_system: bool) -> list[str]:
    # These import the compiler and the benches, which is slow.
    from hdforge.compiler.system import HEAD_PREFIX
    from hdforge.flows.simulated_memory import SimulatedMemory

    engine = ["preset", *Engine.model_fields]
    head = [HEAD_PREFIX + key for key in engine]
    classifier = [f"hd.{key}" for key in HdHardware.model_fields]
    return [*engine, *SimulatedMemory.model_fields, *(head + classifier if is_system else ())]
