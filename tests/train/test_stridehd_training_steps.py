from importlib.resources import files

import numpy as np
from hypothesis import given
from hypothesis import strategies as st

from hdforge.golden import stridehd as golden
from hdforge.modelfile import load_model
from hdforge.spec.stridehd_training import StrideTraining
from hdforge.train import sampling
from hdforge.train.stridehd import pruning, retraining
from hdforge.train.stridehd.single_pass import make_subsets

label_lists = st.lists(st.integers(0, 5), min_size=1, max_size=80).map(np.array)
generators = st.integers(0, 1000).map(np.random.default_rng)


@given(label_lists, st.floats(0, 0.5), generators)
def test_a_split_uses_each_sample_once_and_trains_on_every_class(labels, share, rng):
    learn, held_out = sampling.split(labels, share, rng)
    assert sorted([*learn, *held_out]) == list(range(len(labels)))
    assert set(labels[learn]) == set(labels)
    assert len(held_out) == sum(int(size * share) for size in np.bincount(labels))


def test_small_classes_are_favoured():
    labels = np.repeat([0, 1, 2], [100, 25, 2])
    assert np.bincount(labels[sampling.evenly(labels, 22)]).tolist() == [10, 10, 2]
    epoch = sampling.balanced_epoch(labels, np.random.default_rng(0))
    assert np.bincount(labels[epoch]).tolist() == [100, 100, 16]


def test_subsets_divide_a_large_class_and_share_a_small_one():
    labels = np.repeat([0, 1], [900, 5])
    members = np.array([one.members for one in make_subsets(labels, 2, StrideTraining(subsets=3))])
    assert members.sum(axis=0).tolist() == [1] * 900 + [3] * 5
    assert members.sum(axis=1).tolist() == [305] * 3


@given(label_lists, generators)
def test_left_out_bits_equal_a_single_pass_without_that_sample(labels, rng):
    subset = make_subsets(labels, 6, StrideTraining(subsets=1, rare_share=0.1))[0]
    addresses = rng.integers(0, 8, (2, 1, len(labels)), np.uint16)
    everyone = np.arange(len(labels))
    counters = subset.counters(addresses, 3)
    entries = pruning._left_out(counters, addresses, everyone, labels, subset.members)
    for sample in everyone:
        subset.members[:] = everyone != sample
        tables = subset.counters(addresses, 3) > 0
        np.testing.assert_array_equal(entries[:, sample], tables[[0, 1], addresses[:, 0, sample]])


@given(generators, st.floats(-1, 1))
def test_loss_change_equals_the_difference_of_two_losses(rng, step):
    labels, weights = rng.integers(0, 4, 1200), rng.random(4)
    scores = rng.integers(0, 9, (1200, 4), np.int32)
    votes = rng.random((3, 1200, 4)) < 0.5

    def loss(logits):
        own = logits[np.arange(len(labels)), labels]
        return (weights[labels] * (np.log(np.exp(logits).sum(axis=1)) - own)).sum()

    changes = pruning._loss_change(votes, pruning._softmax(scores, 0.5), labels, weights, step)
    expected = [loss(0.5 * scores + step * one) - loss(0.5 * scores) for one in votes]
    np.testing.assert_allclose(changes, expected, atol=1e-3)


def test_a_mistake_moves_two_classes_and_counters_saturate():
    counters = np.array([[[[2, 0, -2], [0, 0, 0]]], [[[0, 0, 0], [1, 0, 2]]]], np.int16)
    counters = np.concatenate([counters, counters[:1]])
    counters[2, 0, 0] = 1, -2, 0
    votes_for = np.tile(np.arange(3, dtype=np.uint8), (3, 1))
    addresses = np.array([0, 1, 0], np.uint16).reshape(1, 3, 1, 1)
    updates = retraining._epoch(
        counters, votes_for, 3, addresses, np.array([2]), np.array([0]), 0, 2
    )
    assert updates == 1
    assert counters[:, 0].tolist() == [
        [[1, 0, -1], [0, 0, 0]],
        [[0, 0, 0], [0, 0, 2]],
        [[0, -2, 1], [0, 0, 0]],
    ]


def test_the_shipped_model_classifies_the_shipped_images():
    model = load_model(files("hdforge.shipped") / "fashion-demo.hdm")
    with np.load(files("hdforge.shipped") / "fashion-sample.npz") as sample:
        x, y = sample["x"], sample["y"]
    assert y.tolist() == list(model.spec.classes) * 30
    assert model.table_bits <= 8 * 8192 and model.rows >= 2 and model.levels >= 2
    assert np.mean(np.array(model.spec.classes)[golden.predict(model, x[..., None])] == y) > 0.75
