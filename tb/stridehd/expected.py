"""The golden model's stages, as the numbers that each block's output port should carry."""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden import stridehd as golden
from hdforge.spec.params import index_bits
from hdforge.spec.stridehd import StrideModel


def _number(bits: NDArray[np.bool_]) -> int:
    return int.from_bytes(np.packbits(bits, bitorder="little").tobytes(), "little")


def result_word(label: int, scores: list[int], *, score_bits: int) -> int:
    fields = sum(score << index * score_bits for index, score in enumerate(scores))
    return fields << index_bits(len(scores)) | label


def port_values(model: StrideModel, image: NDArray[np.integer]) -> dict[str, list[int]]:
    """Block name to the values of its output signals, in pipeline order."""
    stages = golden.stages(model, image[None])
    by_column = stages.votes[0].swapaxes(1, 2)
    scores = stages.scores[0].tolist()
    return {
        "encoder": stages.addresses[0].ravel().tolist(),
        "associative_memory": [_number(e) for e in stages.entries.reshape(-1, model.columns)],
        "and_array": [_number(by_column[model.votes_for == c].ravel()) for c in range(len(scores))],
        "popcount": scores,
        "argmax": [result_word(int(stages.predictions[0]), scores, score_bits=model.score_bits)],
    }
