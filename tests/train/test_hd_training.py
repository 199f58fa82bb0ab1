import numpy as np
import pytest
from hd_models import clusters, random_model

from hdforge.data.dataset import Labelled
from hdforge.data.features import read_clips, read_examples
from hdforge.flows import hd as flow
from hdforge.flows.requests import TrainRequest
from hdforge.modelfile import load_model, save_model
from hdforge.shipped import SAMPLE_IMAGES, shipped_models
from hdforge.spec.errors import InputError
from hdforge.spec.hd_training import HdTraining
from hdforge.train import hd


def saved(path, change=lambda x: x, **shape):
    (x, y), (x_test, y_test) = clusters(**shape), clusters(seed=1, **shape)
    np.savez(path, x_train=change(x), y_train=y, x_test=change(x_test), y_test=y_test)
    return path


def train(data, *, preset=None, like=None, seed=None, **config):
    return flow.train(TrainRequest(data=data, preset=preset, config=config, seed=seed, like=like))


def with_outliers(x):
    return np.where(np.random.default_rng(0).random(x.shape) < 0.02, 1e6, x)


@pytest.mark.parametrize("items", ["generated", "stored"])
@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.astype(np.float16),
        lambda x: np.rint(x + 5).astype(np.uint8),
        lambda x: 1000 + x * np.logspace(-5, 6, 12),
        with_outliers,
    ],
)
def test_defaults_learn_features_of_any_range(tmp_path, change, items):
    data = saved(tmp_path / "d.npz", change)
    save_model(train(data, items=items)[0], tmp_path / "m.hdm")
    assert flow.evaluate(load_model(tmp_path / "m.hdm"), data)["accuracy"] > 0.93


@pytest.mark.parametrize(("preset", "window"), [("lrcn", 12), ("two-stream", 10), (None, 1)])
def test_presets_learn_clips(tmp_path, preset, window):
    noise = np.random.default_rng(0).normal(size=(30, 14, 12))
    data = saved(tmp_path / "d.npz", lambda x: x[:, None] + noise, samples=30)
    model, _ = train(data, preset=preset)
    assert (model.spec.dimensions, model.spec.window) == (4096, window)
    assert flow.evaluate(model, data)["accuracy"] > 0.9


def test_the_least_dimensions_need_no_other_setting(tmp_path):
    assert train(saved(tmp_path / "d.npz"), dimensions=256)[0].counters.shape == (3, 256)


def test_corrections_are_kept_only_if_they_help(tmp_path):
    kept = set()
    for noise in (0.1, 1.5, 2):
        data = saved(tmp_path / "d.npz", samples=300, classes=6, noise=noise)
        plain, corrected = (train(data, dimensions=256, epochs=n)[1] for n in (0, 6))
        gain = corrected["validation_accuracy"] - plain["validation_accuracy"]
        assert gain > 0 if corrected["epochs_kept"] else gain == 0
        kept.add(bool(corrected["epochs_kept"]))
    assert kept == {False, True}


def test_one_sample_a_class_trains_as_learning_does():
    start = random_model(classes=0, counter_bits=3, window=2)
    x = np.random.default_rng(0).integers(0, 256, (2, 40, 7), np.uint8)
    trained = hd.train(Labelled(x, np.arange(2), ("a", "b"), ""), start, HdTraining(epochs=0))
    for name, clip in zip("ab", x, strict=True):
        start, _ = flow.learn(start, label=name, clips=clip[None], correct=False)
    assert np.array_equal(trained.model.counters, start.counters)
    assert (start.counters.min(), start.counters.max()) == (-4, 3)
    assert trained.validation_accuracy is None


def test_the_seed_decides_the_model(tmp_path):
    data = saved(tmp_path / "d.npz")
    first, again, other = (train(data, seed=seed)[0].counters for seed in (1, 1, 2))
    assert np.array_equal(first, again)
    assert not np.array_equal(first, other)


def test_like_keeps_all_but_the_classes(tmp_path):
    first, _ = train(saved(tmp_path / "a.npz"), items="stored", dimensions=512, window=2, seed=3)
    data = saved(tmp_path / "b.npz", classes=4)
    second, _ = train(data, like=first)
    for name in ("positions", "level_vectors", "offset", "scale"):
        assert np.array_equal(getattr(first, name), getattr(second, name))
    assert (second.spec.window, second.spec.seed, second.counters.shape) == (2, 3, (4, 512))
    assert flow.evaluate(second, data)["accuracy"] > 0.9


def test_predict_reports_distances_for_clips_of_any_length(tmp_path):
    x = np.arange(21, dtype=np.uint8).reshape(1, 3, 7) * 12
    paths = [tmp_path / "frame.npy", tmp_path / "clip.npy"]
    np.save(paths[0], x[0, 0])
    np.save(paths[1], x)
    with pytest.raises(InputError, match="no class yet"):
        flow.predict(random_model(classes=0), paths)
    model, _ = flow.learn(random_model(classes=0), label="one", clips=x[:, :1], correct=False)
    report = flow.predict(model, paths)
    assert report["distances"][0] == 0 < report["distances"][1]
    assert report["runner_up_distances"] == [None, None]
    opposed = model.with_classes(
        ["other", "one"], np.concatenate([-model.counters, model.counters])
    )
    report = flow.predict(opposed, paths[:1])
    assert (report["predictions"], report["runner_up_distances"]) == ([1], [256])


def test_correcting_learns_only_from_wrong_matches(tmp_path):
    data = saved(tmp_path / "d.npz", noise=0.1)
    model, _ = train(data, dimensions=512, counter_bits=3)
    clips = read_examples(data, model, "0")
    assert flow.learn(model, label="0", clips=clips, correct=True)[1]["frames_learned"] == 0
    moved, report = flow.learn(model, label="1", clips=clips, correct=True)
    assert 0 < report["frames_learned"] < len(clips)
    assert flow.evaluate(moved, data)["recall"]["0"] < 0.5
    with pytest.raises(InputError, match="no class 'new'"):
        flow.learn(model, label="new", clips=clips, correct=True)


def test_the_shipped_model_learns_its_missing_class():
    model = load_model(shipped_models()["fashion-hd"])
    boots = read_examples(SAMPLE_IMAGES, model, "Ankle boot")
    assert (len(model.spec.classes), boots.shape) == (9, (30, 1, 784))
    assert np.array_equal(
        read_clips(SAMPLE_IMAGES, model).x.ravel(), np.load(SAMPLE_IMAGES)["x"].ravel()
    )
    model, report = flow.learn(model, label=" Ankle boot", clips=boots[:10], correct=False)
    assert (report["new_class"], model.spec.classes[-1]) == (True, "Ankle boot")
    report = flow.evaluate(model, SAMPLE_IMAGES)
    assert min(report["accuracy"], report["recall"]["Ankle boot"]) > 0.6
