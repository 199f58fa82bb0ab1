"""The `hdforge` command: parse, make one API call, print."""

import json
import logging
import os
import signal
import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import hdforge
from hdforge.scripts.arguments import build_parser
from hdforge.spec.errors import CheckError, InputError

_CALLS = {
    "train": "train_model",
    "compile": "compile_onnx",
    "eval": "evaluate",
    "sim": "simulate",
    "export": "export_verilog",
    "synth": "synthesise",
}


def main(argv: Sequence[str] | None = None) -> int:
    logging.basicConfig(format="%(message)s")
    logging.getLogger("hdforge").setLevel(logging.INFO)
    # As for Ctrl-C: unwind, so that no tool keeps running and no partial file stays.
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        return _run(vars(build_parser().parse_args(argv)))
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
        return 128 + signal.SIGPIPE
    except OSError as error:
        return _fail(InputError.from_os_error(error), status=2)
    except InputError as error:
        return _fail(error, status=2)
    except CheckError as error:
        return _fail(error, status=1)
    except KeyboardInterrupt:
        return _fail("interrupted", status=128 + signal.SIGINT)


def _fail(message: object, *, status: int) -> int:
    print(f"hdforge: {message}", file=sys.stderr)
    return status


def _run(options: dict[str, Any]) -> int:
    from hdforge.files import prepare_report, write_text
    from hdforge.scripts.output import describe

    del options["version"]
    verb, json_path = options.pop("verb"), options.pop("json", None)
    if json_path:
        others = [options.get("out"), options.get("config"), *options.get("reports", [])]
        prepare_report(Path(json_path), starts_with=b"{", besides=others)
    call = _CALLS.get(verb, verb)
    if verb == "sim" and "model" not in options:
        call = "self_check"
        if set(options) - {"simulator", "samples", "waves"}:
            raise InputError("without a MODEL, sim takes only --sim, --samples, --waves and --json")
    report = getattr(hdforge, call)(**options)
    if json_path:
        write_text(Path(json_path), json.dumps(report, indent=1) + "\n")
    print(describe(verb, report, options), flush=True)
    return 1 if report.get("mismatches") else 0
