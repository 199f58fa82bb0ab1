import csv
import html
import json
import re
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdforge.spec.errors import InputError
from hdforge.synth.compare import compare_reports
from hdforge.synth.fronts import pareto_front
from hdforge.synth.report import format_report
from hdforge.synth.tables import format_comparison

REPORT = {
    "target": "xcup",
    "tool": "Yosys 0.71",
    "luts": 1000,
    "ffs": 10,
    "dsps": 0,
    "brams": 0.5,
    "urams": 0,
    "memory_bits": 64,
    "lut_levels": 4,
    "blocks": {"encoder": {"luts": 1000}},
}


def save(path, *, encoding="utf-8", **changes):
    path.parent.mkdir(exist_ok=True)
    path.write_text(json.dumps(REPORT | changes), encoding=encoding)
    return path


def test_values_and_ratios(tmp_path):
    blocks = {"encoder": {"luts": 2000}, "argmax": {"luts": 500}}
    second = save(tmp_path / "b.json", luts=2500, dsps=2, brams=0, accuracy=0.9125, blocks=blocks)
    comparison = compare_reports([save(tmp_path / "a.json"), second])
    totals = comparison["totals"]
    assert totals["luts"] == {"values": [1000, 2500], "ratios": [1, 2.5]}
    assert totals["dsps"]["ratios"] == [None, None]
    assert totals["brams"]["ratios"] == [1, 0]
    assert totals["accuracy"]["values"] == [None, 0.9125]
    assert "table_bits" not in totals
    assert comparison["warnings"] == []
    rows = [" ".join(line.split()) for line in format_comparison(comparison).splitlines()]
    assert rows[0] == "a.json b.json ratio"
    assert {
        "LUTs 1,000 2,500 2.50x",
        "DSPs 0 2 -",
        "accuracy - 91.25% -",
        "LUTs in encoder 1,000 2,000 2.00x",
        "LUTs in argmax - 500 -",
    } <= set(rows)


@pytest.mark.parametrize("change", [{"target": "ecp5"}, {"tool": "Yosys 0.72"}])
def test_unlike_reports_get_a_warning(change, tmp_path):
    comparison = compare_reports([save(tmp_path / "a"), save(tmp_path / "b", **change)])
    [warning] = comparison["warnings"]
    assert next(iter(change.values())) in warning
    assert warning in format_comparison(comparison)


def test_equal_names_keep_their_folders(tmp_path):
    paths = [save(tmp_path / folder / "area.json") for folder in ("old", "new", "old")]
    names = [Path(report["name"]).parts for report in compare_reports(paths)["reports"]]
    assert names == [("old", "area.json"), ("new", "area.json"), ("old", "area.json")]


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_byte_order_marks(encoding, tmp_path):
    path = save(tmp_path / "a.json", encoding=encoding)
    assert compare_reports([path])["totals"]["luts"]["values"] == [1000]


@pytest.mark.parametrize("data", [b"", b"{", b"[]", b"\xff\x00\x80", b"[" * 9999, b'{"luts": 1}'])
def test_other_files_are_refused(data, tmp_path):
    (tmp_path / "a.json").write_bytes(data)
    with pytest.raises(InputError, match=r"a\.json: not a report"):
        compare_reports([tmp_path / "a.json"])


@given(
    key=st.sampled_from(["luts", "brams", "accuracy", "blocks"]),
    value=st.sampled_from(["12", True, -1, float("nan"), 10**400, [1] * 999, {"a": 1}]),
)
def test_wrong_values_get_one_short_line(key, value, tmp_path_factory):
    path = save(tmp_path_factory.mktemp("wrong") / "a.json", **{key: value})
    with pytest.raises(InputError, match=rf"a\.json: not a report[^\n]*: {key}[^\n]{{0,200}}$"):
        compare_reports([path])


def gate(tmp_path, old, new, limit="2%"):
    paths = [save(tmp_path / "old.json", **old), save(tmp_path / "new.json", **new)]
    return compare_reports(paths, fail_above=limit)["failures"]


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ({}, {"luts": 1020}, None),
        ({}, {"luts": 1, "fmax_mhz": 5, "blocks": {}}, None),
        ({"fmax_mhz": 100}, {"fmax_mhz": 98}, None),
        ({"fmax_mhz": 100, "power_mw": 1}, {"fmax_mhz": 200, "power_mw": 2}, None),
        ({}, {"luts": 1021}, "LUTs went from 1,000 to 1,021 (+2.10%)"),
        ({}, {"dsps": 1}, "DSPs went from 0 to 1"),
        ({"fmax_mhz": 100}, {"fmax_mhz": 97}, "MHz went from 100 to 97"),
        ({"accuracy": 0.9}, {"accuracy": 0.8}, "accuracy went"),
        ({"cycles_per_sample": 9}, {}, "cycles per sample is missing"),
        ({}, {"tool": "Yosys 0.72"}, "cannot be compared"),
        ({"device": "25k"}, {"device": "45k"}, "cannot be compared"),
        ({"liberty_sha256": "a"}, {"liberty_sha256": "b"}, "cannot be compared"),
    ],
)
def test_the_gate(old, new, cause, tmp_path):
    failures = gate(tmp_path, old, new)
    assert len(failures) == bool(cause) and all(cause in failure for failure in failures)


