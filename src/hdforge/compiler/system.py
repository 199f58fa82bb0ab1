"""A video model as the programs of its two engines."""

from collections.abc import Mapping
from typing import Any

from hdforge.compiler.layout import lay_out
from hdforge.spec.geometry import Port
from hdforge.spec.network import Layer, Network, Recurrence, Tensor, inputs_of
from hdforge.spec.system import BACKBONE_PREFIX, HEAD_PREFIX, core_settings
from hdforge.spec.video import Programs, VideoModel, VideoSpec


def with_engines(model: VideoModel, settings: Mapping[str, Any]) -> VideoModel:
    """With the engines of `--set`, or of a manifest's `hardware`; the classifier's keys pass by."""
    engine = model.spec.engine.changed(core_settings(settings, BACKBONE_PREFIX))
    head = core_settings(settings, HEAD_PREFIX)
    head_engine = model.spec.head_engine.changed({"bus_bits": engine.bus_bits} | head)
    changed = dict(model.spec) | {"engine": engine, "head_engine": head_engine}
    return VideoModel(spec=VideoSpec.parse(changed, source="--set"))


def lay_out_system(spec: VideoSpec) -> Programs:
    """An LSTM starts afresh for each window, but each frame's projection is computed only once."""
    head, last = spec.head, spec.head.layers[-1]
    per_frame, per_window = head, None
    if isinstance(last, Recurrence):
        one_step = {
            name: tensor.model_copy(update={"shape": tensor.shape._replace(height=1)})
            for name, tensor in head.tensors.items()
        }
        per_frame, per_window = _part(head.layers[:-1], one_step), _part((last,), head.tensors)
    return Programs(
        backbone=lay_out(spec.backbone, spec.engine),
        flow=lay_out(spec.flow.network, spec.engine) if spec.flow else None,
        per_frame=lay_out(per_frame, spec.head_engine),
        per_window=lay_out(per_window, spec.head_engine) if per_window else None,
    )


def _part(layers: tuple[Layer, ...], tensors: dict[str, Tensor]) -> Network:
    names = [inputs_of(layers[0])[0], *(layer.output for layer in layers)]
    kept = {name: tensors[name] for name in names}
    first, last = (Port.plain(name, kept[name].shape) for name in (names[0], names[-1]))
    return Network(input=first, output=last, tensors=kept, layers=layers)
