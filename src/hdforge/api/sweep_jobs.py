"""One step of a sweep, in a process of its own, so that no crash reaches the other steps.

A job and its answer are plain values, so they also travel to a Dask worker and back.
"""

import json
import os
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
from collections.abc import Callable, Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import hdforge
from hdforge.api.sweep_keys import digest_inputs, digest_tools
from hdforge.flows.interrupts import unwind_on_sigterm
from hdforge.spec.errors import CheckError, InputError
from hdforge.spec.params import require

# `step` is train, given or synth; `options` are its keywords; the rest is what its key covers.
Job = dict[str, Any]
# The report, and the model file.
Answer = tuple[dict[str, Any], bytes]

_CONNECT_SECONDS = 10
_MODEL, _JOB, _REPORT, _LOG = "model.hdm", "job.json", "report.json", "log.txt"


def job_digests(step: str, inputs: tuple[str, ...], out: str, *, asic: bool) -> list[str]:
    return [digest_inputs(inputs, without=out), digest_tools(hardware=step == "synth", asic=asic)]


@contextmanager
def workers(
    *, jobs: int, scheduler: str | None
) -> Iterator[Callable[[Job, bytes], Future[Answer]]]:
    """Gives the function that starts a job on a model: here, or on the scheduler's cluster."""
    if scheduler:
        require(find_spec("distributed"), "--scheduler needs Dask: run pip install '.[cluster]'")
        from distributed import Client

        try:
            client = Client(scheduler, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError) as error:
            raise InputError(f"{scheduler}: no Dask scheduler answers ({error})") from None
        with client:
            executor = client.get_executor(pure=False)
            try:
                yield lambda job, model: executor.submit(_run_elsewhere, job, model)
            finally:
                executor.shutdown(wait=False)
        return
    # The jobs end when this pipe closes, as it does however this process ends.
    lifeline, held = os.pipe()
    pool = ThreadPoolExecutor(jobs)
    try:
        yield lambda job, model: pool.submit(_run, job, model, lifeline)
    finally:
        pool.shutdown(wait=False, cancel_futures=True)
        os.close(held)
        pool.shutdown()
        os.close(lifeline)


def _run_elsewhere(job: Job, model: bytes) -> Answer:
    """The result is cached under this side's key, so the worker must have the same of all."""
    asic = job["options"].get("target") == "asic"
    inputs, tools = job_digests(job["step"], job["inputs"], job["out"], asic=asic)
    require(inputs == job["digests"][0], f"a worker has another {', '.join(job['inputs'])}")
    require(tools == job["digests"][1], "a worker has another hdforge, or other versions of tools")
    return _run(job, model, subprocess.PIPE)


def _run(job: Job, model: bytes, lifeline: int) -> Answer:
    with tempfile.TemporaryDirectory(prefix="hdforge-sweep-") as temporary:
        work = Path(temporary)
        (work / _JOB).write_text(json.dumps(job))
        (work / _MODEL).write_bytes(model)
        with (
            (work / _LOG).open("wb") as log,
            subprocess.Popen(
                [sys.executable, "-P", "-m", __name__, temporary],
                env=os.environ | {"TMPDIR": temporary},
                stdin=lifeline,
                stdout=log,
                stderr=log,
                start_new_session=True,
            ) as process,
        ):
            status = process.wait()
            if status < 0:
                # It had no chance to stop its tools.
                with suppress(ProcessLookupError):
                    os.killpg(process.pid, signal.SIGKILL)
                raise CheckError(f"its process died of {signal.Signals(-status).name}")
        if status:
            last = (work / _LOG).read_text(errors="replace").strip().rpartition("\n")[2]
            raise CheckError(last or f"its process exited with {status}")
        made = (work / _MODEL).read_bytes() if job["step"] != "synth" else b""
        return json.loads((work / _REPORT).read_bytes()), made


def _do(step: str, options: dict[str, Any], model: Path) -> dict[str, Any]:
    if step == "synth":
        return hdforge.synthesise(model, **options)
    test_data = options.pop("test_data")
    trained = hdforge.train_model(out=model, **options) if step == "train" else {}
    tested = hdforge.evaluate(model, test_data) if test_data else {}
    return {
        "training_samples": trained.get("samples"),
        "validation_accuracy": trained.get("validation_accuracy"),
        "test_samples": tested.get("samples"),
        "accuracy": tested.get("accuracy"),
    }


def _stop_with_the_sweep(ended: threading.Event) -> None:
    os.read(0, 1)
    ended.set()
    os.killpg(0, signal.SIGTERM)


def _main(work: Path) -> None:
    unwind_on_sigterm()
    job, ended = json.loads((work / _JOB).read_bytes()), threading.Event()
    try:
        threading.Thread(target=_stop_with_the_sweep, args=[ended], daemon=True).start()
        (work / _REPORT).write_text(json.dumps(_do(job["step"], job["options"], work / _MODEL)))
    except (InputError, CheckError) as error:
        sys.exit(str(error).partition("\n")[0])
    finally:
        # A sweep that was killed cannot do this.
        if ended.is_set():
            shutil.rmtree(work, ignore_errors=True)


if __name__ == "__main__":
    _main(Path(sys.argv[1]))
