"""An export respects its folder, repeats itself exactly, and keeps users' text as text."""

import json
import os
import subprocess
import sys
from dataclasses import replace
from itertools import count
from pathlib import Path

import pytest
from kits import model_of, run, run_with_only_icarus

import hdforge

NAMES = ['a "b" \\ */ ??/ %s', "café $(touch x) `id`", "two\nlines <b>{{ 1 }}\r\n# endmodule"]


@pytest.fixture
def model():
    model = model_of("constant")
    return replace(model, spec=model.spec.model_copy(update={"classes": tuple(NAMES)}))


@pytest.fixture
def export(cli, model):
    hdforge.save_model(model, "m.hdm")
    return lambda *words: cli("export", "m.hdm", "--out", "out", *words)


def contents(folder="out"):
    return {path.name: path.read_bytes() for path in Path(folder).iterdir() if path.is_file()}


def test_names_and_paths_stay_text(model, tmp_path):
    folder = tmp_path / 'it\'s a "café" $(touch y) #\n*'
    report = hdforge.export_verilog(model, folder, settings={"tables": "loadable"})
    assert "PASS" in run_with_only_icarus(report["sim_command"], tmp_path).stdout
    assert json.loads((folder / "manifest.json").read_text())["classes"] == NAMES
    sheet = (folder / "stridehd_core.md").read_text().partition("## Classes\n\n")[2]
    assert [json.loads(line[7:]) for line in sheet.splitlines()] == NAMES
    holders = {name for name, text in contents(folder).items() if b"touch" in text}
    assert holders == {
        "manifest.json",
        *(f"stridehd_core{e}" for e in (".json", ".md", "_model.c")),
    }

    (folder / "main.c").write_text(
        '#include <stdio.h>\n#include "stridehd_core.h"\nint main(void) {\n'
        'for (const char *const *n = stridehd_core_class_names; *n; n++) printf("%s|", *n);}'
    )
    assert run(["gcc", "-std=c99", "main.c", "stridehd_core_model.c"], folder).returncode == 0
    assert subprocess.check_output([folder / "a.out"]).decode().split("|")[:-1] == NAMES


def test_every_file_has_the_same_bytes_in_every_process(tmp_path):
    hdforge.save_model(model_of("lrcn"), tmp_path / "m.hdm")
    for seed in "12":
        script = f"import hdforge; hdforge.export_verilog('m.hdm', '{seed}', asic=True)"
        environment = os.environ | {"PYTHONHASHSEED": seed}
        subprocess.run([sys.executable, "-c", script], cwd=tmp_path, env=environment, check=True)
    assert contents(tmp_path / "1") == contents(tmp_path / "2")
    assert run(["sha256sum", "-c", "video_core.sha256"], tmp_path / "1").returncode == 0


def test_an_export_replaces_its_earlier_self_and_nothing_else(export):
    export()
    fresh = contents()
    export("--set", "tables=loadable", "--asic", "--clock", "12.5")
    assert "-period 80.000" in Path("out/stridehd_core.xdc").read_text()
    assert (
        "_delay -clock aclk 16.000 [get_ports {s_axil_rdata[*]}]"
        in Path("out/stridehd_core.sdc").read_text()
    )
    mine = {"notes.txt": b"mine", "stridehd_core_rams.v": b"my macros"}
    for name, text in mine.items():
        Path("out", name).write_bytes(text)
    assert export().status == 0
    assert contents() == fresh | mine


@pytest.mark.parametrize("name", ["Makefile", "GNUmakefile"])
def test_a_users_makefile_stays(export, name, tmp_path):
    Path("out").mkdir()
    Path("out", name).write_text("sim:\n\tfalse\n")
    outcome = export()
    assert Path("out", name).read_text() == "sim:\n\tfalse\n"
    assert "make -C out -f stridehd_core.mk sim" in outcome.out
    assert "PASS" in run_with_only_icarus(outcome.report["sim_command"], tmp_path).stdout


@pytest.mark.parametrize("ending", [".v", ".xdc", ".sha256"])
@pytest.mark.parametrize("exported_before", [False, True])
def test_a_file_in_the_way_stops_the_export(export, ending, exported_before):
    Path("out").mkdir()
    if exported_before:
        export("--clock", 50)
    Path(f"out/stridehd_core{ending}").write_text("mine\n")
    before = contents()
    assert export().refused(f"stridehd_core{ending}: hdforge did not write this")
    assert contents() == before


def test_a_link_in_the_way_is_not_followed(export):
    Path("out").mkdir()
    Path("out/stridehd_core.h").symlink_to("../elsewhere.h")
    assert export().refused("did not write") and not Path("elsewhere.h").exists()


def test_two_names_share_a_folder(export):
    for name in ("a", "b", "a"):
        assert export("--name", name).status == 0
    assert export("--name", "b", "--asic").status == 0
    assert {"a_core.v", "a_core_tb.v", "b_core_roms.v"} <= set(contents())
    assert json.loads(contents()["a_core.json"])["top"] == "a_core"


def test_names_that_differ_only_in_case_do_not_share_a_folder(export):
    export("--name", "a")
    before = contents()
    assert export("--name", "A").refused("holds a_core, whose C macros would clash")
    assert contents() == before


def test_an_export_from_before_the_ledger_is_replaced(export):
    manifest = export("--set", "tables=loadable").report
    for name in [*manifest["kit_files"], "stridehd_core.sha256", "stridehd_core.json"]:
        Path("out", name).unlink()
    assert export().status == 0
    assert "stridehd_core_tables.hex" not in contents()


@pytest.mark.parametrize("step", ["fsync", "replace"])
def test_ctrl_c_leaves_the_old_export_or_the_new_one(export, monkeypatch, step):
    export("--set", "tables=loadable")
    new, calls, real = contents(), count(), getattr(os, step)
    export()
    old = contents()

    def interrupt(*arguments):
        if next(calls) == 3:
            raise KeyboardInterrupt
        return real(*arguments)

    monkeypatch.setattr(os, step, interrupt)
    assert export("--set", "tables=loadable").status == 130
    assert contents() == {"fsync": old, "replace": new}[step]


def test_an_export_that_died_half_way_can_be_followed_by_another(export, monkeypatch):
    export()
    fresh, replace_file = contents(), os.replace

    def die(partial, path):
        if path.suffix == ".md":
            raise SystemExit
        replace_file(partial, path)

    with monkeypatch.context() as patch, pytest.raises(SystemExit):
        patch.setattr(os, "replace", die)
        export("--set", "tables=loadable")
    assert contents() != fresh
    assert (export().status, contents()) == (0, fresh)


@pytest.mark.parametrize("clock", ["0", "-5", "nan", "1e8", "fast"])
def test_a_bad_clock_is_refused(export, clock):
    assert export(f"--clock={clock}").refused("clock") and not Path("out").exists()
