"""Users' CSV files, as spreadsheets, R and pandas save them."""

import contextlib
import csv
import decimal
import io
import itertools
import re
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, read_text

SEPARATORS = (";", "\t", ",", "|", " ")
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "nan", "null"})
TITLE_LINES = 100
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")  # a thousand and more, or a fraction?

Place = Callable[[int], str]  # names where the value with this index stands


def read_table(
    path: PathLike,
    columns: Mapping[str, type],
    optional: Mapping[str, type] | None = None,
    *,
    may_be_empty: Collection[str] = (),
) -> pd.DataFrame:
    """The named columns, each as `str`, `float` or `int`, indexed by their line in the file.

    An optional column that the file lacks is left out. A cell with no value is an error, except in the text
    and float columns of `may_be_empty`, where it becomes "" or NaN.
    """
    text = read_text(path)
    separator, header_line, header = _header(path, text, columns)
    kinds = {name: kind for name, kind in {**columns, **(optional or {})}.items() if _key(name) in header}
    if repeated := [name for name in kinds if header.count(_key(name)) > 1]:
        raise InputError(f"{path}, line {header_line}: duplicate column `{repeated[0]}`; keep one")
    lines: list[int] = []
    cells: dict[str, list[str]] = {name: [] for name in kinds}
    wanted = [(cells[name], header.index(_key(name))) for name in kinds]
    for line, row in rows(path, text, separator, skip=header_line):
        if any(row[len(header) :]):
            raise InputError(
                f"{path}, line {line}: {len(row)} values under a header of {len(header)}; name every column, "
                f"and put quotes around values that hold {separator!r}"
            )
        if any(row):
            lines.append(line)
            for column, at in wanted:
                column.append(row[at] if at < len(row) else "")
    if not lines:
        raise InputError(f"{path} has no rows below its header on line {header_line}; add some")

    def typed(name: str) -> Sequence[str] | np.ndarray:
        def place(at: int) -> str:
            return f"{path}, line {lines[at]}, column `{name}`"

        return _column(cells[name], kinds[name], separator, place, name in may_be_empty)

    return pd.DataFrame({name: typed(name) for name in kinds}, index=pd.Index(lines, name="line"))


def rows(path: PathLike, text: str, separator: str, skip: int = 0) -> Iterator[tuple[int, list[str]]]:
    """Each row after the first `skip` lines, with the line on which it starts."""
    lines = (line.strip(" \n") + "\n" for line in itertools.islice(io.StringIO(text), skip, None))
    reader = _reader(lines, separator, strict=True)
    line = skip + 1
    try:
        for row in reader:
            yield line, [cell.strip() for cell in row]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check the quotes in this row") from None


def first_rows(text: str, separator: str) -> Iterator[tuple[int, list[str]]]:
    """The lines where a title may stand, each split alone, since a title need not be valid CSV."""
    for at, line in enumerate(itertools.islice(io.StringIO(text), TITLE_LINES), 1):
        with contextlib.suppress(csv.Error):
            yield at, [cell.strip() for cell in next(_reader(iter([line.strip(" \n")]), separator), [])]


def _reader(lines: Iterator[str], separator: str, strict: bool = False) -> Any:
    return csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=strict)


def _key(name: str) -> str:
    return re.sub(r"[\s._-]+", "_", name.casefold())


def _header(path: PathLike, text: str, columns: Collection[str]) -> tuple[str, int, list[str]]:
    """The separator, line and names of the first row that holds all the columns."""
    keys = {_key(name) for name in columns}
    candidates = [(sep, line, row) for sep in SEPARATORS for line, row in first_rows(text, sep) if any(row)]
    if not candidates:
        raise InputError(f"{path} is empty; it needs a header with the columns {', '.join(columns)}")

    def fit(candidate: tuple[str, int, list[str]]) -> tuple[int, bool, bool, int, int]:
        separator, line, row = candidate
        # A title's words may be the columns' names, so spaces separate only where nothing else does.
        return (
            len(keys & set(map(_key, row))),
            separator != " " and len(row) > 1,
            separator != " ",
            -line,
            len(row),
        )

    separator, line, row = max(candidates, key=fit)
    header = [_key(name) for name in row]
    if missing := [name for name in columns if _key(name) not in header]:
        raise InputError(
            f"{path} has no column `{missing[0]}`: line {line} holds {', '.join(row)!r:.200}. "
            f"Give it a header with the columns {', '.join(columns)}"
        )
    return separator, line, header


def _column(
    cells: list[str], kind: type, separator: str, place: Place, may_be_empty: bool
) -> Sequence[str] | np.ndarray:
    if kind is int:
        return _integers(cells, place)
    if kind is str:
        if "" in cells and not may_be_empty:
            raise InputError(f"{place(cells.index(''))}: the cell is empty; fill it in or remove the row")
        return cells
    values = numbers(cells, separator, place)
    bad = np.isinf(values) if may_be_empty else ~np.isfinite(values)
    if bad.any():
        at = int(bad.argmax())
        raise _not_a("finite number", cells[at], place(at))
    return values


def _not_a(what: str, cell: str, where: str) -> InputError:
    if not cell:
        return InputError(f"{where}: the cell is empty; fill it in or remove the row")
    return InputError(f"{where}: {cell!r:.60} is not a {what}; write one with no unit or thousands separator")


def _ambiguous(cell: str, where: str) -> InputError:
    return InputError(
        f"{where}: {cell!r} could have a decimal mark or a thousands separator; "
        "save the numbers with decimal points and no thousands separators"
    )


def number(cell: str) -> float | None:
    """A cell's value with either decimal mark, NaN if it has none, and None if it is text."""
    try:
        return float(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
    except ValueError:
        return np.nan if cell.casefold() in NO_VALUE else None


def numbers(cells: list[str], separator: str, place: Place) -> np.ndarray:
    """Cells as floats, with NaN where there is no value."""
    with contextlib.suppress(ValueError):
        return np.array(cells, dtype=np.float64)
    values = [number(cell) for cell in cells]
    if None in values:
        at = values.index(None)
        raise _not_a("number", cells[at], place(at))
    if commas := [cell for cell in cells if "," in cell]:
        mixed = any("." in cell for cell in cells)
        surely_decimal = separator == ";" or not all(map(GROUPED.fullmatch, commas))
        if mixed or not surely_decimal:
            for at, cell in enumerate(cells):
                if GROUPED.fullmatch(cell):
                    raise _ambiguous(cell, place(at))
    return np.array(values, dtype=np.float64)


def _integers(cells: list[str], place: Place) -> np.ndarray:
    with contextlib.suppress(ValueError, OverflowError):
        return np.array(cells, dtype=np.int64)
    values = np.empty(len(cells), np.int64)
    for at, cell in enumerate(cells):
        if GROUPED.fullmatch(cell):
            raise _ambiguous(cell, place(at))
        # R writes 100000 as 1e+05, and a float would lose the last digits of a 64-bit number.
        try:
            value = decimal.Decimal(cell.replace(",", ".").replace("\N{MINUS SIGN}", "-"))
            whole = -(2**63) <= value < 2**63 and value == value.to_integral_value()
        except decimal.InvalidOperation:
            whole = False
        if not whole:
            raise _not_a("whole number of at most 64 bits", cell, place(at))
        values[at] = int(value)
    return values
