"""Quantises a convolution, a pool or a concatenation, and adds it to the draft."""

import math

import numpy as np

from hdforge.compiler.float_run import activate, linear_part, run_float_layer
from hdforge.compiler.graph import Array, FloatConcat, FloatConv, FloatPool
from hdforge.compiler.quantise import formats
from hdforge.compiler.quantise.draft import Draft
from hdforge.compiler.quantise.filters import Examples, fit_filters
from hdforge.compiler.quantise.formats import Span
from hdforge.compiler.quantise.moments import pick_positions, spread_of
from hdforge.compiler.quantise.planning import only_copies
from hdforge.compiler.quantise.stages import UNIT_RATIO, output_stage, residual_multipliers
from hdforge.compiler.reference import centred
from hdforge.compiler.windows import by_group, taps
from hdforge.spec.geometry import divisors
from hdforge.spec.network import Concat, Conv, Pool, Tensor
from hdforge.spec.nnpe_numbers import MAX_CODE, POOL_SHIFT, TABLE_ZERO


def before_activation(draft: Draft, layer: FloatConv | FloatPool) -> Array:
    values = linear_part(layer, draft.floats[layer.source], draft.shapes[layer.output])
    if layer.residual is not None:
        values += draft.floats[layer.residual]
    return values


def _bounds(layer: FloatConv | FloatPool, source: Tensor) -> Span:
    bounds = formats.unbounded(len(layer.bias))
    if isinstance(layer, FloatPool) and layer.residual is None:
        bounds = Span(*np.sort(np.array(Span.held_by(source)) * layer.gain + layer.bias, axis=0))
    return bounds.within(*layer.clip)


def _formats(draft: Draft, layer: FloatConv | FloatPool, values: Array) -> tuple[Tensor, Tensor]:
    """What the output stage rounds to, and the output: they differ if the table lies between."""
    shape, source = draft.shapes[layer.output], draft.tensors[layer.source]
    if function := layer.function:
        return formats.table_argument(shape, function), formats.table_result(shape, function)
    if only_copies(layer):
        tensor = Tensor(shape=shape, zero=source.zero, scale=np.resize(source.scale, shape[2]))
    else:
        seen = Span.of(values).within(*layer.clip)
        tensor = draft.choose_format(layer.output, seen, _bounds(layer, source))
    if layer.residual is not None:
        tensor = formats.matched_to_residual(tensor, draft.tensors[layer.residual])
    return tensor, tensor


def fit_conv(draft: Draft, layer: FloatConv, values: Array, target: Tensor) -> Conv:
    """Weights that take the source's bytes as near as they can to `values`, the float result."""
    source = draft.tensors[layer.source]
    residual = None if layer.residual is None else draft.tensors[layer.residual]
    positions = pick_positions(values.shape[:3], layer.weights[0].size * layer.groups)
    seen = taps(draft.codes[layer.source], layer.window, target.shape, source.zero)[positions]
    wanted: Array = values[positions]
    wanted /= target.scale.astype(np.float32)
    if layer.residual is not None and residual is not None:
        ratio = (residual_multipliers(residual, target) / UNIT_RATIO).astype(np.float32)
        wanted -= centred(draft.codes[layer.residual][positions], residual.zero) * ratio
    examples = Examples(
        inputs=by_group(seen, layer.groups),
        zero=source.zero,
        wanted=wanted,
        original_rows=draft.originals * math.prod(target.shape[:2]),
        spread=draft.spreads.get(layer.source),
    )
    fit = fit_filters(
        layer.weights, layer.bias, source.scale, target.scale, examples, draft.settings.bits
    )
    return Conv(
        name=layer.name,
        source=layer.source,
        residual=layer.residual,
        output=layer.output,
        window=layer.window,
        groups=layer.groups,
        weights=fit.weights,
        stage=output_stage(
            fit.gain,
            fit.offset,
            target,
            largest_sum=fit.largest_sum,
            residual=residual,
            clip=layer.clip,
            table=layer.function is not None,
        ),
    )


def add_conv(draft: Draft, layer: FloatConv) -> None:
    values = before_activation(draft, layer)
    target, tensor = _formats(draft, layer, values)
    draft.add(fit_conv(draft, layer, values, target), tensor, activate(layer, values))


def _pool(draft: Draft, layer: FloatPool, target: Tensor) -> Pool:
    source = draft.tensors[layer.source]
    counts, summed = np.ones(1, np.int64), 1
    if layer.reduce == "average":
        counts = np.unique(divisors(layer.window, layer.counted, source.shape, target.shape))
        summed = math.prod(layer.window.kernel)
    gain = layer.gain * source.scale / target.scale / (1 << POOL_SHIFT)
    stages = [
        output_stage(
            gain / max(int(count), 1),
            layer.bias / target.scale,
            target,
            largest_sum=summed * MAX_CODE << POOL_SHIFT,
            residual=None if layer.residual is None else draft.tensors[layer.residual],
            clip=layer.clip,
            table=layer.function is not None,
        )
        for count in counts
    ]
    return Pool(
        name=layer.name,
        source=layer.source,
        residual=layer.residual,
        output=layer.output,
        window=layer.window,
        reduce="max" if layer.reduce == "max" else "sum",
        counted=layer.counted if len(stages) > 1 else None,
        stages=tuple(stages),
    )


def add_pool(draft: Draft, layer: FloatPool) -> None:
    values = before_activation(draft, layer)
    target, tensor = _formats(draft, layer, values)
    draft.add(_pool(draft, layer, target), tensor, activate(layer, values))
    source = draft.tensors[layer.source]
    if tensor.shape[:2] == (1, 1) != source.shape[:2] and not layer.function:
        spread = spread_of(draft.codes[layer.source], layer.gain * source.scale / tensor.scale)
        if spread is not None:
            draft.spreads[layer.output] = spread


def _converted(draft: Draft, name: str, tensor: Tensor, user: str) -> str:
    """The name of a tensor with the values of `name` and the format `tensor`."""
    old = draft.tensors[name]
    if old.zero == tensor.zero and np.allclose(old.scale, tensor.scale, rtol=1e-12, atol=0):
        return name
    output = draft.new_tensor(f"{user}/{name}", tensor.shape)
    ones = np.ones(tensor.shape.channels, np.float32)
    copy = FloatPool(name=output, source=name, output=output, gain=ones, bias=0 * ones)
    draft.add(_pool(draft, copy, tensor), tensor, draft.floats[name])
    return output


def add_concat(draft: Draft, layer: FloatConcat) -> None:
    sources = [draft.tensors[name] for name in layer.sources]
    zero = min((source.zero for source in sources), key=lambda zero: abs(zero - TABLE_ZERO))
    scales = [formats.scales_for(Span.held_by(source), zero) for source in sources]
    if layer.output in draft.one_scale:
        scales = [np.full_like(scale, max(map(np.max, scales))) for scale in scales]
    names = [
        _converted(draft, name, Tensor(shape=source.shape, zero=zero, scale=scale), layer.name)
        for name, source, scale in zip(layer.sources, sources, scales, strict=True)
    ]
    shape = draft.shapes[layer.output]
    draft.add(
        Concat(name=layer.name, sources=tuple(names), output=layer.output),
        Tensor(shape=shape, zero=zero, scale=np.concatenate(scales)),
        run_float_layer(layer, draft.floats, shape),
    )
    draft.forget(set(names) - set(layer.sources))
