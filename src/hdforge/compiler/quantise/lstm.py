"""Quantises an LSTM as a convolution over all steps, and then a recurrence."""

import numpy as np

from hdforge.compiler.float_run import run_float_layer
from hdforge.compiler.graph import FloatConv, FloatLstm
from hdforge.compiler.quantise import formats
from hdforge.compiler.quantise.draft import Draft
from hdforge.compiler.quantise.filters import Examples, fit_filters
from hdforge.compiler.quantise.layers import before_activation, fit_conv
from hdforge.compiler.quantise.moments import pick_positions
from hdforge.compiler.quantise.stages import UNIT_RATIO, output_stage
from hdforge.compiler.reference import encode
from hdforge.spec.geometry import Shape
from hdforge.spec.network import Recurrence, Tensor
from hdforge.spec.nnpe_numbers import CELL_BITS, CELL_FRACTION_BITS, MAX_CODE, TABLE_ZERO


def _gate_arguments(shape: Shape) -> Tensor:
    functions = ("sigmoid", "sigmoid", "sigmoid", "tanh")
    scale = np.concatenate([formats.table_argument(shape, name).scale for name in functions])
    return Tensor(shape=shape._replace(channels=len(scale)), zero=TABLE_ZERO, scale=scale)


def _add_projection(draft: Draft, layer: FloatLstm, gates: Tensor) -> str:
    output = draft.new_tensor(f"{layer.output}/projection", gates.shape)
    projection = FloatConv(
        name=f"{layer.name}/projection",
        source=layer.source,
        output=output,
        weights=layer.input_weights[:, None, None],
        bias=layer.bias,
    )
    values = before_activation(draft, projection)
    # At least the table's own span, and up to twice that where the recurrence may pull it back.
    needed = formats.scales_for(formats.Span.of(values), TABLE_ZERO)
    multiplier = np.ceil(UNIT_RATIO * needed / gates.scale).clip(UNIT_RATIO, MAX_CODE)
    tensor = Tensor(shape=gates.shape, zero=TABLE_ZERO, scale=gates.scale * multiplier / UNIT_RATIO)
    draft.add(fit_conv(draft, projection, values, tensor), tensor, values)
    return output


def add_lstm(draft: Draft, layer: FloatLstm) -> None:
    shape = draft.shapes[layer.output]
    gates, tensor = _gate_arguments(shape), formats.table_result(shape, "tanh")
    projection = _add_projection(draft, layer, gates)
    outputs = run_float_layer(layer, draft.floats, shape)

    fed_back = outputs[pick_positions(outputs.shape[:3], shape.channels)]
    wanted = fed_back @ layer.recurrent_weights.T / gates.scale.astype(np.float32)
    fit = fit_filters(
        layer.recurrent_weights[:, None, None],
        np.zeros_like(layer.bias),
        tensor.scale,
        gates.scale,
        Examples(
            inputs=encode(tensor, fed_back)[None],
            zero=tensor.zero,
            wanted=wanted,
            original_rows=len(wanted),
        ),
        draft.settings.bits,
    )
    limit = 1 << CELL_BITS - 1
    recurrence = Recurrence(
        name=layer.name,
        source=projection,
        output=layer.output,
        weights=fit.weights,
        stage=output_stage(
            fit.gain,
            fit.offset,
            gates,
            largest_sum=fit.largest_sum,
            residual=draft.tensors[projection],
            table=True,
        ),
        initial_output=encode(tensor, layer.initial_output),
        initial_cell=np.rint(layer.initial_cell * 2**CELL_FRACTION_BITS).clip(-limit, limit - 1),
        reverse=layer.reverse,
    )
    draft.add(recurrence, tensor, outputs)
    draft.forget([projection])
