"""A map saved as text, with one line for each row of cells."""

import math
import re

import numpy as np

from driftlab.maps import tables
from driftlab.maps.tables import Row
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import read_text
from driftlab.runtime.readings import say_read

EMPTY_EDGE = "left out: empty {} at the edge, which are part of the map only if they hold 0 or NA"
MANY_POINTS = 20  # with fewer rows, two columns may well hold no pair twice by chance
# Words in the names of two columns, as in POINT_X, decimalLatitude or "easting (m)".
AXES = (
    {"x", "lon", "long", "lng", "longitude", "east", "easting", "col", "column"},
    {"y", "lat", "latitude", "north", "northing", "row"},
)


def read(path: str) -> np.ndarray:
    """The values, with NaN in empty cells. Titles, column names and row names are left out."""
    text = read_text(path)
    separator, first_line, header = _layout(path, text)
    rows = [row for row in tables.rows(path, text, separator, skip=first_line - 1) if row[1]]
    above = [row for row in tables.first_rows(text, separator) if row[0] < first_line]
    if any(len(cells) > 1 and not any(cells) for _, cells in [*above[-1:], rows[-1]]):
        say_read(path, EMPTY_EDGE.format("rows"))
    while not any(rows[-1][1]):
        rows.pop()
    words = {word.casefold() for word in re.findall(r"[A-Z]?[a-z\d]+|[A-Z\d]+", " ".join(header))}
    if all(words & axis for axis in AXES):
        raise InputError(
            f"{path} lists points under {', '.join(header)!r:.80}, but a CSV map has one line for each row "
            "of cells; pivot it, or name it .xyz if it holds x, y and value on a regular grid"
        )
    top, side = rows[0][1], [cells[0] for _, cells in rows]
    if not header and not top[0] and _numbered(top[1:]) and _numbered(side[1:]):  # as pandas writes it
        return _values(path, rows[1:], separator, first_column=1)
    if not header and not top[0] and _evenly_spaced(top[1:]) and _evenly_spaced(side[1:]):
        raise InputError(
            f"{path}, line {first_line}: this row and the first column could be coordinates or cells; remove "
            "them, or write NA in the empty corner if they are cells"
        )
    named = any(side) and bool(header) and not header[0]
    # R's write.table has no corner, so its header is one short, and so may a title be.
    if len(header) == len(top) - 1 and all(tables.number(cell) is None for cell in header):
        named = _numbered(side) or all(tables.number(cell) is None for cell in side)
    for what, cells in ("row", [] if header else top), ("column", [] if named else side):
        if len(cells) > 3 and _numbered(cells):
            raise InputError(
                f"{path}: the first {what} counts up, so it could be an index or cells; remove it, or write "
                f"its first number as {cells[0]}.0 if it is cells"
            )
    values = _values(path, rows, separator, first_column=int(named))
    if values.shape[1] in (3, 4) and any(
        _are_points(*values[:, at : at + 2].T) for at in (0, values.shape[1] - 3)
    ):
        raise InputError(
            f"{path} looks like a list of x, y and value, but a CSV map has one line for each row of cells; "
            "pivot it, or name it .xyz if its points lie on a regular grid. If it is cells, save it as .npy"
        )
    return values


def _are_points(x: np.ndarray, y: np.ndarray) -> bool:
    """Whether no pair comes twice, and they are many or fill most of a grid."""
    across, down = len(set(x)), len(set(y))
    if min(across, down) < 2 or len(set(x + 1j * y)) < len(x):
        return False
    return len(x) >= MANY_POINTS or len(x) > max(across, down, 0.75 * across * down)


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


def _evenly_spaced(cells: list[str]) -> bool:
    steps = np.diff(np.array([tables.number(cell) for cell in cells], float))
    return len(steps) > 1 and bool(steps[0]) and np.allclose(steps, steps[0], rtol=0.01, atol=0)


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
    if width < len(rows[0][1]):
        say_read(path, EMPTY_EDGE.format("columns"))
    columns = width - first_column

    def place(at: int) -> str:
        return f"{path}, line {rows[at // columns][0]}, value {at % columns + first_column + 1}"

    cells = [cell for _, row in rows for cell in row[first_column:width]]
    return tables.numbers(cells, separator, place).reshape(len(rows), columns)
