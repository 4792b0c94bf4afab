"""A map saved as text, with one line for each row of cells."""

import logging
import math

import numpy as np

from driftlab import tables
from driftlab.errors import InputError

log = logging.getLogger("driftlab")

Row = tuple[int, list[str]]  # its line, and its cells
COORDINATES = ({"x", "y"}, {"lon", "lat"}, {"longitude", "latitude"}, {"row", "col"}, {"row", "column"})


def read(path: str) -> np.ndarray:
    """The values, with NaN in empty cells. Titles, column names and row names are left out."""
    text = tables.read_text(path)
    separator, first_line, header = _layout(path, text)
    rows = [row for row in tables.rows(path, text, separator, skip=first_line - 1) if row[1]]
    while not any(rows[-1][1]):
        rows.pop()
    if any(names <= {cell.casefold() for cell in header} for names in COORDINATES):
        raise InputError(
            f"{path} lists points under {', '.join(header)!r:.80}, but a CSV map has one line for each row "
            "of cells; pivot it, or name it .xyz if it holds x, y and value on a regular grid"
        )
    if (
        not header
        and _numbered(rows[0][1][1:])
        and not rows[0][1][0]
        and _numbered([row[0] for _, row in rows[1:]])
    ):
        header = rows.pop(0)[1]
    elif not header and len(rows) > 1 and len(rows[0][1]) > 3 and _numbered(rows[0][1]):
        log.warning(
            "%s: line %d counts up like a header, and is read as cells; remove it if it is one",
            path,
            first_line,
        )
    has_row_names = bool(header) and (not header[0] or len(header) == len(rows[0][1]) - 1)
    return _values(path, rows, separator, first_column=int(has_row_names and any(row[0] for _, row in rows)))


def _is_data(cells: list[str]) -> bool:
    """Whether these are values, after at most a row name."""
    values = [tables.number(cell) for cell in cells]
    named = len(values) > 2 and any(value is not None and not math.isnan(value) for value in values[1:])
    return any(cells) and None not in values[named:]


def _layout(path: str, text: str) -> tuple[str, int, list[str]]:
    """The separator, the first line of values, and the column names above it if there are any."""
    found = []
    for separator in tables.SEPARATORS:
        rows = [row for row in tables.first_rows(text, separator) if any(row[1])]
        data = [at for at, (_, cells) in enumerate(rows) if _is_data(cells)]
        # "1,5 2,5" is numbers only when split at spaces, and "1,5" is two cells rather than one.
        found.append(((sum(len(rows[at][1]) > 1 for at in data), len(data)), separator, rows, data))
    _, separator, rows, data = max(found, key=lambda candidate: candidate[0])
    if not data:
        start = f" (it starts {text.strip()[:60]!r})" if text.strip() else ""
        raise InputError(
            f"{path} holds no row of numbers{start}; write one line of them for each row of cells"
        )
    first = data[0]
    width = len(rows[first][1])
    # A row with a mistyped value is part of the map, and must not pass for a title.
    while first and _mistyped(rows[first - 1][1], width):
        first -= 1
    above = rows[first - 1][1] if first else []
    return separator, rows[first][0], above if sum(map(bool, above)) >= max(width - 1, 2) else []


def _mistyped(cells: list[str], width: int) -> bool:
    numeric = sum(bool(cell) and tables.number(cell) is not None for cell in cells)
    return len(cells) == width and 2 * numeric >= width


def _numbered(cells: list[str]) -> bool:
    return bool(cells) and any(cells == [str(at + first) for at in range(len(cells))] for first in (0, 1))


def _values(path: str, rows: list[Row], separator: str, first_column: int) -> np.ndarray:
    width = len(rows[0][1])
    for line, cells in rows:
        if not any(cells):
            raise InputError(
                f"{path}, line {line}: an empty row inside the map could be cells with no data or a gap; "
                "remove it, or fill it with 0 or NA"
            )
        if len(cells) != width:
            raise InputError(
                f"{path}, line {line}: {len(cells)} values, but line {rows[0][0]} has {width}; "
                "give every row the same number"
            )
    while width > first_column + 1 and not any(cells[width - 1] for _, cells in rows):
        width -= 1
    columns = width - first_column

    def place(at: int) -> str:
        return f"{path}, line {rows[at // columns][0]}, value {at % columns + first_column + 1}"

    cells = [cell for _, row in rows for cell in row[first_column:width]]
    return tables.numbers(cells, separator, place).reshape(len(rows), columns)
