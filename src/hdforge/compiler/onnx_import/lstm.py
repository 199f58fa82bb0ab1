"""LSTM: a layer for each direction, joined along the channels."""

import numpy as np

from hdforge.compiler.graph import Array, FloatLstm
from hdforge.compiler.onnx_import.builder import Builder
from hdforge.compiler.onnx_import.node import Handler, Node
from hdforge.compiler.onnx_import.refusals import accept, fit, laid_out
from hdforge.compiler.onnx_import.view import CHANNEL, ROW, View, along, moves
from hdforge.spec.geometry import Window

_IS_BACKWARD = {"forward": [False], "reverse": [True], "bidirectional": [False, True]}


def _refuse_variants(node: Node, directions: int, steps: int) -> None:
    node.choice("clip", None)
    node.choice("input_forget", 0)
    activations = node.attribute("activations", [])
    accept(
        [each.lower() for each in activations] in ([], ["sigmoid", "tanh", "tanh"] * directions),
        f"attribute activations={activations} is not supported",
    )
    node.refuse_output(2, "Y_c")
    lengths = node.constant(4, "sequence_lens", steps)
    accept((lengths == steps).all(), f"input sequence_lens must be {steps} for every sample")
    accept(not node.floats(7, "P", 0).any(), "input P (peepholes) is not supported")


def _state(node: Node, index: int, role: str, shape: tuple[int, int, int]) -> Array:
    """[directions, H], from a constant of [directions, batch, H] in the node's layout."""
    if not node.has(index):
        return np.zeros(shape[::2], np.float32)
    state = node.floats(index, role)
    if node.attribute("layout", 0):
        state = state.swapaxes(0, 1)
    fit(state.shape == shape, f"input {role} of {list(state.shape)} should be {list(shape)}")
    accept((state == state[:, :1]).all(), f"input {role} differs between the samples of a batch")
    return state[:, 0].copy()


def lstm(builder: Builder, node: Node) -> tuple[View, View]:
    is_batch_first = node.choice("layout", 0, 1)
    backwards = _IS_BACKWARD[node.choice("direction", *_IS_BACKWARD)]
    view = builder.whole(node.view(), node.name)
    fit(view.ndim == 3, f"input X of {list(view.shape)} must have three axes")
    builder.check_batch(view, 0 if is_batch_first else 1)
    time, samples, features = (view.transpose((1, 0, 2)) if is_batch_first else view).axes
    steps, directions = len(time), len(backwards)
    # A sequence that was reversed beforehand is read in the other direction instead.
    is_reversed = bool(time[-1, ROW] < 0)
    laid_out(
        np.array_equal(-time if is_reversed else time, along(ROW, steps))
        and moves([features]) <= {CHANNEL},
        "its input's steps and features are not the rows and channels of the layer that wrote it",
    )
    _refuse_variants(node, directions, steps)
    weights, recurrent = node.floats(1, "W"), node.floats(2, "R")
    hidden = node.choice("hidden_size", recurrent.shape[-1])
    bias = node.floats(3, "B", np.zeros((directions, 8 * hidden)))
    gates = (directions, 4 * hidden)
    fit(
        (weights.shape, recurrent.shape, bias.shape)
        == ((*gates, len(features)), (*gates, hidden), (directions, 8 * hidden))
        and hidden,
        "inputs W, R and B do not fit X, direction and hidden_size",
    )
    outputs = _state(node, 5, "initial_h", (directions, len(samples), hidden))
    cells = _state(node, 6, "initial_c", (directions, len(samples), hidden))

    sequences, lasts = [], []
    for index, is_backward in enumerate(backwards):
        name = f"{node.name}.reverse" if index else node.name
        reverse = is_backward != is_reversed
        tensor = builder.add(
            FloatLstm,
            name,
            (steps, 1, hidden),
            source=view.tensor,
            input_weights=weights[index].take(np.argsort(features[:, CHANNEL]), axis=1),
            recurrent_weights=recurrent[index].copy(),
            bias=bias[index].reshape(2, -1).sum(0),
            initial_output=outputs[index],
            initial_cell=cells[index],
            reverse=reverse,
        )
        window = Window(pad=(0 if reverse else 1 - steps, 0))
        sequences.append(tensor)
        lasts.append(builder.pool(f"{name}.last", tensor, (1, 1), window=window))

    direction, units = along(CHANNEL, directions) * hidden, along(CHANNEL, hidden)
    rows = along(ROW, steps)[:: -1 if is_reversed else 1]
    every = View.of(builder.concat(f"{node.name}.Y", sequences), [rows, direction, samples, units])
    last = View.of(builder.concat(f"{node.name}.Y_h", lasts), [direction, samples, units])
    if is_batch_first:
        return every.transpose((2, 0, 1, 3)), last.transpose((1, 0, 2))
    return every, last


HANDLERS: dict[str, Handler] = {"LSTM": lstm}
