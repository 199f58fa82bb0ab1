import gzip
import os
import struct
from pathlib import Path

import numpy as np
import pytest
from PIL import Image

from hdforge.data.images import read_test_images, read_training_images, read_unlabelled_images
from hdforge.spec.errors import InputError
from hdforge.spec.image import ImageSpec

RGB = np.random.default_rng(0).integers(0, 256, (4, 5, 7, 3), dtype=np.uint8)
GREY = RGB[..., 0]
LABELS = np.array([2, 2, 10, 10], dtype=np.uint8)
GREY_SPEC, RGB_SPEC = ImageSpec(height=5, width=7), ImageSpec(height=5, width=7, channels=3)


def write_idx(path, values):
    data = struct.pack(f">HBB{values.ndim}I", 0, 8, values.ndim, *values.shape) + values.tobytes()
    path.write_bytes(gzip.compress(data) if path.suffix == ".gz" else data)
    return path


def save_plain(values, path):
    Image.fromarray(values).save(path)


def save_rotated(values, path):
    exif = Image.Exif()
    exif[0x0112] = 6
    Image.fromarray(np.rot90(values)).save(path, exif=exif)


def save_as(mode):
    return lambda values, path: Image.fromarray(values).convert(mode).save(path)


def write_folders(root, images=GREY, labels=LABELS, save=save_plain):
    for index, (values, label) in enumerate(zip(images, labels, strict=True)):
        (root / str(label)).mkdir(parents=True, exist_ok=True)
        save(values, root / str(label) / f"{index}.PNG")
    return root


def write_npz(folder, x):
    np.savez(folder / "set.npz", x=x, y=LABELS)
    return folder / "set.npz"


def assert_clean(path, images=GREY[..., None]):
    training, spec = read_training_images(path)
    assert spec == ImageSpec(height=5, width=7, channels=images.shape[3], peak=images.max())
    for data in (training, read_test_images(path, spec)):
        assert data.x.dtype == np.uint8 and data.x.flags.c_contiguous
        assert np.array_equal(data.x, images)
        assert (data.classes, data.y.tolist()) == (("2", "10"), [0, 0, 1, 1])


@pytest.mark.parametrize(
    "name", ["{}-{}-idx{}-ubyte", "{}-{}.idx{}-ubyte", "e-{}-{}-idx{}-ubyte.gz"]
)
def test_idx(tmp_path, name):
    for part, count in (("train", 4), ("t10k", 3)):
        write_idx(tmp_path / name.format(part, "images", 3), GREY[:count])
        write_idx(tmp_path / name.format(part, "labels", 1), LABELS[:count])
    assert_clean(tmp_path / name.format("train", "images", 3))
    assert len(read_training_images(tmp_path)[0].x) == 4
    assert len(read_test_images(tmp_path, GREY_SPEC).x) == 3
    (tmp_path / name.format("t10k", "labels", 1)).unlink()
    with pytest.raises(InputError, match=r"t10k.*no labels file"):
        read_test_images(tmp_path, GREY_SPEC)


@pytest.mark.parametrize("name", ["images-idx3-ubyte", "images-idx3-ubyte.gz"])
def test_idx_cut_anywhere_is_refused(tmp_path, name):
    path = write_idx(tmp_path / name, GREY)
    whole = path.read_bytes()
    for length in range(len(whole)):
        path.write_bytes(whole[:length])
        with pytest.raises(InputError, match=f"{name}: truncated"):
            read_training_images(tmp_path)


@pytest.mark.parametrize(
    ("count", "message"), [(1 << 31, "limit of 4 GiB"), (1 << 22, "truncated")]
)
def test_an_idx_header_is_not_trusted(tmp_path, count, message):
    (tmp_path / "images-idx3-ubyte").write_bytes(struct.pack(">HBB3I", 0, 8, 3, count, 28, 28))
    with pytest.raises(InputError, match=message):
        read_training_images(tmp_path)


@pytest.mark.parametrize("x", [GREY, GREY[:, None], GREY[..., None] / 255, np.asfortranarray(GREY)])
def test_grey_arrays(tmp_path, x):
    assert_clean(write_npz(tmp_path, x))


@pytest.mark.parametrize(
    "x", [RGB, RGB.transpose(0, 3, 1, 2) / 255, np.insert(RGB, 3, 255, axis=3)]
)
def test_colour_arrays(tmp_path, x):
    assert_clean(write_npz(tmp_path, x), RGB)


@pytest.mark.parametrize(
    "save",
    [
        save_plain,
        save_rotated,
        *map(save_as, ["RGB", "RGBA", "LA", "P"]),
        lambda values, path: save_plain(values.astype(np.uint16) * 257, path),
    ],
)
def test_image_files_as_people_save_them(tmp_path, save):
    write_folders(tmp_path, save=save)
    (tmp_path / ".git").mkdir()
    for litter in ("2/._0.PNG", "2/Thumbs.db", "README.txt"):
        (tmp_path / litter).write_text("litter")
    assert_clean(tmp_path)
    save_plain(GREY[0], tmp_path / "2/0.PNG")
    assert_clean(tmp_path)


