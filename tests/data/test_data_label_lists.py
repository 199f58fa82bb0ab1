"""The labels and the image files of a compiled network."""

import numpy as np
import pytest
from PIL import Image

from hdforge.data.tensors import read_labelled_samples, read_samples
from hdforge.spec.errors import InputError
from hdforge.spec.nnpe import Preprocessing

CLASSES = ("=oak", "pine, tall", "café")
SHAPE, RAW = (1, 2, 3), Preprocessing(channels_first=True, mean=(0,), std=(1 / 255,))
FORMS = {
    "no header": 'a.png,café\nb.JPG,"pine, tall"\n',
    "bom, crlf and semicolons": "\ufefffile;label\r\na.png;café\r\nb.JPG;pine, tall\r\n",
    "commas in every row": "a.png;2,0\nb.JPG;1,0\n",
    "title and empty rows": "Trees, 2024\n\nfile\tkind\n\t\na.png\t2\n\nb.JPG\t1\n",
    "label first": "2,a.png\n1,b.JPG\n",
    "exponents": "a.png,2.00E+00\nb.JPG,1.0\n",
    "extra columns": 'id,file,width,Label,notes\n0,a.png,0,2,\n1,b.JPG,0,1,"two\nlines"\n',
    "label before class": "file,class,label\na.png,conifer,2\nb.JPG,conifer,1\n",
    "pandas index": ",file,kind\n0,a.png,2\n1,b.JPG,1\n",
    "trailing delimiter": "a.png,2,\nb.JPG,1,\n",
}
FAULTS = {
    "a.png,2,0\nb.JPG,1,1": "could be in column 2 or 3",
    "file,kind,site\na.png,2,0": "name one column 'label'",
    "file,label,site\na.png,,0\nb.JPG,,1": "line 2: 'a.png' has no label",
    "a.png,2\nb.JPG,pine, tall": "line 2: has too many cells",
    "a.png,2\nb.JPG,": "line 2: 'b.JPG' has no label",
    "a.png,2\nTotal,2": "line 2: 'Total' is not an image",
    'a.png,"ca\nfé"': "line 2: .*not printable",
    "a\0.png,2": "line 1: .* is not an image",
    "a.png,b.png,2": "several image files",
    "a.png\nb.JPG": "no labels",
    "file,label": "names no image file",
    "a.png,1\nb.JPG,3": "label with 0 to 2",
}


def read(folder, text, classes=CLASSES):
    (folder / "labels.csv").write_bytes(text.encode())
    samples, labels = read_labelled_samples(folder, SHAPE, RAW, classes)
    return [path.name for path in samples.items], labels.tolist()


@pytest.mark.parametrize("form", FORMS)
def test_any_form_gives_the_clean_labels(tmp_path, form):
    assert read(tmp_path, FORMS[form]) == (["a.png", "b.JPG"], [2, 1])


@pytest.mark.parametrize("text", FAULTS)
def test_a_doubtful_list_gets_its_cause(tmp_path, text):
    with pytest.raises(InputError, match=FAULTS[text]):
        read(tmp_path, text)


def test_a_name_that_two_outputs_share_is_no_label(tmp_path):
    classes = ("crane", "crane", "oak")
    assert read(tmp_path, "a.png,oak", classes)[1] == [2]
    with pytest.raises(InputError, match="several outputs are called 'crane'"):
        read(tmp_path, "a.png,crane", classes)


def test_a_16_bit_image_gives_the_8_bit_input_unless_its_scale_is_unclear(tmp_path):
    pixels = np.array([[0, 10, 20], [100, 200, 255]], np.uint16)

    def taken(values):
        Image.fromarray(values).save(tmp_path / "a.png")
        return read_samples(tmp_path, SHAPE, RAW, part="test").take(slice(1))[0, 0]

    for values in (pixels.astype(np.uint8), pixels, pixels * 257):
        assert np.allclose(taken(values), pixels)
    with pytest.raises(InputError, match="full scale unclear"):
        taken(pixels * 16)


@pytest.mark.parametrize(
    ("files", "training", "test"),
    [
        ("train/a/1.png val/a/2.png", "1", "2"),
        ("Training/a/1.png Testing/a/2.png", "1", "2"),
        ("train/1.png test/2.png val/3.png", "1", "2"),
        ("car/1.png train/2.png", "12", "12"),
        ("calibration/1.png test/2.png test/labels.csv", "12", "2"),
        ("calibration/1.png val/2.png val/labels.csv", "12", "2"),
    ],
)
def test_only_the_wanted_part_of_a_folder_is_read(tmp_path, files, training, test):
    for name in files.split():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).touch()
    for part, wanted in (("train", training), ("test", test)):
        samples = read_samples(tmp_path, SHAPE, RAW, part=part)
        assert "".join(path.stem for path in samples.items) == wanted


@pytest.mark.parametrize(
    ("part", "others"),
    [("val", "train"), ("val", "calibration"), ("Test", "val"), ("validation", "")],
)
def test_the_list_of_labels_is_found_in_the_part_that_is_read(tmp_path, part, others):
    for name in (part, *others.split()):
        (tmp_path / name).mkdir()
        (tmp_path / name / "labels.csv").write_text(f"{name}.png,1")
    samples, labels = read_labelled_samples(tmp_path, SHAPE, RAW, CLASSES)
    assert (list(samples.items), list(labels)) == ([tmp_path / part / f"{part}.png"], [1])
