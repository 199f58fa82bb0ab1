import shutil
from pathlib import Path

import numpy as np
import pytest
from videos import scene, write_backbone, write_video

import hdforge
from hdforge.compiler.system import lay_out_system
from hdforge.data.playback import read_pictures
from hdforge.data.video import read_frames
from hdforge.golden.hd.batch import clip_distances
from hdforge.golden.hd.encoder import Encoder
from hdforge.golden.hydrate import System
from hdforge.train.video.features import Extractor, Stream
from hdforge.train.video.windows import bundled, encode_windows, windows_of

# Only flow tells two-stream's classes apart.
CLASSES = {
    "lrcn": {"blue": {"tint": (0.3, 0.3, 1)}, "red": {"tint": (1, 0.3, 0.3)}},
    "two-stream": {"down": {"move": (1, 0)}, "right": {"move": (0, 1)}},
}
NEW = {"lrcn": {"tint": (0.3, 1, 0.3)}, "two-stream": {"move": (-1, 0)}}
SMALL = {
    "preprocess": "signed",
    "frame_stride": 2,
    "window": 3,
    "features": 32,
    "dimensions": 1024,
    "engine": "small",
    "head_engine": {"preset": "small", "arrays": 1},
}


class Trained:
    def __init__(self, preset, folder):
        self.preset, self.folder, self.path = preset, folder, folder / "model.hdm"
        self.data, self.first, self.second = folder / "data", *CLASSES[preset]
        for label, (name, look) in enumerate(CLASSES[preset].items()):
            for index in range(9):
                path = self.data / ("train" if index < 6 else "test") / name / f"{index}.mkv"
                write_video(path, scene(10 * label + index, frames=12 + index % 3, **look))
        for index in range(4):
            write_video(
                folder / "new" / f"{index}.mkv", scene(50 + index, frames=12, **NEW[preset])
            )
        self.config = SMALL | {"backbone": str(write_backbone(folder / "net.onnx"))}
        self.config |= {"flow_fields": 2, "flow_step": 0.03} if preset == "two-stream" else {}
        self.train(self.path)
        self.model = hdforge.load_model(self.path)

    def train(self, out, data=None, **changes):
        config = self.config | changes
        hdforge.train_model("video", data or self.data, preset=self.preset, config=config, out=out)


@pytest.fixture(scope="module", params=CLASSES)
def trained(request, tmp_path_factory):
    folder = tmp_path_factory.mktemp("video")
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("HDFORGE_CACHE", str(folder / "cache"))
        yield Trained(request.param, folder)


def test_eval_and_predict_find_the_classes(cli, trained):
    assert trained.model.spec.recurrent == (trained.preset == "lrcn")
    evaluated = cli("eval", trained.path, "--data", trained.data).report
    assert (evaluated["samples"], evaluated["accuracy"]) == (6, 1)
    predicted = cli("predict", trained.path, trained.data / "test").report
    assert predicted["predictions"] == [0] * 3 + [1] * 3
    assert cli("info", trained.path).report["backbone_cycles"] > 0


def test_batched_windows_equal_the_system_frame_by_frame(trained):
    model, spec = trained.model, trained.model.spec
    system = System(model, lay_out_system(spec))
    clips = sorted(trained.data.glob("test/*/*"))
    for clip, features in zip(clips, Extractor.of(spec).all(clips), strict=True):
        vectors = encode_windows(spec.head, Encoder(model.classifier), windows_of(features, 3))
        matches = filter(None, system.classify_all(read_frames(clip, spec)))
        distances = clip_distances(model.classifier, vectors)
        expected = [[row.argmin(), *sorted(row)] for row in distances]
        assert [[m.label, m.distance, m.runner_up_distance] for m in matches] == expected


def test_learn_adds_a_class_and_changes_no_other(cli, trained):
    new, spec = trained.folder / "new", trained.model.spec
    assert cli("learn", trained.path, "--label", "new", "--data", new, "--out", "m.hdm").status == 0
    learned = hdforge.load_model("m.hdm")
    assert learned.spec.hd.classes == (*spec.hd.classes, "new")
    assert np.array_equal(learned.spec.counters[:2], spec.counters)
    write_video(Path("unseen.mkv"), scene(99, frames=12, **NEW[trained.preset]))
    predicted = cli("predict", "m.hdm", "unseen.mkv", trained.data / "test").report
    assert predicted["predictions"] == [2] + [0] * 3 + [1] * 3

    # An LSTM's outputs are learned for every window, and an MLP's once for each frame.
    features = Extractor.of(spec).all(sorted(new.iterdir()))
    windows = np.concatenate([windows_of(each, 3 if spec.recurrent else 1) for each in features])
    vectors = encode_windows(spec.head, Encoder(learned.classifier), windows)
    twice = bundled(learned.classifier, vectors, np.full(len(vectors), 2))
    assert np.array_equal(twice.counters[2], 2 * learned.spec.counters[2])


