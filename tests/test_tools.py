import os

import pytest

from hdforge import InputError, tools


def fake(folder, name, answer=""):
    (folder / name).write_text(f"#!/bin/sh\necho '{answer}'\n")
    (folder / name).chmod(0o755)


@pytest.fixture
def find(tmp_path, monkeypatch):
    async def offline(prefix, *, downloads):
        raise ConnectionError("no route")

    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("HDFORGE_CACHE", str(tmp_path / "cache"))
    monkeypatch.setattr(tools, "_install", offline)
    return tools.find_simulator.__wrapped__


def test_a_suitable_simulator_on_path_is_used(find, tmp_path):
    fake(tmp_path, "iverilog", "Icarus Verilog version 12.0 (stable)")
    fake(tmp_path, "vvp")
    assert find("icarus") == tools.Simulator("icarus", "12.0", os.environ["PATH"])


def test_an_old_simulator_is_passed_over_and_a_failed_install_names_the_fix(find, tmp_path):
    fake(tmp_path, "verilator", "Verilator 5.006 2023-01-22")
    for program in ("perl", "g++", "make"):
        fake(tmp_path, program)
    with pytest.raises(InputError, match=r"no route.*5\.036 or later"):
        find("verilator")


def test_a_missing_compiler_names_the_fix(find):
    with pytest.raises(InputError, match=r"apt install g\+\+"):
        find("verilator")
