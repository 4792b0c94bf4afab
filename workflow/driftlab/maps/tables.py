"""Users' CSV files, as spreadsheets, R and pandas save them."""

import contextlib
import csv
import decimal
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence

import numpy as np
import pandas as pd

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, read_text

SEPARATORS = (";", "\t", ",", "|", " ")
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
TITLE_LINES = 100
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or a fraction?
PLAIN = str.maketrans(",\N{MINUS SIGN}", ".-")
EMPTY = "the cell is empty; fill it in or remove the row"

Row = tuple[int, list[str]]  # the line on which it starts, and its cells
Place = Callable[[int], str]  # names where the value with this index stands


def read_table(
    path: PathLike,
    columns: Mapping[str, type],
    optional: Mapping[str, type] | None = None,
    *,
    may_be_empty: Collection[str] = (),
    only: Collection[int] | None = None,
) -> pd.DataFrame:
    """The named columns, each as `str`, `float` or `int`, indexed by their line in the file.

    An optional column that the file lacks is left out. A cell with no value is an error, except in the text
    and float columns of `may_be_empty`, where it becomes "" or NaN. `only` chooses rows by their lines.
    """
    text = read_text(path)
    separator, header_line, header = _header(path, text, columns)
    kinds = {name: kind for name, kind in {**columns, **(optional or {})}.items() if _key(name) in header}
    if repeated := [name for name in kinds if header.count(_key(name)) > 1]:
        raise InputError(f"{path}, line {header_line}: duplicate column `{repeated[0]}`; keep one")
    body = {line: row for line, row in rows(path, text, separator, skip=header_line) if any(row)}
    if not body:
        raise InputError(f"{path} has no rows below its header on line {header_line}; add some")
    if line := next((line for line, row in body.items() if any(row[len(header) :])), None):
        raise InputError(
            f"{path}, line {line}: {len(body[line])} values under a header of {len(header)}; name every "
            f"column, and put quotes around values that hold {separator!r}"
        )
    if only is not None:
        body = {line: row for line, row in body.items() if line in only}
    lines = pd.Index(list(body), name="line")

    def typed(name: str) -> Sequence[str] | np.ndarray:
        at = header.index(_key(name))
        cells = [row[at] if at < len(row) else "" for row in body.values()]

        def place(row: int) -> str:
            return f"{path}, line {lines[row]}, column `{name}`"

        dotted = [cell for cell in cells if "." in cell] if kinds[name] is float else []
        if dotted and all(map(GROUPED.fullmatch, dotted)) and _has_decimal_commas(body.values()):
            _refuse_grouped([cell * ("." in cell) for cell in cells], place)
        return _column(cells, kinds[name], separator, place, name in may_be_empty)

    return pd.DataFrame({name: typed(name) for name in kinds}, index=lines)


def _has_decimal_commas(body: Iterable[list[str]]) -> bool:
    """In any column. Beside them, 1.200 is more likely twelve hundred."""
    return any("," in cell and number(cell) is not None for row in body for cell in row)


def column_names(path: PathLike, known: Collection[str] = ()) -> list[str]:
    """As written, in the header that holds the `known` columns."""
    text = read_text(path)
    separator, line, _ = _header(path, text, known)
    return next(row for at, row in first_rows(text, separator) if at == line)


def rows(path: PathLike, text: str, separator: str, skip: int = 0) -> Iterator[Row]:
    """Each row after the first `skip` lines."""
    lines = (line.strip(" \n") + "\n" for line in itertools.islice(io.StringIO(text), skip, None))
    reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
    line = skip + 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check the quotes in this row") from None


def first_rows(text: str, separator: str) -> Iterator[Row]:
    """The lines where a title may stand, each split alone, since a title need not be valid CSV."""
    for at, line in enumerate(itertools.islice(io.StringIO(text), TITLE_LINES), 1):
        with contextlib.suppress(csv.Error):
            (row,) = csv.reader([line.strip(" \n")], delimiter=separator, skipinitialspace=True)
            yield at, [cell.strip() for cell in row]