def test_correcting_moves_only_wrong_matches(cli, trained):
    clip = trained.data / "train" / trained.first / "0.mkv"
    words = ["learn", trained.path, "--data", clip, "--correct", "--out", "m.hdm", "--label"]
    assert cli(*words, trained.first).report["vectors_learned"] == 0
    assert cli(*words, trained.second).report["vectors_learned"] > 0


def test_predict_follows_the_activity_and_draws_it(cli, trained):
    parts = [scene(7, frames=16, **look) for look in CLASSES[trained.preset].values()]
    big = [np.pad(picture, [(0, 1), (0, 1), (0, 0)]) for picture in parts[0] + parts[1]]
    write_video(Path("both.mkv"), big)
    outcome = cli("predict", trained.path, "both.mkv", "--annotate", "drawn.mp4")
    (spans,) = outcome.report["activities"]
    assert [span["label"] for span in spans] == [trained.first, trained.second]
    assert (spans[0]["start"], spans[0]["end"], spans[1]["end"]) == (0, spans[1]["start"], 1.28)
    assert 0.6 < spans[0]["end"] < 1 and f"1.28 s\t{trained.second}" in outcome.out
    assert len(list(read_pictures(Path("drawn.mp4")))) == 32

    assert cli("predict", trained.path, "both.mkv", "--annotate", "drawn.mp4").status == 0
    assert cli("predict", trained.path, "drawn.mp4", "--annotate", "both.mkv").refused("exists")
    assert cli("predict", trained.path, "both.mkv", "--annotate", "a.txt").refused(".mp4")
    assert cli("predict", trained.path, trained.data, "--annotate", "a.mp4").refused("one video")


def test_training_again_uses_the_cache_and_gives_the_same_file(trained, tmp_path, monkeypatch):
    moved = shutil.copytree(trained.data, tmp_path / "moved")
    runs, run = [], Stream.run
    monkeypatch.setattr(Stream, "run", lambda *given: runs.append(1) or run(*given))
    trained.train(tmp_path / "again.hdm", moved)
    assert not runs
    assert (tmp_path / "again.hdm").read_bytes() == trained.path.read_bytes()

    # The cache goes by content, so a clip changed under its old name is read again.
    clip = write_video(moved / "train" / trained.first / "0.mkv", scene(77, frames=12))
    list(Extractor.of(trained.model.spec).all([clip]))
    assert runs


def test_like_keeps_the_networks(cli, trained):
    def like(data):
        command = ("train", "video", "--data", data, "--like", trained.path, "--out", "m.hdm")
        assert cli(*command).status == 0
        return hdforge.load_model("m.hdm").spec

    data, counters = shutil.copytree(trained.data / "train", "data"), trained.model.spec.counters
    assert np.array_equal(like(data).counters, counters)
    shutil.copytree(trained.folder / "new", "data/new")
    spec = like(data)
    kept = [spec.hd.classes.index(name) for name in CLASSES[trained.preset]]
    assert len(spec.hd.classes) == 3
    # Only blending lets one class change another's counters.
    assert np.array_equal(spec.counters[kept], counters) == (not spec.training["blend"])


@pytest.mark.parametrize("cause", ["shorter than the model's window", "damaged"])
def test_a_bad_clip_is_named_by_every_verb(cli, trained, cause):
    data = shutil.copytree(trained.data / "train", "data")
    bad = write_video(Path("data", trained.first, "bad.mkv"), scene(0, frames=5))
    if cause == "damaged":
        bad.write_bytes(b"no video")
    for words in [
        ["eval", trained.path, "--data", data],
        ["predict", trained.path, bad],
        ["learn", trained.path, "--label", "x", "--data", bad, "--out", "m.hdm"],
    ]:
        outcome = cli(*words)
        assert outcome.refused(cause) and str(bad) in outcome.err
    with pytest.raises(hdforge.InputError, match=rf"bad\.mkv: .*{cause}"):
        trained.train("m.hdm", data)
    assert not Path("m.hdm").exists()


@pytest.mark.parametrize(
    ("changes", "cause"),
    [
        ({"preprocess": None}, "say how its images are prepared"),
        ({"backbone": "missing.onnx"}, "missing.onnx"),
        ({"engine": "huge"}, "no engine preset 'huge'"),
        ({"head_engine": "lstm"}, "bus_bits must agree"),
    ],
)
def test_bad_settings_are_refused(trained, tmp_path, changes, cause):
    with pytest.raises(hdforge.InputError, match=cause):
        trained.train(tmp_path / "m.hdm", **changes)
