from dataclasses import replace
from itertools import product

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stridehd_models import random_model

from hdforge import InputError
from hdforge.golden import stridehd as golden

small = st.integers(1, 3)


def scores_by_definition(model, image):
    tall, wide = model.spec.pool
    scores = [0] * len(model.spec.classes)
    for pattern, (dy, dx) in product(range(model.patterns), model.placements):
        votes = [True] * model.columns
        for row in range(model.rows):
            address = 0
            for plane, y, x in model.taps[pattern, row] + (0, dy, dx):
                channel, level = divmod(plane, model.levels)
                block = image[y * tall : (y + 1) * tall, x * wide : (x + 1) * wide, channel]
                address = 2 * address + int(block.max() > model.thresholds[channel, level])
            votes = votes & model.tables[pattern, row, address]
        for label, vote in zip(model.votes_for[pattern], votes, strict=True):
            scores[label] += int(vote)
    return scores


@given(
    st.builds(
        random_model,
        height=st.integers(4, 9),
        width=st.integers(4, 9),
        channels=st.sampled_from([1, 3]),
        pixel_bits=st.sampled_from([8, 16]),
        levels=small,
        pool=st.tuples(small, small),
        rows=small,
        address_bits=st.integers(1, 10),
        placements=st.sampled_from([((0, 0),), ((0, 1), (1, 0), (1, 1))]),
        columns=st.none() | small,
        seed=st.integers(0, 99),
    )
)
def test_scores_follow_the_definition(model):
    image = model.spec.image
    noise = np.random.default_rng(0).random((3, *image.shape)) ** 3
    images = (noise * image.max_value).astype(image.dtype)
    assert golden.scores(model, images).tolist() == [scores_by_definition(model, i) for i in images]


def test_a_tie_goes_to_the_lowest_class():
    model = random_model(classes=4)
    tables = np.ones_like(model.tables)
    tables[..., 0] = False
    stages = golden.stages(replace(model, tables=tables), np.zeros((1, 7, 5, 1), np.uint8))
    assert stages.scores.tolist() == [[0, 5, 5, 5]]
    assert stages.predictions.tolist() == [1]


@pytest.mark.parametrize(
    ("field", "change", "message"),
    [
        ("taps", lambda taps: taps + 7, "tap lies outside"),
        ("placements", lambda placements: placements - 1, "tap lies outside"),
        ("thresholds", lambda thresholds: thresholds + 256, "threshold lies outside"),
        ("votes_for", lambda labels: labels + 1, "unknown class"),
        ("tables", lambda tables: tables[:, :, :4], "disagree"),
        ("tables", lambda tables: tables.astype(float), "wrong shape or type"),
    ],
)
def test_an_inconsistent_model_is_refused(field, change, message):
    model = random_model()
    with pytest.raises(InputError, match=message):
        replace(model, **{field: change(getattr(model, field))})
