import numpy as np
import pytest
from hd_models import clusters, random_model
from hypothesis import given
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from hdforge.data.features import (
    read_clips,
    read_examples,
    read_training_clips,
    read_unlabelled_clips,
)
from hdforge.data.scaling import fit_scaling, scaled
from hdforge.data.tables import read_table
from hdforge.spec.errors import InputError
from hdforge.spec.hd_training import HdTraining
from hdforge.train.hd import blank_model

X, Y = clusters(samples=12, features=3)
X = X.round(4)
HEADER = ["a", "b", "c", "label"]
ROWS = [[*map(str, x), str(y)] for x, y in zip(X, Y, strict=True)]


def text(rows, delimiter=","):
    return "".join(delimiter.join(row) + "\n" for row in rows)


CLEAN = text([HEADER, *ROWS])
FORMS = {
    "clean": CLEAN,
    "no header": text(ROWS),
    "label first": text([row[3:] + row[:3] for row in ROWS]),
    "bom and crlf": "\ufeff" + CLEAN.replace("\n", "\r\n"),
    "decimal commas": CLEAN.replace(",", ";").replace(".", ","),
    "both decimal marks": CLEAN.replace(",", ";").replace("0.", "0,", 5).replace("1.", "01."),
    "tabs": CLEAN.replace(",", "\t"),
    "tabs and decimal commas": CLEAN.replace(",", "\t").replace(".", ","),
    "spaces": text(ROWS, " "),
    "padded": CLEAN.replace(",", ", "),
    "quoted": text([[f'"{cell}"' for cell in row] for row in [HEADER, *ROWS]]),
    "title": "Run 7,,,\nExported,2024\n\n" + CLEAN,
    "title and no header": "Run 7\n" + text(ROWS),
    "empty rows": CLEAN.replace("\n", "\n\n,,,\n"),
    "trailing delimiter": CLEAN.replace("\n", ",\n"),
    "pandas index": text([["", *HEADER], *([str(9 * i), *row] for i, row in enumerate(ROWS))]),
    "row numbers": text([str(i + 1), *row] for i, row in enumerate(ROWS)),
    "numbered header": text([["0", "1", "2", "3"], *ROWS]),
    "wavelengths": text([["400", "410", "420", "Class"], *ROWS]),
    "coordinates": text([["x", "y", "z", "kind"], *ROWS]),
    "remarks": text([[*HEADER, "Remarks"], *([*row, "fine"] for row in ROWS)]),
    "exponents": text([[f"{float(cell):.8e}" for cell in row] for row in ROWS]),
}


@pytest.fixture
def save(tmp_path):
    def write(content=None, **named):
        if content is None:
            np.savez(tmp_path / "data.npz", **named)
            return tmp_path / "data.npz"
        if isinstance(content, str):
            (tmp_path / "data.csv").write_bytes(content.encode())
            return tmp_path / "data.csv"
        np.save(tmp_path / "data.npy", content)
        return tmp_path / "data.npy"

    return write


def fitted(path, **settings):
    data, form = read_training_clips(path, HdTraining(**settings))
    return data, blank_model(form, HdTraining(dimensions=256))


@pytest.mark.parametrize("form", FORMS)
def test_a_table_in_any_form_equals_the_arrays(save, form):
    expected, from_arrays = fitted(save(x=X, y=Y))
    path = save(FORMS[form])
    data, model = fitted(path)
    for found in (data, read_clips(path, model), read_clips(path, from_arrays)):
        assert np.array_equal(found.x, expected.x)
        assert (found.y.tolist(), found.classes) == (Y.tolist(), ("0", "1", "2"))


@given(
    arrays(float, (3, 2), elements=st.floats(allow_nan=False, allow_infinity=False)),
    st.sampled_from(",;\t"),
)
def test_numbers_survive_a_table(tmp_path_factory, values, delimiter):
    path = tmp_path_factory.mktemp("table") / "t.csv"
    path.write_text(text([map(str, row) for row in values], delimiter))
    assert np.array_equal(read_table(path).numbers, values)


def test_text_labels_stay_text(save):
    data, _ = fitted(save('kind,u\n"a, b",1.5\n1_2,2.5\n7,3.5\n"a, b",4.5\n'))
    assert [data.classes[y] for y in data.y] == ["a, b", "1_2", "7", "a, b"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (CLEAN + "1,nan,3,0\n", "line 14: column 'b' is NaN"),
        (CLEAN + "\n1,,3,0\n", "line 15: column 'b' is empty"),
        (CLEAN + "1,2,3,\n", "line 14: the label in column 'label' is empty"),
        (CLEAN + "1,2,3,0.5\n", "line 14: the label .* is 0.5"),
        (CLEAN + '1,"2,5",3,0\n', "line 14: column 'b' is '2,5'"),
        (CLEAN + "1,2,0\n", "line 14: the number of cells is 3, but the header has 4"),
        (CLEAN + "1,2,3,0,5\n", "line 14: the number of cells is 5"),
        ("1.5,2\n" + text(ROWS), "line 2: the number of cells is 4, but line 1 has 2"),
        ("NA,2,3,0\n" + text(ROWS), "line 1: column 1 is 'NA'"),
        ("u;v;label\n1,5;1.234;a\n2,5;2;b\n", "thousands"),
        ("u\tlabel\n1,234\ta\n987\tb\n", "line 2: '1,234'"),
        ("0,1.5,1\n1,2.5,0\n", "could be column 1 or column 3"),
        ("u,kind,site\n1,a,p\n2,b,q\n", "could be column 'kind' or column 'site'"),
        ("a.png,1.5,0\nb.png,2.5,1\n", "differs in every row"),
        ("1.5,2.5\n3.5,4.5\n", "no column looks like labels"),
        ("u,label\n1,cat\n2,Cat\n", "line 3: the labels 'cat' and 'Cat'"),
        ("u,u,label\n1,2,a\n3,4,b\n", "column 'u' twice"),
        ("u,label\n", "no rows of numbers"),
    ],
)
def test_a_faulty_table_is_refused(save, content, message):
    with pytest.raises(InputError, match=message):
        fitted(save(content))


