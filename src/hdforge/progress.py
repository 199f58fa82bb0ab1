"""Progress of long work: a bar on a terminal, plain lines in a log."""

import logging
import sys
import time
from collections.abc import Collection, Iterator
from typing import TypeVar

from tqdm import tqdm

log = logging.getLogger("hdforge")

_SECONDS_BETWEEN_LINES = 10

T = TypeVar("T")


def track(items: Collection[T], description: str) -> Iterator[T]:
    """Yield `items`, showing progress if the `hdforge` logger is at INFO or below."""
    if sys.stderr.isatty() and log.isEnabledFor(logging.INFO):
        yield from tqdm(items, desc=description, leave=False, delay=0.5)
        return
    last_line = time.monotonic()
    for done, item in enumerate(items):
        if time.monotonic() - last_line > _SECONDS_BETWEEN_LINES:
            log.info("%s: %d of %d", description, done, len(items))
            last_line = time.monotonic()
        yield item
