"""A map saved as text, with one line for each row of cells."""

import re

import numpy as np

from driftlab.maps.tables import SEPARATORS, first_rows, number, numbers, rows
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import read_text
from driftlab.runtime.readings import say_read

MANY_POINTS = 20  # with fewer rows, two columns may well hold no pair twice by chance
# Words in the names of two columns, as in POINT_X, decimalLatitude or "easting (m)".
AXES = (
    {"x", "lon", "long", "lng", "longitude", "east", "easting", "col", "column"},
    {"y", "lat", "latitude", "north", "northing", "row"},
)


def read(path: str) -> np.ndarray:
    """The values, with NaN in empty cells. Titles, column names and row names are left out."""
    text = read_text(path)
    # "1,5 2,5" is numbers only when split at spaces, and "1,5" is two cells rather than one.
    heads = {each: dict(first_rows(text, each)) for each in SEPARATORS}
    data = {each: [at for at in heads[each] if _holds_values(heads[each], at)] for each in SEPARATORS}
    separator = max(data, key=lambda x: (sum(len(heads[x][at]) > 1 for at in data[x]), len(data[x])))
    if not data[separator]:
        raise InputError(f"{path} holds no row of numbers; write one line of them for each row of cells")
    above = [row for at, row in heads[separator].items() if at < data[separator][0] and row]
    body = {line: row for line, row in rows(path, text, separator, skip=data[separator][0] - 1) if row}
    lines = [line for line in body if any(body[line])]
    for line in (line for line in body if line <= lines[-1]):
        if not any(body[line]):
            raise InputError(f"{path}, line {line}: an empty row in the map; remove it, or write 0 or NA")
        if len(body[line]) != len(body[lines[0]]):
            found = f"line {line}: {len(body[line])} values, but line {lines[0]} has {len(body[lines[0]])}"
            raise InputError(f"{path}, {found}; give every row the same number")
    cells = np.array([body[line] for line in lines], object)
    header = next(filter(any, reversed(above)), [])
    header = header if sum(map(bool, header)) >= max(cells.shape[1] - 1, 2) else []  # else it is a title
    top, left = _names(path, header, cells[0].tolist(), cells[:, 0].tolist())
    width = np.flatnonzero(cells.astype(bool).any(axis=0))[-1] + 1
    if width < cells.shape[1] or len(lines) < len(body) or (above and not any(above[-1])):
        say_read(path, "left out: empty rows or columns at the edge; write 0 or NA in those of the map")

    def place(at: int) -> str:
        return f"{path}, line {lines[top + at // (width - left)]}, value {at % (width - left) + left + 1}"

    values = numbers(cells[top:, left:width].ravel().tolist(), separator, place).reshape(-1, width - left)
    words = {word.casefold() for word in re.findall(r"[A-Z]?[a-z\d]+|[A-Z\d]+", " ".join(header))}
    if all(words & axis for axis in AXES) or (values.shape[1] in (3, 4) and _are_points(values)):
        raise InputError(
            f"{path} lists points, as a list of x, y and value does, but a CSV map has a line for each row "
            "of cells; pivot it, or name it .xyz if they lie on a regular grid. Save such cells as .npy"
        )
    return values


def _holds_values(head: dict[int, list[str]], line: int) -> bool:
    """Most of its filled cells are numbers; or half are, and the next row holds as many values."""
    signs = [-1 if number(cell) is None else 1 for cell in head[line] if cell]
    mistyped = bool(signs) and sum(signs) == 0 and len(head[line]) == len(head.get(line + 1, []))
    return sum(signs) > 0 or (mistyped and _holds_values(head, line + 1))


def _names(path: str, header: list[str], top: list[str], side: list[str]) -> tuple[bool, bool]:
    """Whether the first row of numbers and the first column are names, as R and pandas write them."""
    if not header and not top[0] and _numbered(top[1:]) and _numbered(side[1:]):
        return True, True
    steps = [np.diff(np.array([*map(number, cells[1:])], float)) for cells in (top, side)]
    if (
        not header
        and not top[0]
        and all(len(x) > 1 and x[0] and np.allclose(x, x[0], 0.01, 0) for x in steps)
    ):
        found = f"{path}: the first row and column could be coordinates or cells"
        raise InputError(f"{found}; remove them, or write NA in the empty corner if they are cells")
    # R's write.table has no corner, so its header is one short, and so may a title be.
    short = len(header) == len(top) - 1 and {*map(number, header)} == {None}
    named = (_numbered(side) or {*map(number, side)} == {None}) if short else header[:1] == [""] and any(side)
    for what, cells in ("row", [] if header else top), ("column", [] if named else side):
        if len(cells) > 3 and _numbered(cells):
            found = f"{path}: the first {what} counts up, so it could be an index or cells"
            raise InputError(f"{found}; remove it, or write its first number as {cells[0]}.0 if it is cells")
    return False, named


def _numbered(cells: list[str]) -> bool:
    return bool(cells) and any(cells == [str(at + first) for at in range(len(cells))] for first in (0, 1))


def _are_points(values: np.ndarray) -> bool:
    """Whether two columns before the last hold no pair twice, and those are many or nearly fill a grid."""
    for x, y in values.T[:2], values.T[-3:-1]:
        across, down = len(set(x)), len(set(y))
        enough = len(x) >= MANY_POINTS or len(x) > max(across, down, 0.75 * across * down)
        if min(across, down) > 1 and len(set(x + 1j * y)) == len(x) and enough:
            return True
    return False
