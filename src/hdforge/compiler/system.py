"""A video model as the programs of its two engines."""

from hdforge.compiler.layout import lay_out
from hdforge.spec.geometry import Port
from hdforge.spec.network import Layer, Network, Recurrence, Tensor, inputs_of
from hdforge.spec.video import Programs, VideoSpec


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
    def port(name: str) -> Port:
        shape = tensors[name].shape
        return Port(tensor=name, shape=shape, view=shape, axes=(0, 1, 2))

    names = [inputs_of(layers[0])[0], *(layer.output for layer in layers)]
    kept = {name: tensors[name] for name in names}
    return Network(input=port(names[0]), output=port(names[-1]), tensors=kept, layers=layers)
