import dataclasses
import io
import json
import zipfile

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from stridehd_models import random_model

from hdforge import InputError
from hdforge.files import atomic_write
from hdforge.modelfile import load_model, save_model

MODEL = random_model(pool=(2, 1), placements=((0, 0), (1, 1)), columns=2)


def same(a, b):
    arrays = [field.name for field in dataclasses.fields(a) if field.name != "spec"]
    return a.spec == b.spec and all(np.array_equal(getattr(a, n), getattr(b, n)) for n in arrays)


@pytest.fixture(scope="module")
def saved(tmp_path_factory):
    path = tmp_path_factory.mktemp("models") / "model.hdm"
    save_model(MODEL, path)
    return path


def rewritten(saved, folder, name, change):
    with zipfile.ZipFile(saved) as old, zipfile.ZipFile(folder / "new.hdm", "w") as new:
        for member in old.namelist():
            new.writestr(member, change(old.read(member)) if member == name else old.read(member))
    return folder / "new.hdm"


def test_a_model_comes_back_whole_and_saves_to_the_same_bytes(saved, tmp_path):
    assert same(load_model(saved), MODEL)
    save_model(load_model(saved), tmp_path / "again.hdm")
    assert (tmp_path / "again.hdm").read_bytes() == saved.read_bytes()


@given(st.floats(0, 0.999))
def test_a_truncated_file_is_refused(saved, share):
    content, path = saved.read_bytes(), saved.with_name("cut.hdm")
    path.write_bytes(content[: int(share * len(content))])
    with pytest.raises(InputError, match="damaged"):
        load_model(path)


def test_no_altered_byte_gives_another_model(saved, tmp_path):
    content, path, refused = saved.read_bytes(), tmp_path / "altered.hdm", 0
    for at in range(len(content)):
        path.write_bytes(content[:at] + bytes([content[at] ^ 0x55]) + content[at + 1 :])
        try:
            assert same(load_model(path), MODEL)
        except InputError:
            refused += 1
    assert refused > len(content) / 2


def test_a_newer_file_is_refused(saved, tmp_path):
    def newer(text):
        return json.dumps(json.loads(text) | {"version": 999})

    with pytest.raises(InputError, match="newer hdforge"):
        load_model(rewritten(saved, tmp_path, "model.json", newer))


def test_a_pickled_array_is_refused(saved, tmp_path):
    pickled = io.BytesIO()
    np.save(pickled, np.array([{}], object))
    with pytest.raises(InputError, match="damaged"):
        load_model(rewritten(saved, tmp_path, "taps.npy", lambda _: pickled.getvalue()))


def test_an_interrupted_write_leaves_the_old_file(tmp_path):
    path = tmp_path / "model.hdm"
    path.write_bytes(b"old")
    with pytest.raises(KeyboardInterrupt), atomic_write(path) as file:
        file.write(b"new")
        raise KeyboardInterrupt
    assert [(p.name, p.read_bytes()) for p in tmp_path.iterdir()] == [("model.hdm", b"old")]
