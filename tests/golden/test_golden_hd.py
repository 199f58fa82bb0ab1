from dataclasses import replace

import numpy as np
import pytest
from hd_models import random_model
from hypothesis import given
from hypothesis import strategies as st

from hdforge.golden.hd.batch import bundle_all, clip_distances, encode_clips, unpack
from hdforge.golden.hd.classifier import Classifier
from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.hd.item_memory import item_vectors
from hdforge.golden.hd.learner import bundle
from hdforge.golden.hd.nearest import nearest
from hdforge.golden.hd.search import pack
from hdforge.spec.errors import InputError

seeds = st.integers(0, 1000)
models = st.builds(
    random_model,
    features=st.integers(1, 40),
    dimensions=st.integers(256, 400),
    window=st.integers(1, 4),
    levels=st.sampled_from([2, 4, 16]),
    items=st.sampled_from(["generated", "stored"]),
    classes=st.integers(1, 5),
    seed=seeds,
)


def frames_for(model, *shape):
    rng = np.random.default_rng(model.spec.seed)
    return rng.integers(0, 256, (*shape, model.spec.features), np.uint8)


def by_definition(model, frames):
    positions, levels = item_vectors(model)
    ones = [(positions ^ levels[f.astype(int) * len(levels) // 256]).sum(axis=0) for f in frames]
    return 2 * np.array(ones) > len(positions)


def vectors(count, seed=0):
    return np.random.default_rng(seed).random((count, 256)) < 0.5


@given(models, st.sampled_from([1, 5, 257]))
def test_the_encoder_is_the_majority_of_position_xor_level(model, count):
    frames = frames_for(model, count)
    assert np.array_equal(Encoder(model)(frames), by_definition(model, frames))


@pytest.mark.parametrize(("items", "features"), [("generated", 2048), ("stored", 33)])
def test_the_encoder_is_exact_with_every_level(items, features):
    model = random_model(features=features, dimensions=4096, levels=256, items=items)
    frames = frames_for(model, 2)
    assert np.array_equal(Encoder(model)(frames), by_definition(model, frames))


def test_a_majority_tie_gives_zero():
    model = random_model(features=2, items="stored")
    model = replace(model, positions=np.stack([model.positions[0], ~model.positions[0]]))
    assert not Encoder(model)(np.array([[9, 9], [255, 255]], np.uint8)).any()


def test_generated_positions_are_unrelated_and_levels_drift_apart():
    positions, levels = item_vectors(random_model(features=64, dimensions=4096, levels=16))
    apart = (positions[:, None] ^ positions).mean(axis=-1)[np.triu_indices(64, 1)]
    assert np.abs(apart - 0.5).max() < 0.06
    assert np.allclose((levels ^ levels[0]).mean(axis=1), np.arange(16) / 15, atol=0.005)


@given(models, st.integers(1, 6))
def test_batch_distances_are_those_of_the_steps(model, length):
    clips, encoder, classifier = frames_for(model, 3, length), Encoder(model), Classifier(model)
    totals = clip_distances(model, encode_clips(encoder, clips))
    for clip, total in zip(clips, totals, strict=True):
        steps = [classifier.step(v, clip_start=i == 0) for i, v in enumerate(encoder(clip))]
        counted = [step for step in steps if step.match.full] or steps[-1:]
        assert np.array_equal(total, sum(step.sums for step in counted))
        assert len(counted) > 1 or total.argmin() == counted[0].match.label


@given(st.integers(2, 16), st.sampled_from([0, 1, 30, 1100]), st.floats(0, 1), seeds)
def test_bundling_saturates_frame_by_frame(bits, count, start, seed):
    low, high = limits = random_model(counter_bits=bits).spec.counter_range
    rng = np.random.default_rng(seed)
    frames = rng.random((count, 70)) < rng.random(70)
    one_by_one = counters = np.full(70, round(low + start * (high - low)), np.int16)
    expected = counters.astype(int)
    for vector in frames:
        expected = (expected + 2 * vector - 1).clip(low, high)
        one_by_one = bundle(one_by_one, vector, limits)
    at_once = bundle_all(counters, pack(frames), limits)
    assert at_once.dtype == np.int16
    assert at_once.tolist() == one_by_one.tolist() == expected.tolist()
    assert np.array_equal(unpack(pack(frames), 70), frames)


def test_a_distance_tie_goes_to_the_lowest_class():
    assert nearest(np.array([5, 3, 3, 3])) == ((1, 3), (2, 3))
    assert nearest(np.array([5])) == ((0, 5), (None, None))


def test_a_half_learned_class_is_not_matched():
    classifier, [vector] = Classifier(random_model(classes=0)), vectors(1)
    classifier.start_learning("new")
    assert [classifier.step(vector).match.label for _ in range(2)] == [None, None]
    assert classifier.model().spec.classes == ()
    classifier.stop_learning()
    match = classifier.step(vector).match
    assert (match.label, match.distance, match.runner_up) == (0, 0, None)


def test_a_correction_moves_a_frame_from_the_wrong_class_to_the_right_one():
    [vector] = vectors(1)
    signs = np.where(vector, 1, -1)
    counters = np.outer([3, -3, -2], signs).astype(np.int16)
    classifier = Classifier(replace(random_model(), counters=counters))
    classifier.start_correcting("class 1")
    assert [classifier.step(vector).match.learned for _ in range(2)] == [True, True]
    assert np.array_equal(classifier.model().counters, np.outer([1, -1, -2], signs))


def test_a_full_class_table_is_an_error():
    with pytest.raises(InputError, match="table is full"):
        Classifier(random_model(classes=256)).start_learning("one more")
