"""Signals, a full disk and a second run leave nothing broken, and no tool running."""

import os
import resource
import signal
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from pathlib import Path

import pytest
from hd_models import random_model

import hdforge
from hdforge import InputError
from hdforge.export import Export, read_export, write_export
from hdforge.tools import find_simulator

PATIENCE_SECONDS = 180
# A test run in the background, or under nohup, would pass on that these are ignored.
AS_IN_A_TERMINAL = """
import signal
signal.signal(signal.SIGINT, signal.default_int_handler)
signal.signal(signal.SIGHUP, signal.SIG_DFL)
"""
COMMAND_LINE = "import sys; from hdforge.scripts.cli import main; sys.exit(main())"
YOSYS = """
import os, pathlib
from hdforge.synth.process import run_yosys
os.mkfifo("never")
run_yosys(["script never"], work=pathlib.Path.cwd(), real_names={})
"""
WORKERS = """
import subprocess
from hdforge.flows.workers import side_by_side
side_by_side(subprocess.run, [(["sleep", "3600"],)] * 9)
"""
FINALISER = """
import signal, time
from hdforge.flows.interrupts import unwind_on_sigterm
class Garbage:
    def __del__(self):
        signal.raise_signal(signal.SIGTERM)
unwind_on_sigterm()
try:
    Garbage()
    time.sleep(60)
finally:
    signal.raise_signal(signal.SIGTERM)
    open("cleaned", "w")
"""


def until(condition):
    deadline = time.monotonic() + PATIENCE_SECONDS
    while not condition():
        assert time.monotonic() < deadline
        time.sleep(0.05)


class Run:
    """A Python program, whose descendants are known by their TMPDIR."""

    def __init__(self, folder, program, *words):
        self.scratch = folder / "scratch"
        self.scratch.mkdir()
        self.process = subprocess.Popen(
            [sys.executable, "-c", AS_IN_A_TERMINAL + program, *words],
            cwd=folder,
            env=os.environ | {"TMPDIR": str(self.scratch)},
            stderr=subprocess.PIPE,
            text=True,
            start_new_session=True,
        )
        self._mark = f"TMPDIR={folder}".encode()

    def programs(self):
        found = []
        for process in Path("/proc").glob("[0-9]*"):
            with suppress(OSError):
                if self._mark in (process / "environ").read_bytes():
                    found.append((process / "comm").read_text().strip())
        return found

    def stop(self, number, *, when):
        """Ctrl-C goes to the whole group, as a terminal sends it."""
        until(lambda: self.process.poll() is not None or when())
        assert self.process.poll() is None, self.process.stderr.read()
        (os.killpg if number == signal.SIGINT else os.kill)(self.process.pid, number)
        complaint = self.process.communicate(timeout=PATIENCE_SECONDS)[1]
        until(lambda: not self.programs())
        return complaint


@pytest.mark.parametrize(
    "number",
    [
        signal.SIGHUP,
        *(pytest.param(n, marks=pytest.mark.full) for n in (signal.SIGINT, signal.SIGTERM)),
    ],
)
def test_a_signal_stops_the_simulator(tmp_path, number):
    find_simulator("icarus")
    hdforge.save_model(random_model(), tmp_path / "m.hdm")
    (tmp_path / "many.csv").write_text("1,50,100,150,200,250,3\n" * 5000)
    words = ("sim", "m.hdm", "--data", "many.csv", "--samples", "5000", "--sim", "icarus")
    run = Run(tmp_path, COMMAND_LINE, *words)
    complaint = run.stop(number, when=lambda: "vvp" in run.programs())
    assert (run.process.returncode, complaint.splitlines()[-1]) == (130, "hdforge: interrupted")
    assert not list(run.scratch.iterdir())


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_yosys_ends_with_its_caller(tmp_path, number):
    run = Run(tmp_path, YOSYS)
    run.stop(number, when=(tmp_path / "yosys.log").exists)
    assert run.process.returncode == -number


@pytest.mark.parametrize("number", [signal.SIGINT, signal.SIGKILL])
def test_workers_stop_their_tools_and_start_no_further_job(tmp_path, number):
    run = Run(tmp_path, WORKERS)
    # Every worker is busy once there are as many tools as Pythons, less their parent.
    run.stop(
        number, when=lambda: 2 * (found := run.programs()).count("sleep") + 1 == len(found) > 1
    )
    assert run.process.returncode == -number


def test_a_signal_is_not_lost_in_a_finaliser_and_a_second_spares_the_clean_up(tmp_path):
    assert "ignored" not in Run(tmp_path, FINALISER).process.communicate()[1]
    assert (tmp_path / "cleaned").exists()


@contextmanager
def files_of_at_most(size):
    before = resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, before[1]))
    try:
        yield
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, before)


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


def export_of(letter):
    facts = {"kind": random_model().kind, "letter": letter, "hardware": {}}
    return Export("a_core", {"a.v": letter}, {}, facts, data_files={"a.hex": letter * 5000})


def test_a_full_disk_leaves_the_old_model_and_the_old_export(tmp_path):
    hdforge.save_model(random_model(), tmp_path / "m.hdm")
    write_export(export_of("a"), tmp_path)
    before = contents(tmp_path)
    with files_of_at_most(1000):
        with pytest.raises(InputError, match=r"m\.hdm: File too large"):
            hdforge.save_model(random_model(seed=1), tmp_path / "m.hdm")
        with pytest.raises(OSError, match=r"a\.hex"):
            write_export(export_of("b"), tmp_path)
    assert contents(tmp_path) == before


def test_a_private_model_stays_private(tmp_path):
    (tmp_path / "m.hdm").touch(0o600)
    hdforge.save_model(random_model(), tmp_path / "m.hdm")
    assert (tmp_path / "m.hdm").stat().st_mode & 0o777 == 0o600


def test_runs_at_once_leave_one_whole_model_and_one_whole_export(tmp_path):
    letters, models = "abcd", {letter: random_model(seed=ord(letter)) for letter in "abcd"}
    start = threading.Barrier(len(letters))

    def write(letter, folder):
        start.wait(PATIENCE_SECONDS)
        write_export(export_of(letter), folder)
        hdforge.save_model(models[letter], folder / "m.hdm")

    for folder in (tmp_path / str(attempt) for attempt in range(10)):
        with ThreadPoolExecutor(len(letters)) as pool:
            list(pool.map(write, letters, [folder] * len(letters)))
        model = hdforge.load_model(folder / "m.hdm")
        found = read_export(folder, model)
        assert list(found.verilog.values()) == [found.facts["letter"]]
        assert any((model.counters == each.counters).all() for each in models.values())
        assert len(contents(folder)) == 6
