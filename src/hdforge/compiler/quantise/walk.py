"""Quantises layer by layer, each on the bytes that the layers before it really give."""

import numpy as np

from hdforge.compiler.float_run import last_uses
from hdforge.compiler.graph import Array, FloatConcat, FloatConv, FloatGraph, FloatPool
from hdforge.compiler.quantise.draft import Draft
from hdforge.compiler.quantise.layers import add_concat, add_conv, add_pool
from hdforge.compiler.quantise.lstm import add_lstm
from hdforge.compiler.quantise.planning import split_wide_averages
from hdforge.compiler.quantise.samples import choose_samples
from hdforge.progress import track
from hdforge.spec.network import Network, Tensor
from hdforge.spec.quantisation import Quantisation


def quantise(
    graph: FloatGraph,
    calibration: Array,
    settings: Quantisation | None = None,
    *,
    input_format: Tensor | None = None,
) -> Network:
    """`calibration` is [samples, *graph.input.shape]: inputs like those the network will see.

    `input_format` fixes the input's zero point and scales, for data that already come as bytes.
    """
    settings = settings or Quantisation()
    graph = split_wide_averages(graph)
    draft = Draft(graph, settings, *choose_samples(graph, calibration, settings), input_format)
    last_use = last_uses(graph.layers)
    for layer in track(graph.layers, "Quantising layers"):
        # `Draft` reports a float network that overflows.
        with np.errstate(over="ignore", invalid="ignore"):
            if isinstance(layer, FloatConv):
                add_conv(draft, layer)
            elif isinstance(layer, FloatPool):
                add_pool(draft, layer)
            elif isinstance(layer, FloatConcat):
                add_concat(draft, layer)
            else:
                add_lstm(draft, layer)
        draft.forget(name for name, user in last_use.items() if user is layer)
    return Network(
        input=graph.input, output=graph.output, tensors=draft.tensors, layers=tuple(draft.layers)
    )
