"""A labels.csv: a row for each image file, with its label."""

import os
import re
from collections.abc import Collection
from pathlib import Path

from hdforge.data.dataset import class_name
from hdforge.data.tables import INDEX_NAME, LABEL_NAMES, Row, name_key, read_rows
from hdforge.spec.errors import InputError
from hdforge.spec.params import require

# Spreadsheets and pandas write 3 as 3.0, 3,0 or 3.00E+00.
_DECORATED_NUMBER = re.compile(r"\d+([.,]0+|([.,]\d+)?[eE]\+\d+)")


def read_label_list(path: Path, suffixes: Collection[str]) -> tuple[list[Path], list[str]]:
    """Rows before the first that names a file are a title and a header."""

    def is_file(cell: str) -> bool:
        return cell.strip().strip('"').lower().endswith(tuple(suffixes))

    def fit(lines: list[str], mark: str) -> int:
        return sum(mark in line and any(map(is_file, line.split(mark))) for line in lines)

    _, found = read_rows(path, ",;\t", fit)
    rows = [(line, [cell.strip() for cell in cells]) for line, cells in found]
    first = next((at for at, (_, cells) in enumerate(rows) if any(map(is_file, cells))), None)
    if first is None:
        raise InputError(f"{path}: names no image file ({', '.join(suffixes)})")
    header, rows = rows[first - 1][1] if first else [], rows[first:]
    named = [column for column, cell in enumerate(rows[0][1]) if is_file(cell)]
    require(len(named) == 1, f"{path}, line {rows[0][0]}: names several image files; keep one")
    labelled = _label_column(header, rows, named[0], str(path))
    width = max(len(header), len(rows[0][1]))
    files, labels = [], []
    for line, cells in rows:
        source = f"{path}, line {line}"
        require(not any(cells[width:]), f"{source}: has too many cells; put the label in quotes")
        name, label = ("".join(cells[at : at + 1]) for at in (named[0], labelled))
        require(
            is_file(name) and "\0" not in name, f"{source}: {name!r} is not an image's file name"
        )
        require(label, f"{source}: {name!r} has no label")
        # The locale may lack a letter of the name.
        files.append(path.parent / os.fsdecode(name.encode()))
        is_number = _DECORATED_NUMBER.fullmatch(label)
        labels.append(class_name(float(label.replace(",", ".")) if is_number else label, source))
    return files, labels


def _label_column(header: list[str], rows: list[Row], file_column: int, source: str) -> int:
    """The column whose name says so, or else the only one that could be it."""
    names = {column: name_key(name) for column, name in enumerate(header) if column != file_column}
    filled = {column for _, cells in rows for column, cell in enumerate(cells) if cell}
    others = sorted(column for column in filled - {file_column} if column < len(rows[0][1]))
    rules = (
        [column for column, name in names.items() if name in LABEL_NAMES[:2]],
        [column for column, name in names.items() if name in LABEL_NAMES[:-1]],
        others,
        [c for c in others if c > file_column or not INDEX_NAME.fullmatch(names.get(c, "none"))],
    )
    for fitting in rules:
        if len(fitting) == 1:
            return fitting[0]
    require(others, f"{source}: has file names but no labels")
    raise InputError(
        f"{source}: the label could be in column {' or '.join(str(c + 1) for c in others[:5])}; "
        "name one column 'label' in a header"
    )
