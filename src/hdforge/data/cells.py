"""The cells of a table as numbers, with decimal points or decimal commas."""

import math
import re

from hdforge.spec.errors import InputError

_THOUSANDS = re.compile(r"\s*-?[1-9]\d{0,2}[,.]\d{3}\s*")


def parse_number(cell: str, delimiter: str) -> float | None:
    cell = cell.replace("\N{MINUS SIGN}", "-")
    try:
        value = float(cell.replace(",", ".") if delimiter in ";\t" else cell)
    except ValueError:
        return None
    # Python reads 1_2 as 12.
    return None if "_" in cell else value


class RowReader:
    """Reads rows of numbers, and refuses a file in which a comma or point may group thousands."""

    def __init__(self, delimiter: str, source: str) -> None:
        self._delimiter, self._source = delimiter, source
        # The marks seen where they cannot group thousands, and first seen where they could.
        self._decimal: set[str] = set()
        self._doubtful: dict[str, tuple[int, str]] = {}

    def numbers(
        self, cells: list[str], line: int, row: int, words: dict[int, dict[int, str]]
    ) -> list[float]:
        """A row's numbers; its other cells go into `words`."""
        for column in words:
            self._set_aside(cells, column, row, words)
        text = "\0".join(cells)
        try:
            values = list(map(float, text.replace(",", ".").split("\0")))
            plain = len(values) == len(cells) and "_" not in text
        except ValueError:
            plain = False
        if not plain or ("," in text and self._delimiter not in ";\t"):
            for column in range(len(cells)):
                self._set_aside(cells, column, row, words)
            values = [float(cell.replace(",", ".")) for cell in cells]
            text = "".join(cells)
        if self._delimiter in ";\t":
            self._note_marks(cells, text, line)
        return values

    def _note_marks(self, cells: list[str], text: str, line: int) -> None:
        for mark in ",.":
            if mark not in text or (mark in self._decimal and mark in self._doubtful):
                continue
            for cell in cells:
                if mark in cell and _THOUSANDS.fullmatch(cell):
                    self._doubtful.setdefault(mark, (line, cell))
                elif mark in cell:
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
