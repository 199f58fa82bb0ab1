"""Copies of an export's Verilog, in the form that Yosys reads quickest."""

import itertools
import re
from collections.abc import Sequence
from pathlib import Path

# An initial block that sets nothing but words of one memory, as Amaranth writes it.
_INITIAL_WORDS = re.compile(
    rb"^ *initial begin\r?\n(?= +(\w+|\\\S+ )\[)(?: +\1\[\d+\] = \d+'h[0-9a-f]+;\r?\n)++ *end\b",
    re.MULTILINE,
)
_WORD = re.compile(rb"\[(\d+)\] = \d+'h([0-9a-f]+);")


def stage_sources(folder: Path, files: Sequence[str], *, work: Path) -> dict[str, str]:
    """Copy `files` into `work` under names that need no quoting; return each copy's real name.

    Yosys makes a cell of every word that an initial block sets, but one cell of a `$readmemh`.
    """
    images = (f"memory_{number}.hex" for number in itertools.count())

    def as_readmemh(block: re.Match[bytes]) -> bytes:
        addresses, words = zip(*_WORD.findall(block[0]), strict=True)
        if list(map(int, addresses)) != list(range(len(words))):
            return block[0]
        image = next(images)
        (work / image).write_bytes(b"\n".join([*words, b""]))
        call = b'initial $readmemh("%b", %b, 0, %d);' % (image.encode(), block[1], len(words) - 1)
        # Errors keep their line numbers.
        return call + b"\n" * block[0].count(b"\n")

    real_names = {f"source_{number}.v": name for number, name in enumerate(files)}
    for copy, name in real_names.items():
        (work / copy).write_bytes(_INITIAL_WORDS.sub(as_readmemh, (folder / name).read_bytes()))
    return real_names