def _key(name: str) -> str:
    return re.sub(r"[\s._-]+", "_", name.casefold())


def _header(path: PathLike, text: str, columns: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, line and names of the first row that holds all the columns."""
    keys = set(map(_key, columns))

    def texts(row: list[str]) -> int:
        """Where no column is known, the header is the row with most names."""
        return 0 if keys else sum(number(cell) is None for cell in row)

    # A title's words may be the columns' names, so spaces separate only where nothing else does.
    fits = [
        (
            (
                len(keys & set(map(_key, row))),
                sep != " " and len(row) > 1,
                sep != " ",
                texts(row),
                -line,
                len(row),
            ),
            sep,
            line,
            row,
        )
        for sep in SEPARATORS
        for line, row in first_rows(text, sep)
        if any(row)
    ]
    if not fits:
        raise InputError(
            f"{path} is empty; it needs a header with the columns {', '.join(columns) or 'named'}"
        )
    _, separator, line, row = max(fits, key=lambda fit: fit[0])
    if missing := [name for name in columns if _key(name) not in map(_key, row)]:
        raise InputError(
            f"{path} has no column `{missing[0]}`: line {line} holds {', '.join(row)!r:.200}. "
            f"Give it a header with the columns {', '.join(columns)}"
        )
    return separator, line, list(map(_key, row))


def _column(
    cells: list[str], kind: type, separator: str, place: Place, may_be_empty: bool
) -> Sequence[str] | np.ndarray:
    if "" in cells and (kind is int or not may_be_empty):
        raise InputError(f"{place(cells.index(''))}: {EMPTY}")
    if kind is str:
        return cells
    if kind is int:
        with contextlib.suppress(ValueError, OverflowError):
            return np.array(cells, dtype=np.int64)
        _refuse_grouped(cells, place)
        return np.array(_parsed(cells, _integer, "whole number of at most 64 bits", place), np.int64)
    values = numbers(cells, separator, place)
    if (bad := np.isinf(values) if may_be_empty else ~np.isfinite(values)).any():
        raise _not_a("finite number", cells, int(bad.argmax()), place)
    return values


def numbers(cells: list[str], separator: str, place: Place) -> np.ndarray:
    """Cells as floats, with NaN where there is no value."""
    with contextlib.suppress(ValueError):
        return np.array(cells, dtype=np.float64)
    values = _parsed(cells, number, "number", place)
    if commas := [cell for cell in cells if "," in cell]:
        surely_decimal = separator == ";" or not all(map(GROUPED.fullmatch, commas))
        if not surely_decimal or any("." in cell for cell in cells):
            _refuse_grouped(cells, place)
    return np.array(values, dtype=np.float64)


def number(cell: str) -> float | None:
    """A cell's value with either decimal mark, NaN if it has none, and None if it is text."""
    try:
        return float(cell.translate(PLAIN))
    except ValueError:
        return np.nan if cell.casefold() in NO_VALUE else None


def _integer(cell: str) -> int | None:
    """R writes 100000 as 1e+05, and a float would lose the last digits of a 64-bit number."""
    with contextlib.suppress(decimal.InvalidOperation):
        value = decimal.Decimal(cell.translate(PLAIN))
        if -(2**63) <= value < 2**63 and value == value.to_integral_value():
            return int(value)
    return None


def _parsed(
    cells: list[str], parse: Callable[[str], float | None], what: str, place: Place
) -> list[float | None]:
    if None in (values := list(map(parse, cells))):
        raise _not_a(what, cells, values.index(None), place)
    return values


def _not_a(what: str, cells: list[str], at: int, place: Place) -> InputError:
    return InputError(
        f"{place(at)}: {cells[at]!r:.60} is not a {what}; write one with no unit or thousands separator"
    )


def _refuse_grouped(cells: list[str], place: Place) -> None:
    for at, cell in enumerate(cells):
        if GROUPED.fullmatch(cell):
            raise InputError(
                f"{place(at)}: {cell!r} could have a decimal mark or a thousands separator; "
                "save the numbers with decimal points and no thousands separators"
            )
