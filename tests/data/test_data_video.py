from fractions import Fraction
from pathlib import Path

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from videos import scene, texture, write_video

from hdforge.data.clips import clip_files, example_clips
from hdforge.data.flow import STILL, flow_field
from hdforge.data.moving import moving_clip
from hdforge.data.playback import read_pictures
from hdforge.data.video import Sampling
from hdforge.spec.errors import InputError
from hdforge.spec.geometry import Shape

IMAGE = Shape(16, 16, 3)


def numbered(count):
    """Each picture's brightness is its index."""
    return [np.full((16, 16, 3), index, np.uint8) for index in range(count)]


def numbers(pictures):
    return [int(picture[0, 0, 0]) for picture in pictures]


@given(st.integers(1, 30), st.integers(1, 5), st.integers(0, 6), st.integers(1, 4))
def test_counts_and_positions_agree_with_the_frames(
    tmp_path_factory, length, stride, fields, window
):
    path = write_video(tmp_path_factory.mktemp("clip") / "a.mkv", numbered(length))
    sampling = Sampling(image=IMAGE, stride=stride, fields=fields, step=1)
    frames = list(sampling.frames(path))
    assert numbers(f.pixels for f in frames) == [*map(sampling.position, range(len(frames)))]
    assert [f.clip_start for f in frames] == [index == 0 for index in range(len(frames))]
    assert all(f.flow.shape == (16, 16, 2 * fields) if fields else f.flow is None for f in frames)
    if len(frames) >= window:
        assert sampling.count(path, window) == len(frames)
    else:
        with pytest.raises(InputError, match=r"a\.mkv: .* shorter than the model's window"):
            sampling.count(path, window)


@pytest.mark.parametrize("rate", [5, 24, 25, Fraction(30000, 1001), 50, 120])
def test_any_rate_is_read_at_25_frames_a_second(tmp_path, rate):
    shown = numbers(
        read_pictures(write_video(tmp_path / "a.mkv", numbered(round(2 * rate)), rate=rate))
    )
    assert len(shown) == 50
    middles = (np.arange(50) + 0.5) / 25 * float(rate)
    assert np.abs(shown - (middles - 0.5)).max() <= 0.6


def test_a_variable_rate_follows_the_time_stamps(tmp_path):
    path = write_video(tmp_path / "a.mkv", numbered(4), times=[0, 40, 200, 240])
    assert numbers(read_pictures(path))[:7] == [0, 1, 1, 1, 1, 2, 3]


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("turns", range(4))
def test_the_display_matrix_is_applied(tmp_path, turns, mirrored):
    stored = texture(0, 16, 32)
    path = write_video(
        tmp_path / "a.mov",
        [stored] * 2,
        codec="png",
        prepare=lambda stream: stream.set_display_rotation(90 * turns, hflip=mirrored),
    )
    shown = np.rot90(stored, turns)[:, :: -1 if mirrored else 1]
    assert np.array_equal(next(read_pictures(path)), shown)