def test_the_gate_sets_the_exit_status(cli, tmp_path):
    save(tmp_path / "a.json")
    save(tmp_path / "b.json", luts=1030)
    both = ("compare", "a.json", "b.json")
    assert [cli(*both, "--fail-above", limit).status for limit in ("2%", "3.5 %")] == [1, 0]
    assert cli(*both).status == 0
    assert cli(*both, "--fail-above", "0.02").refused("a percentage")
    assert cli(*both[:2], "--fail-above", "2%").refused("needs a baseline")


@pytest.mark.parametrize("count", [2, 30])
def test_users_text_stays_text(cli, count, tmp_path):
    name, block = "=1+1 <b>|$x^$ 猫", "_a*<script>"
    for at in range(count):
        figures = {"luts": 9 + at, "accuracy": at / 40, "blocks": {block: {"luts": 9 + at}}}
        save(tmp_path / f"{name}{at}", **figures)
    files = ("--markdown", "a.md", "--csv", "a.csv", "--html", "a.html")
    assert cli("compare", *(f"{name}{at}" for at in range(count)), *files).status == 0

    rows = list(csv.DictReader(Path("a.csv").read_text().splitlines()))
    assert (len(rows), rows[1]["report"], rows[1]["accuracy"]) == (count, f"'{name}1", "0.025")
    assert rows[1][f"luts.{block}"] == "10"
    assert r"=1+1 \<b\>\|\$x^\$ 猫1" in Path("a.md").read_text()
    page = Path("a.html").read_text()
    assert not re.search(r"<b>|<script|src=|href=\"(?!#)|url\((?!#)", page)
    drawn = "".join(re.findall("<svg.*?</svg>", page, re.DOTALL))
    assert html.escape(name) in drawn and html.escape(block) in drawn
    assert "accuracy against LUTs" in page and "LUTs by block" in page


@pytest.mark.parametrize("option", ["--markdown", "--csv", "--html"])
def test_outputs_replace_only_their_own_kind(cli, option, tmp_path):
    save(tmp_path / "a.json")
    assert [cli("compare", "a.json", option, "out").status for _ in range(2)] == [0, 0]
    for text in ("# Notes", "<!DOCTYPE html>\n<p>", "report,1"):
        Path("mine").write_text(text)
        assert cli("compare", "a.json", option, "mine").refused("must not replace")
        assert Path("mine").read_text() == text
    other = "--csv" if option == "--html" else "--html"
    for clash in ((option, "a.json"), (option, "x", other, "x"), (option, "x", "--json", "x")):
        assert cli("compare", "a.json", *clash).refused("must not replace")


@given(st.lists(st.tuples(st.integers(0, 5), st.integers(0, 5))), st.booleans())
def test_the_front_is_the_points_that_none_beats(points, higher_y):
    def beats(a, b):
        return a != b and a[0] <= b[0] and (a[1] >= b[1] if higher_y else a[1] <= b[1])

    unbeaten = [at for at, point in enumerate(points) if not any(beats(p, point) for p in points)]
    assert sorted(pareto_front(points, higher_y=higher_y)) == unbeaten


def test_each_target_has_a_front_on_validation_accuracy(tmp_path):
    points = [
        {"luts": 10, "validation_accuracy": 0.8, "accuracy": 0.7},
        {"luts": 20, "validation_accuracy": 0.7, "accuracy": 0.9},
        {"luts": 30, "validation_accuracy": 0.9, "accuracy": 0.8},
        {"luts": 40, "validation_accuracy": 0.5, "accuracy": 0.5, "target": "ice40"},
        {"luts": 50, "accuracy": 1.0},
    ]
    paths = [save(tmp_path / str(at), **point) for at, point in enumerate(points)]
    assert compare_reports(paths)["front"] == [0, 2, 3]


@pytest.mark.parametrize(
    ("targets", "heading"),
    [("xcup xcup", "URAMs"), ("ice40 " * 7, "SPRAMs"), ("ice40 xcup", "URAMs or SPRAMs")],
)
def test_large_rams_go_by_their_familys_name(tmp_path, targets, heading):
    targets = targets.split()
    paths = [save(tmp_path / f"{n}.json", target=each, urams=n) for n, each in enumerate(targets)]
    texts = [format_comparison(compare_reports(paths, fail_above="1%"))]
    texts += [
        format_report(REPORT | {"target": each, "top": "t", "lut_levels": 0, "blocks": {}})
        for each in targets
    ]
    for text in (texts[0], "".join(texts[1:])):
        assert [name for name in ("URAMs", "SPRAMs") if name in text] == heading.split(" or ")