def test_settings_name_the_columns(save):
    path = save("u,kind,site\n1,a,p\n2,b,q\n")
    assert fitted(path, label_column="Site", ignore_columns=[2])[0].classes == ("p", "q")
    assert fitted(path, label_column=-2, ignore_columns=["site"])[0].classes == ("a", "b")
    with pytest.raises(InputError, match="no column 'sort'"):
        fitted(path, label_column="sort")


def test_columns_are_matched_by_name(save):
    data, model = fitted(save(CLEAN))
    assert np.array_equal(read_clips(save(text(r[::-1] for r in [HEADER, *ROWS])), model).x, data.x)
    for rows in ([r[2::-1] for r in [HEADER, *ROWS]], [r[:3] for r in ROWS], ROWS):
        assert np.array_equal(read_unlabelled_clips([save(text(rows))], model)[0], data.x)
    with pytest.raises(InputError, match="lacks the model's columns 'b'"):
        read_clips(save(CLEAN.replace("b,", "d,")), model)


def test_the_wrong_feature_count_is_refused(save):
    _, model = fitted(save(text(ROWS)))
    for content in ("1.5,2.5\n", "1.5,2.5,3.5,4.5\n", "1.5,2.5,cat\n", np.zeros((5, 4))):
        with pytest.raises(InputError, match="model takes 3"):
            read_unlabelled_clips([save(content)], model)


def test_clips_of_two_lengths_and_images(save):
    model, x = random_model(features=6), np.arange(48, dtype=np.uint8).reshape(2, 4, 6)
    paths = [save(x_train=x[:1], x_test=x), save(x.reshape(8, 2, 3))]
    clips, names = read_unlabelled_clips(paths, model)
    assert [len(clip) for clip in clips] == [4, 4] + [1] * 8
    assert names[1] == f"{paths[0]}[1]"


def test_examples_are_those_of_the_label(save):
    model, x = random_model(features=2), np.arange(8, dtype=np.uint8).reshape(4, 1, 2)
    both = save(x_train=x, y_train=["a", "b", "a", "b"], x_test=x[:1], y_test=["b"])
    assert np.array_equal(read_examples(both, model, " b "), x[1::2])
    with pytest.raises(InputError, match="no samples of 'c'"):
        read_examples(both, model, "c")
    assert np.array_equal(read_examples(save(x=x, y=[0] * 4), model, "c"), x)
    for content in (x, "0,1\n2,3\n4,5\n6,7\n", x[:, 0]):
        assert np.array_equal(read_examples(save(content), model, "c"), x)


@pytest.mark.parametrize("dtype", [np.uint8, np.int64, np.float32])
def test_bytes_that_use_their_range_stay(dtype):
    values = np.random.default_rng(0).integers(0, 256, (50, 9)).astype(dtype)
    assert np.array_equal(scaled(values, *fit_scaling(values, "auto", ""), ""), values)


@given(st.floats(1e-9, 1e9), st.floats(-100, 100))
def test_scaling_ignores_units_and_outliers(unit, shift):
    values = (np.linspace(0, 1, 200)[:, None] + shift) * [unit, 1]
    values[:5] = 1e30
    features = scaled(values, *fit_scaling(values, "auto", ""), "")[5:].astype(int)
    assert (np.diff(features, axis=0) >= 0).all()
    assert (np.ptp(features, axis=0) > 127).all()


def test_a_flag_beside_a_wide_column_is_spread_unless_the_scale_is_shared():
    values = np.stack([np.arange(250), np.arange(250) == 7], axis=1)
    tops = [scaled(values, *fit_scaling(values, how, ""), "")[7, 1] for how in ("auto", "shared")]
    assert tops == [255, 1]


def test_input_on_another_scale_is_refused(save):
    with pytest.raises(InputError, match="far outside"):
        read_clips(save(x=X * 1000, y=Y), fitted(save(CLEAN))[1])
    with pytest.raises(InputError, match="lie in 0 to 1"):
        read_unlabelled_clips([save(np.full((2, 7), 0.5))], random_model())
    with pytest.raises(InputError, match="scaling: none"):
        fitted(save(CLEAN), scaling="none")