def test_wide_pixels_are_stretched(tmp_path):
    def widen(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(2)

    path = write_video(tmp_path / "a.mp4", numbered(2), codec="h264", prepare=widen)
    assert next(read_pictures(path)).shape == (16, 32, 3)


@given(st.integers(1, 70), st.integers(1, 70), st.sampled_from([1, 3]), st.sampled_from([None, 20]))
def test_any_size_fits(rows, columns, channels, resize):
    sampling = Sampling(image=Shape(12, 16, channels), resize=resize, stride=1)
    fitted = sampling.fit(np.full((rows, columns, 3), 77, np.uint8))
    assert fitted.shape == (12, 16, channels) and (fitted == 77).all()


def test_the_centre_is_kept_in_the_networks_channel_order(tmp_path):
    picture = np.zeros((32, 96, 3), np.uint8)
    picture[:, 32:64] = (10, 20, 30)
    path = write_video(tmp_path / "a.mkv", [picture])
    (frame,) = Sampling(image=IMAGE, stride=1, bgr=True).frames(path)
    assert (frame.pixels == (30, 20, 10)).all()


def test_flow_is_the_subjects_movement_without_the_cameras():
    before, after = scene(0, frames=2, move=(-1, 2), side=128)
    for panned in (after, np.roll(after, 3, axis=1)):
        field = (flow_field(before, panned, step=0.25).astype(int) - STILL) / 4
        assert np.median(field[48:80, 48:80], axis=(0, 1)) == pytest.approx([2, -1], abs=0.3)
        assert np.median(np.abs(field[:16])) == 0


def test_a_clip_that_ends_before_its_header_says_is_named(tmp_path):
    path = write_video(tmp_path / "a.mkv", [texture(seed, 64, 64) for seed in range(50)])
    assert Sampling(image=IMAGE, stride=1).count(path, 1) == 50
    path.write_bytes(path.read_bytes()[: path.stat().st_size // 2])
    with pytest.raises(InputError, match=r"a\.mkv: is cut off, after .* of its 2.00 seconds"):
        Sampling(image=IMAGE, stride=1).count(path, 1)


@pytest.mark.parametrize(
    "damage", ["empty", "text", "cut", "cut with its index first", "overwritten"]
)
def test_a_damaged_clip_is_named(tmp_path, damage):
    def index_first(stream):
        stream.container.container_options["movflags"] = "frag_keyframe+empty_moov"

    path = write_video(
        tmp_path / "a.mp4",
        [texture(seed, 64, 64) for seed in range(20)],
        codec="h264",
        prepare=index_first if "index" in damage else None,
    )
    whole = path.read_bytes()
    half = len(whole) // 2
    contents = {
        "empty": b"",
        "text": b"hello",
        "overwritten": whole[:half] + bytes(2000) + whole[half + 2000 :],
    }
    path.write_bytes(contents.get(damage, whole[:half]))
    with pytest.raises(InputError, match=r"a\.mp4: not a video, or a damaged one"):
        Sampling(image=IMAGE, stride=1).count(path, 1)


@pytest.mark.parametrize(("width", "aspect"), [(8200, 1), (64, 200)])
def test_a_frame_past_the_limit_is_refused(tmp_path, width, aspect):
    def stretch(stream):
        stream.codec_context.sample_aspect_ratio = Fraction(aspect)

    pictures = [np.zeros((256, width, 3), np.uint8)]
    path = write_video(tmp_path / "a.mov", pictures, codec="png", prepare=stretch)
    with pytest.raises(InputError, match=f"{width * aspect} wide is past the limit of 8192"):
        next(read_pictures(path))


def test_a_name_with_a_colon_is_a_file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    assert numbers(read_pictures(write_video(Path("take:1.mkv"), numbered(2)))) == [0, 1]


def test_clips_are_found_in_files_folders_and_data_sets(tmp_path):
    names = ["train/run/2.mp4", "train/run/10.MOV", "train/sit/1.mp4", "test/run/3.mp4"]
    paths = [tmp_path / name for name in names]
    for path in [*paths, tmp_path / "train/run/notes.txt", tmp_path / "train/run/._2.mp4"]:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    assert clip_files(tmp_path) == paths[3:]
    assert clip_files(paths[0]) == example_clips(paths[0], "new") == paths[:1]
    assert example_clips(tmp_path, "run") == example_clips(paths[0].parent, "new") == paths[:2]
    with pytest.raises(InputError, match="has no folder 'new'"):
        example_clips(tmp_path, "new")


def test_a_moving_clip_moves_its_image():
    image = np.zeros((28, 28), np.uint8)
    image[14, 14] = 9
    clip = moving_clip(image, frames=8, seed=1)
    assert clip.shape == (8, 28, 28, 1) and (clip.sum((1, 2, 3)) == 9).all()
    assert len({frame.argmax() for frame in clip}) > 1


@pytest.mark.parametrize("rate", [10, 25, 60])
def test_a_stride_picks_the_same_pictures_as_slicing(rate, tmp_path):
    path = write_video(tmp_path / "a.mkv", numbered(rate), rate=rate)
    every = numbers(read_pictures(path))
    assert numbers(read_pictures(path, first=2, stride=3)) == every[2::3]
