import numpy as np
import pytest

from hdforge.data.annotate import _drawn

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
