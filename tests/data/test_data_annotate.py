import numpy as np
import pytest
from videos import write_video

from hdforge.data.annotate import _drawn, write_annotated
from hdforge.data.playback import read_pictures

GREY = np.full((200, 300, 3), 128, np.uint8)


@pytest.mark.parametrize("labels", ["éè?", "ếệ?", "αβ?", "跑走?"])
def test_each_letter_is_drawn_as_no_other(labels):
    assert len({_drawn(GREY, label).tobytes() for label in labels}) == len(labels)


@pytest.mark.parametrize("side", [1, 16, 200])
def test_a_long_label_stays_at_the_top_of_any_picture(side):
    picture = GREY[:side, :side]
    drawn = _drawn(picture, "Ελλάδα " * 5)
    assert (drawn[0, 0] != 128).all() and (drawn[side // 2 + 1 :] == 128).all()
    assert (GREY == 128).all() and (side < 200 or (drawn[:, -1] == 128).all())


@pytest.mark.parametrize(
    ("given", "written"),
    [((28, 28), (196, 196)), ((180, 200), (180, 200)), ((60, 900), (120, 1800))],
)
def test_a_tiny_clip_is_enlarged_for_its_label(tmp_path, given, written):
    clip = write_video(tmp_path / "a.mkv", [np.zeros((*given, 3), np.uint8)])
    write_annotated(tmp_path / "b.mp4", clip, ["Sneaker"])
    (picture,) = read_pictures(tmp_path / "b.mp4")
    assert picture.shape[:2] == written
    assert (picture > 100).any(axis=(1, 2)).sum() >= 5
