"""Runs a compiler or simulator so that it can be followed line by line, and stopped."""

import os
import signal
import subprocess
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from pathlib import Path

from hdforge.spec.errors import CheckError

_LOG_LINES = 40


def execute(
    command: Sequence[str],
    folder: Path,
    environment: Mapping[str, str],
    on_line: Callable[[str], None] = lambda line: None,
) -> list[str]:
    lines = []
    with subprocess.Popen(
        command,
        cwd=folder,
        env=environment,
        stdin=subprocess.DEVNULL,
        stdout=subprocess.PIPE,
        stderr=subprocess.STDOUT,
        text=True,
        errors="replace",
        start_new_session=True,
    ) as process:
        try:
            for line in process.stdout or ():
                lines.append(line)
                on_line(line)
        except BaseException:
            # The whole group, so that Ctrl-C leaves no compiler or simulator running.
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            raise
    if process.returncode:
        raise CheckError(f"{Path(command[0]).name} exited {process.returncode}:\n{cause(lines)}")
    return lines


def cause(log: list[str]) -> str:
    """The log around its first complaint."""
    marks = ("Traceback", "%Error", "%Warning", "error:")
    first = next((at for at, line in enumerate(log) if any(mark in line for mark in marks)), None)
    return "".join(log[-_LOG_LINES:] if first is None else log[max(first - 2, 0) :][:_LOG_LINES])
