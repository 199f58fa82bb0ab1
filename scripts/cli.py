"""The `hdforge` command: parse, make one API call, print."""

import atexit
import codecs
import gc
import io
import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hdforge
from hdforge.flows.interrupts import unwind_on_hang_up, unwind_on_sigterm
from hdforge.scripts import datasets, hardware, models, reports
from hdforge.scripts.arguments import Verbs
from hdforge.spec.errors import CheckError, InputError


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hdforge").setLevel(logging.INFO)
    unwind_on_sigterm()
    unwind_on_hang_up()
    _escape_missing_letters()
    # Or Python ends by collecting all of Numba's or PyTorch's objects, which outlasts a small job.
    atexit.register(gc.freeze)
    verbs = Verbs()
    for group in (models, hardware, reports, datasets):
        group.add_verbs(verbs)
    try:
        return _run(vars(verbs.parser.parse_args(argv)))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(InputError.from_os_error(error), status=2)
    except InputError as error:
        return _fail(error, status=2)
    except CheckError as error:
        return _fail(error, status=1)
    except MemoryError as error:
        return _fail(f"out of memory. {error}".strip(), status=2)
    except KeyboardInterrupt:
        return _fail("interrupted", status=128 + signal.SIGINT)


def _escape_missing_letters() -> None:
    """The terminal's encoding may lack a letter of a class or file name."""
    if not isinstance(sys.stdout, io.TextIOWrapper):
        return
    if sys.stdout.errors == "strict":
        sys.stdout.reconfigure(errors="backslashreplace")
    elif sys.stdout.errors == "surrogateescape":
        codecs.register_error("hdforge", _own_byte_or_escape)
        sys.stdout.reconfigure(errors="hdforge")


def _own_byte_or_escape(error: UnicodeError) -> tuple[bytes, int]:
    """A file name that the locale could not decode is printed as the bytes that it has."""
    assert isinstance(error, UnicodeEncodeError)
    letter = error.object[error.start]
    how = "surrogateescape" if "\udc80" <= letter <= "\udcff" else "backslashreplace"
    return letter.encode("ascii", how), error.start + 1


def _fail(message: object, *, status: int) -> int:
    print(f"hdforge: {message}", file=sys.stderr)
    return status


def _run(options: dict[str, Any]) -> int:
    from hdforge.files import prepare_report, write_text

    call, describe = options.pop("call"), options.pop("describe")
    json_path = options.pop("json", None)
    if json_path:
        named = (
            "out",
            "config",
            "grid",
            "memories",
            "markdown",
            "csv",
            "html",
            "waves",
            "annotate",
        )
        others = [*map(options.get, named), *options.get("reports", [])]
        prepare_report(Path(json_path), starts_with=b"{", besides=others)
    report = (getattr(hdforge, call) if isinstance(call, str) else call)(**options)
    if json_path:
        write_text(Path(json_path), json.dumps(report, indent=1) + "\n")
    print(describe(report, options), flush=True)
    return 1 if report.get("mismatches") or report.get("failures") else 0
