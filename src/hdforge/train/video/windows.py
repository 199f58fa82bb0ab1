"""Many windows at once through the head and the classifier, with the results of `System`."""

from collections.abc import Iterable
from dataclasses import replace

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view
from numpy.typing import NDArray

from hdforge.compiler.reference import Codes, run_reference
from hdforge.golden.hd.batch import batches, bundle_all, encode_clips
from hdforge.golden.hd.encoder import Encoder
from hdforge.spec.hd import HdModel
from hdforge.spec.network import Network, input_of
from hdforge.spec.params import ceil_div

_WINDOWS_AT_ONCE = 256
# So that one long video does not outweigh the rest of its class.
_MOST_WINDOWS_A_CLIP = 32


def windows_of(features: Codes, window: int) -> Codes:
    """A clip's [frames, features] as a view [windows, window, features]."""
    return sliding_window_view(features, window, axis=0).swapaxes(1, 2)


def spread_windows(
    clips: Iterable[Codes], labels: NDArray[np.int64], window: int
) -> tuple[Codes, NDArray[np.int64]]:
    """Windows that cover each clip, or a few from all over a long one; and their labels."""
    chosen = []
    for features in clips:
        windows = windows_of(features, window)
        count = min(ceil_div(len(features), window), _MOST_WINDOWS_A_CLIP)
        chosen.append(windows[np.linspace(0, len(windows) - 1, count).round().astype(int)])
    return np.concatenate(chosen), labels.repeat(list(map(len, chosen)))


def head_outputs(head: Network, windows: Codes) -> Codes:
    """[windows, frames, features] to [windows, frames, K]."""
    parts = []
    for part in batches(len(windows), _WINDOWS_AT_ONCE):
        made = run_reference(head, windows[part].reshape(-1, *input_of(head).shape))
        parts.append(made[head.output.tensor].reshape(*windows[part].shape[:2], -1))
    return np.concatenate(parts)


def encode_windows(head: Network, encoder: Encoder, windows: Codes) -> NDArray[np.uint64]:
    """Packed hypervectors [windows, frames, words]."""
    parts = batches(len(windows), _WINDOWS_AT_ONCE)
    return np.concatenate([encode_clips(encoder, head_outputs(head, windows[p])) for p in parts])


def bundled(model: HdModel, vectors: NDArray[np.uint64], labels: NDArray[np.int64]) -> HdModel:
    """`model` with each window of `vectors` added to its class."""
    counters = model.counters.copy()
    for label in np.unique(labels):
        frames = vectors[labels == label].reshape(-1, vectors.shape[-1])
        counters[label] = bundle_all(counters[label], frames, model.spec.counter_range)
    return replace(model, counters=counters)
