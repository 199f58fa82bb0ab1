"""The cells of a table as numbers, with decimal points or decimal commas."""

import math
import re

import numpy as np
from numpy.typing import NDArray

from hdforge.spec.errors import InputError

# A row is searched at once, as one text with NULs between its cells.
_THOUSANDS = {m: re.compile(rf"\0(\s*-?[1-9]\d{{0,2}}[{m}]\d{{3}}\s*)(?=\0)") for m in ",."}


def parse_number(cell: str, delimiter: str) -> float | None:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    try:
        value = float(cell.replace(",", ".") if delimiter in ";\t" else cell)
    except ValueError:
        return None
    # Python reads 1_2 as 12.
    return None if "_" in cell else value


def _floats(cells: list[str], text: str) -> NDArray[np.float64]:
    pointed = text.replace(",", ".").split("\0") if "," in text else cells
    return np.fromiter(map(float, pointed), np.float64, len(pointed))


class RowReader:
    """Reads rows of numbers, and refuses a file in which a comma or point may group thousands."""

    def __init__(self, delimiter: str, source: str) -> None:
        self._delimiter, self._source = delimiter, source
        # The marks seen where they cannot group thousands, and first seen where they could.
        self._decimal: set[str] = set()
        self._doubtful: dict[str, tuple[int, str]] = {}

    def numbers(
        self, cells: list[str], line: int, row: int, words: dict[int, dict[int, str]]
    ) -> NDArray[np.float64]:
        """A row's numbers; its other cells go into `words`."""
        for column in words:
            self._set_aside(cells, column, row, words)
        text = "\0".join(cells)
        try:
            values = _floats(cells, text)
            plain = len(values) == len(cells) and "_" not in text
        except ValueError:
            plain = False
        if not plain or ("," in text and self._delimiter not in ";\t"):
            for column in range(len(cells)):
                self._set_aside(cells, column, row, words)
            text = "\0".join(cells)
            values = _floats(cells, text)
        if self._delimiter in ";\t":
            self._note_marks(text, line)
        return values

    def _note_marks(self, text: str, line: int) -> None:
        for mark, thousands in _THOUSANDS.items():
            if mark not in text or (mark in self._decimal and mark in self._doubtful):
                continue
            doubtful = thousands.findall(f"\0{text}\0")
            if doubtful:
                self._doubtful.setdefault(mark, (line, doubtful[0]))
            if text.count(mark) > len(doubtful):
                self._decimal.add(mark)

    def _set_aside(
        self, cells: list[str], column: int, row: int, words: dict[int, dict[int, str]]
    ) -> None:
        if parse_number(cells[column], self._delimiter) is None:
            words.setdefault(column, {})[row], cells[column] = cells[column].strip(), str(math.nan)
        else:
            cells[column] = cells[column].replace("\N{MINUS SIGN}", "-")

    def check(self) -> None:
        if "," in self._decimal:
            doubt = self._doubtful.get(".")
        elif self._delimiter == ";" and "." not in {*self._decimal, *self._doubtful}:
            doubt = None
        else:
            doubt = self._doubtful.get(",")
        if doubt:
            line, cell = doubt
            raise InputError(
                f"{self._source}, line {line}: {cell!r} could have a decimal mark or a thousands "
                "separator; use decimal points throughout, and no separators"
            )
