"""CSV and TSV files as people save them: the delimiter, the header and the cells."""

import csv
import re
import unicodedata
from array import array
from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass
from itertools import chain, compress, islice
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from hdforge.data.arrays import check_size
from hdforge.data.cells import RowReader, parse_number
from hdforge.spec.errors import InputError
from hdforge.spec.params import require

SUFFIXES = (".csv", ".tsv", ".txt")
LABEL_NAMES = ("label", "labels", "class", "target", "y")
INDEX_NAME = re.compile(r"|unnamed: \d+|index|id")
MAX_COLUMNS = 1 << 14

# The first of these wins a tie. Only the first two allow decimal commas.
_DELIMITERS = ";\t,| "
_HEAD_ROWS = 50
_MISSING = ("", "na", "n/a", "#n/a", "null", "?")

Row = tuple[int, list[str]]


@dataclass(frozen=True, eq=False)
class Table:
    """`numbers` [rows, columns] is NaN where a cell is no number; `words[column][row]` has it."""

    source: str
    header: tuple[str, ...]
    lines: NDArray[np.int64]
    numbers: NDArray[np.float64]
    words: dict[int, dict[int, str]]

    def describe(self, column: int) -> str:
        name = self.header[column] if self.header else ""
        return f"column {name!r}" if name else f"column {column + 1}"

    def is_text(self, column: int) -> bool:
        words = self.words.get(column, {}).values()
        return 2 * sum(word.casefold() not in _MISSING for word in words) > len(self.lines)

    def is_empty(self, column: int) -> bool:
        words = self.words.get(column, {})
        return len(words) == len(self.lines) and not any(words.values())


def name_key(name: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", name).casefold().replace("_", " ").split())


def read_table(path: Path) -> Table:
    source = str(path)
    delimiter, rows = read_rows(path, _DELIMITERS, _count_numbers)
    header, body = _split_head(list(islice(rows, _HEAD_ROWS)), delimiter, source)
    return _read_cells(header, chain(body, rows), delimiter, source)


def read_rows(
    path: Path, delimiters: str, fit: Callable[[list[str], str], int]
) -> tuple[str, Iterator[Row]]:
    """The delimiter that `fit`s the first lines best, and the rows that are not empty."""
    check_size(path.stat().st_size, str(path))
    start = list(islice(filter(str.strip, _lines(path)), _HEAD_ROWS))
    delimiter = max(delimiters, key=lambda mark: fit(start, mark))
    return delimiter, _rows(_lines(path), delimiter, str(path))


def _lines(path: Path) -> Iterator[str]:
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            yield from file
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None


def _rows(lines: Iterable[str], delimiter: str, source: str) -> Iterator[Row]:
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    try:
        for cells in reader:
            require(
                len(cells) <= MAX_COLUMNS,
                f"{source}, line {reader.line_num}: past the limit of {MAX_COLUMNS:,} columns",
            )
            if any(map(str.strip, cells)):
                yield reader.line_num, cells
    except csv.Error as error:
        raise InputError(f"{source}, line {reader.line_num}: {error}") from None


def _count_numbers(lines: list[str], delimiter: str) -> int:
    cells = (cell for line in lines for cell in line.split(delimiter, 32)[:32])
    return sum(parse_number(cell.strip().strip('"'), delimiter) is not None for cell in cells)


def _split_head(head: list[Row], delimiter: str, source: str) -> tuple[list[str], list[Row]]:
    """The header, if there is one, and the rows of data. Titles above them are dropped."""
    numbers = [
        sum(parse_number(cell, delimiter) is not None for cell in cells) for _, cells in head
    ]
    require(
        any(numbers), f"{source}: holds no rows of numbers (decimal commas need semicolons or tabs)"
    )
    filled = [sum(bool(cell.strip()) for cell in cells) for _, cells in head]
    [(usual, _)] = Counter(compress(filled[::-1], numbers[::-1])).most_common(1)
    for index, (_, cells) in enumerate(head):
        # pandas leaves the first cell of its header empty.
        wide = filled[index] + (not cells[0].strip()) >= usual
        if wide or filled[index] > max(2, usual / 2):
            if not numbers[index] or _is_numbered_header(head[index:], source):
                return [cell.strip() for cell in cells], head[index + 1 :]
            break
    # Without a header, a short row that has numbers is damaged data and no title.
    return [], head[next(i for i, count in enumerate(numbers) if count or filled[i] > 1) :]


def _is_numbered_header(rows: list[Row], source: str) -> bool:
    """Whether the first row names columns by numbers, as in `400,410,label` or `0,1,2`."""
    (line, first), below = rows[0], [cells for _, cells in rows[1:]]
    names = [cell.strip() for cell in first]
    for column, name in enumerate(names):
        # A lone y is as likely to mean yes.
        if name_key(name) in LABEL_NAMES[:-1]:
            return bool(below) and not any(name in cells[column : column + 1] for cells in below)
    counted = [name for name in names if name not in ("", "y")]
    if len(counted) < 3 or counted != [str(i) for i in range(len(counted))] or not below:
        return False
    require(
        len(counted) > 7
        or not names[0]
        or not all(cell.strip().isdigit() for cells in below for cell in cells),
        f"{source}, line {line}: this could be a header or a sample; give the columns names",
    )
    return True


def _read_cells(header: list[str], rows: Iterator[Row], delimiter: str, source: str) -> Table:
    first = next(rows, None)
    if first is None:
        raise InputError(f"{source}: holds no samples")
    width = len(header or first[1])
    values, lines = array("d"), array("q")
    words: dict[int, dict[int, str]] = {}
    reader = RowReader(delimiter, source)
    for row, (line, cells) in enumerate(chain([first], rows)):
        if len(cells) != width:
            require(
                len(cells) > width and not "".join(cells[width:]).strip(),
                f"{source}, line {line}: the number of cells is {len(cells)}, but "
                f"{'the header' if header else f'line {first[0]}'} has {width}",
            )
            del cells[width:]
        values.frombytes(reader.numbers(cells, line, row, words).tobytes())
        lines.append(line)
        check_size(len(values) * values.itemsize, source)
    reader.check()
    numbers = np.frombuffer(values).reshape(-1, width)
    return Table(source, tuple(header), np.frombuffer(lines, np.int64), numbers, words)
