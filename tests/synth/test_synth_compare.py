import json
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from hdforge.spec.errors import InputError
from hdforge.synth.compare import compare_reports, format_comparison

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
        "accuracy - 0.9125 -",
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
