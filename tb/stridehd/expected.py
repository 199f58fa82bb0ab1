"""The golden model's stages, as the numbers that each block's output port should carry."""

import numpy as np
from numpy.typing import NDArray

from hdforge.golden import stridehd as golden
from hdforge.spec.params import index_bits
from hdforge.spec.stridehd import StrideModel
from hdforge.tb.common.words import as_number


def vote_words(model: StrideModel, votes: NDArray[np.bool_]) -> list[int]:
    """One image's [L, P, V] votes as a word for each class."""
    by_column, labels = votes.swapaxes(1, 2), range(len(model.spec.classes))
    return [as_number(by_column[model.votes_for == label].ravel()) for label in labels]


def result_word(label: int, scores: list[int], *, score_bits: int) -> int:
    fields = sum(score << index * score_bits for index, score in enumerate(scores))
    return fields << index_bits(len(scores)) | label


def port_values(model: StrideModel, image: NDArray[np.integer]) -> dict[str, list[int]]:
    """Block name to the values of its output signals, in pipeline order."""
    stages = golden.stages(model, image[None])
    scores = stages.scores[0].tolist()
    return {
        "encoder": stages.addresses[0].ravel().tolist(),
        "associative_memory": [as_number(e) for e in stages.entries.reshape(-1, model.columns)],
        "and_array": vote_words(model, stages.votes[0]),
        "popcount": scores,
        "argmax": [result_word(int(stages.predictions[0]), scores, score_bits=model.score_bits)],
    }
