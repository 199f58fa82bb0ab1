"""Many frames at once, with the results that `Classifier` gives one frame at a time."""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.hd.learner import bundle, exemplar
from hdforge.golden.hd.search import distances, pack
from hdforge.golden.hd.window import clip_totals, window_sums
from hdforge.spec.hd import HdModel

_FRAMES_AT_ONCE = 1024
_WORDS_AT_ONCE = 1 << 16


def batches(count: int, size: int) -> list[slice]:
    size = max(size, 1)
    return [slice(start, start + size) for start in range(0, count, size)]


def clip_batches(clips: NDArray[np.generic]) -> list[slice]:
    return batches(len(clips), _FRAMES_AT_ONCE // clips.shape[1])


def encode_clips(encoder: Encoder, clips: NDArray[np.uint8]) -> NDArray[np.uint64]:
    """[clips, frames, K] to packed [clips, frames, words]."""
    frames = clips.reshape(-1, clips.shape[-1])
    packed = [pack(encoder(frames[part])) for part in batches(len(frames), _FRAMES_AT_ONCE)]
    return np.concatenate(packed).reshape(*clips.shape[:2], -1)


def unpack(words: NDArray[np.uint64], dimensions: int) -> NDArray[np.bool_]:
    bits = np.unpackbits(words.view(np.uint8), axis=-1, count=dimensions, bitorder="little")
    return bits.view(bool)


def clip_distances(model: HdModel, vectors: NDArray[np.uint64]) -> NDArray[np.int64]:
    """Packed [clips, frames, words] to [clips, classes]; a clip's class has the least."""
    exemplars, window = pack(exemplar(model.counters)), model.spec.window
    frames = vectors.reshape(-1, vectors.shape[-1])
    parts = batches(len(frames), _WORDS_AT_ONCE // max(exemplars.size, 1))
    each = np.concatenate([distances(frames[part], exemplars) for part in parts])
    each = each.reshape(*vectors.shape[:2], len(exemplars))
    return clip_totals(window_sums(each, window), window)


def bundle_all(
    counters: NDArray[np.int16], vectors: NDArray[np.uint64], limits: tuple[int, int]
) -> NDArray[np.int16]:
    """`bundle` each of the packed `vectors` [N, words] in turn."""
    for part in batches(len(vectors), _FRAMES_AT_ONCE):
        bits = unpack(vectors[part], len(counters))
        if (
            limits[0] + len(bits) <= int(counters.min())
            and int(counters.max()) + len(bits) <= limits[1]
        ):
            # Nothing can saturate, so the order does not matter.
            counters = counters + (2 * bits.sum(axis=0, dtype=np.int16) - len(bits))
        else:
            for vector in bits:
                counters = bundle(counters, vector, limits)
    return counters