def test_grey_files_among_colour_ones(tmp_path):
    save_plain(GREY[0], write_folders(tmp_path, RGB) / "2/0.PNG")
    expected = RGB.copy()
    expected[0] = GREY[0, ..., None]
    assert_clean(tmp_path, expected)


def test_parts_of_a_folder(tmp_path):
    assert_clean(write_folders(tmp_path / "Train").parent)
    (tmp_path / "test").mkdir()
    with pytest.raises(InputError, match="test: no data set here"):
        read_test_images(tmp_path, GREY_SPEC)
    write_folders(tmp_path / "test", GREY[3:], LABELS[3:])
    classes = read_training_images(tmp_path)[0].classes
    assert read_test_images(tmp_path, GREY_SPEC).relabel(classes).tolist() == [1]


def test_train_can_be_a_class(tmp_path):
    write_folders(tmp_path, labels=["car", "car", "train", "train"])
    assert read_training_images(tmp_path)[0].classes == ("car", "train")


@pytest.mark.parametrize(
    ("spoil", "message"),
    [
        (lambda path: save_plain(GREY[0].T, path), r"1\.PNG: is 7 high by 5 wide, but"),
        (lambda path: path.write_text("text"), r"1\.PNG: damaged"),
        (lambda path: path.write_bytes(path.read_bytes()[:60]), r"1\.PNG: cannot decode"),
        (lambda path: Image.new("RGBA", (7, 5)).save(path), r"1\.PNG: has transparent"),
        (lambda path: Image.new("L", (5000, 1)).save(path), r"1\.PNG: .* limit of 4096"),
        (lambda path: save_plain(GREY[0].astype("u2") * 16, path), r"1\.PNG: a 16-bit image"),
        (lambda path: (path.parents[1] / "cats").mkdir(), "cats: this class is empty"),
    ],
)
def test_a_bad_folder_names_the_file(tmp_path, spoil, message):
    spoil(write_folders(tmp_path) / "2/1.PNG")
    with pytest.raises(InputError, match=message):
        read_training_images(tmp_path)


def test_only_lossless_changes_of_shape_are_made(tmp_path):
    tripled = GREY[..., None].repeat(3, axis=3)
    assert np.array_equal(read_test_images(write_npz(tmp_path, GREY), RGB_SPEC).x, tripled)
    for x in (tripled, GREY.reshape(4, -1)):
        assert np.array_equal(read_test_images(write_npz(tmp_path, x), GREY_SPEC).x[..., 0], GREY)
    for x, message in ((RGB, "has colour"), (GREY[:, :4], "4 high by 7 wide, but the model")):
        with pytest.raises(InputError, match=message):
            read_test_images(write_npz(tmp_path, x), GREY_SPEC)


def test_the_training_peak_is_checked(tmp_path):
    path = write_npz(tmp_path, GREY // 128)
    with pytest.raises(InputError, match=r"set\.npz: pixels reach 1"):
        read_test_images(path, ImageSpec(height=5, width=7, peak=255))
    with pytest.raises(InputError, match=r"set\.npz: pixels reach 1"):
        read_unlabelled_images([path], ImageSpec(height=5, width=7, peak=255))


def test_unlabelled_input_keeps_its_order(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    save_plain(GREY[3], "a.png")
    np.save("one.npy", GREY[1] / 255)
    write_npz(Path(), GREY)
    write_idx(Path("idx"), GREY[:2])
    write_folders(Path("dir"))
    pixels, names = read_unlabelled_images(["one.npy", "a.png", "idx", "dir", "set.npz"], GREY_SPEC)
    assert np.array_equal(pixels[..., 0], GREY[[1, 3, 0, 1, 0, 1, 2, 3, 0, 1, 2, 3]])
    assert names[:5] == ["one.npy[0]", "a.png", "idx[0]", "idx[1]", "dir/2/0.PNG"]
    assert names[-1] == "set.npz[3]"


@pytest.mark.full
@pytest.mark.parametrize("name", ["mnist", "kmnist", "fashion-mnist"])
def test_real_idx_sets(name):
    path = Path(os.environ["HDFORGE_DATA"], name)
    training, spec = read_training_images(path)
    assert training.x.shape == (60000, 28, 28, 1) and training.classes == tuple("0123456789")
    assert len(read_test_images(path, spec).y) == 10000


def test_a_dark_picture_is_scaled_like_the_others_beside_it(tmp_path):
    for name, value in (("dark", 200), ("light", 60_000)):
        (tmp_path / name).mkdir()
        Image.fromarray(np.full((5, 7), value, np.uint16)).save(tmp_path / name / "a.png")
    unlabelled, _ = read_unlabelled_images([tmp_path], GREY_SPEC)
    assert np.array_equal(unlabelled, read_test_images(tmp_path, GREY_SPEC).x)
