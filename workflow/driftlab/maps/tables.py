"""Users' tables, as text or as a sheet of a workbook. docs/tables.md states the rules."""

import contextlib
import csv
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from decimal import Decimal
from itertools import compress, islice

import numpy as np
import pandas as pd

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import read_text
from driftlab.runtime.readings import say_read

SEPARATORS = (";", "\t", ",", "|", " ")
NO_VALUE = frozenset({"", "na", "n/a", "#n/a", "<na>", "nan", "null", "\\n"})
TITLE_LINES = 100
GROUPED = re.compile(r"[+-]?[1-9]\d{0,2}[.,]\d{3}")
NUMERIC = re.compile(r"[\d.,+-]*\d")
IN_DOUBT = "could have a decimal mark or a thousands separator"
PLAIN = str.maketrans(",\N{MINUS SIGN}", ".-")
Row = tuple[int, list[str]]  # the line on which it starts, and its cells
Place = Callable[[int], str]  # names where the value with this index stands


def read_table(path: str, columns: Mapping[str, type], optional: Mapping[str, type] = {}) -> pd.DataFrame:
    """The named columns, each as `str`, `float` or `int`, by line. An optional one may be missing."""
    table = Table(path, columns)
    kinds = {**columns, **{name: kind for name, kind in optional.items() if table.find(name)}}
    say_read(path, f"{len(table.cells):,} rows of {', '.join(kinds)}")
    return pd.DataFrame({name: table.column(name, kind) for name, kind in kinds.items()})


class Table:
    """`cells` has the text below the header, by line. The header is the row with most `wanted` names."""

    def __init__(self, path: str, wanted: Collection[str] = (), sheet: str | None = None) -> None:
        self.path, self.separator, text = path, "", ""
        if str(path).lower().endswith((".xlsx", ".xlsm", ".xlsb", ".xls", ".ods")):
            found = _sheet(path, wanted, sheet)
        else:
            text = read_text(path)
            ranks = {each: _header(first_rows(text, each), wanted, each) for each in SEPARATORS}
            self.separator = max(ranks, key=ranks.__getitem__)
            found = list(rows(path, text, self.separator, skip=-ranks[self.separator][-1] - 1))
        if len(body := {line: row for line, row in found if any(row)}) < 2:
            raise InputError(f"{path} is empty, or has no rows below its header; add some")
        self.line, header = min(body), body.pop(min(body))
        # R's write.table has no corner above its row names. With commas, it is known by its quotes.
        row_names = {row[0] for row in body.values() if len(row) == len(header) + 1}
        if len(row_names) == len(body) and any(row[-1] for row in body.values()):
            header = ["", *header] if self.separator != "," or text.startswith('"') else header
        if line := next((line for line, row in body.items() if any(row[len(header) :])), None):
            excess = f"{path}, line {line}: {len(body[line])} values under a header of {len(header)}"
            raise InputError(f"{excess}; name every column, and quote values that hold {self.separator!r}")
        padded = np.array([(row + [""] * len(header))[: len(header)] for row in body.values()], object)
        used = np.array(header, object).astype(bool) | padded.astype(bool).any(axis=0)
        self.header = pd.Series([*compress(header, used)], dtype=object)
        self.cells = pd.DataFrame(padded[:, used], list(body), self.header, dtype=object)

    def find(self, name: str) -> str | None:
        """A column's name as the file spells it, if it has that column."""
        if len(found := [each for each in self.cells if plain(each) == plain(name)]) > 1:
            raise InputError(f"{self.path}, line {self.line}: duplicate column `{name}`; keep one")
        return found[0] if found else None

    def column(self, name: str, kind: type = str, may_be_empty: bool = False) -> pd.Series:
        """As `str`, `float` or `int`. Where it `may_be_empty`, a missing float is NaN."""
        if (found := self.find(name)) is None:
            held = f"line {self.line} holds {', '.join(self.cells)!r:.200}"
            raise InputError(f"{self.path} has no column `{name}`: {held}; say which it is, or rename it")
        cells, lines = self.cells[found].tolist(), self.cells.index

        def place(at: int) -> str:
            return f"{self.path}, line {lines[at]}, column `{name}`"

        if "" in cells and not may_be_empty:
            raise InputError(f"{place(cells.index(''))}: the cell is empty; fill it in or remove the row")
        if kind is str:
            return pd.Series(cells, lines, object, found)
        # Beside decimal commas in any column, 1.200 may be twelve hundred.
        grouped = {bool(GROUPED.fullmatch(cell)) for cell in cells if "." in cell} == {True}
        if kind is int or (grouped and any(re.fullmatch(r"-?\d+,\d+", x) for x in self.cells.values.flat)):
            _refuse(map(GROUPED.fullmatch, cells), cells, place, IN_DOUBT)
        values = numbers(cells, self.separator, place)
        _refuse(np.isinf(values) if may_be_empty else ~np.isfinite(values), cells, place, "is not finite")
        if kind is int:  # a float would lose the last digits of a 64-bit number
            exact = [Decimal(cell.translate(PLAIN)) for cell in cells]
            wrong = [not -(2**63) <= each < 2**63 or each % 1 for each in exact]
            _refuse(wrong, cells, place, "is not a whole number of at most 64 bits")
        return pd.Series(list(map(int, exact)) if kind is int else values, lines)


def plain(name: str) -> str:
    """A name without what varies in its spelling: letter case, spaces, stops, hyphens and underscores."""
    return re.sub(r"[\s._-]+", " ", unicodedata.normalize("NFKC", name).casefold()).strip()


def rows(path: str, text: str, separator: str, skip: int = 0) -> Iterator[Row]:
    """Each row after the first `skip` lines."""
    lines, line = [each.strip(" ") + "\n" for each in text.split("\n")[skip:]], skip + 1
    # GBIF leaves stray quotes between tabs. They join nothing where every line with one has all its tabs.
    stray = separator == "\t" and all(x.count("\t") == lines[0].count("\t") for x in lines if '"' in x)
    reader = csv.reader(lines, delimiter=separator, quotechar=None if stray else '"', skipinitialspace=True)
    try:
        for row in reader:
            if skip + reader.line_num > line and any(x.count(separator) >= len(row) - 1 for x in row):
                raise csv.Error("a quoted cell holds what look like further rows")
            yield line, [cell.strip().strip('"') for cell in row]
            line = skip + reader.line_num + 1
    except csv.Error as error:
        raise InputError(f"{path}, line {line}: {error}; check the quotes in this row") from None


def first_rows(text: str, separator: str) -> Iterator[Row]:
    """The lines where a title may stand, each split alone, since a title need not be valid CSV."""
    for at, line in enumerate(text.split("\n", TITLE_LINES)[:TITLE_LINES], 1):
        with contextlib.suppress(InputError):
            yield at, next(rows("", line, separator))[1]


def _header(found: Iterable[Row], wanted: Collection[str], separator: str = "") -> tuple[int, bool, int, int]:
    """How well rows read as a table: the header's wanted names, whether several rows are split (spaces come
    last), the header's width, and minus its line. A title fills at most half as many cells as the widest."""
    first, keys = dict(islice(found, TITLE_LINES)), set(map(plain, wanted))
    filled = {line: list(filter(None, row)) for line, row in first.items()}
    half = max([2, *map(len, filled.values())]) / 2
    names = {at: [] if any(map(NUMERIC.fullmatch, row)) else map(plain, row) for at, row in filled.items()}
    ranks = [(len(keys.intersection(names[line])), len(row) > half, -line) for line, row in filled.items()]
    named, _, line = max(ranks, default=(0, False, -1))
    splits = separator != " " and sum(len(row) > 1 for row in first.values()) > 1
    return named, splits, len(filled.get(-line, [])), line


def _sheet(path: str, wanted: Collection[str], name: str | None) -> list[Row]:
    """From its header on: the sheet of this name, or else the only one with most of the wanted columns."""
    try:
        book = pd.read_excel(path, None, header=None, dtype=str, na_filter=False, engine="calamine")
    except Exception as error:  # each format has errors of its own
        raise InputError(f"{path} cannot be read as a workbook: {error}; check the file") from None
    sheets = {key: list(enumerate(each.map(str.strip).values.tolist(), 1)) for key, each in book.items()}
    ranks = {key: _header(each, wanted) for key, each in sheets.items() if name in (None, key)}
    if len(best := [key for key in ranks if ranks[key][:2] == max(ranks.values())[:2]]) != 1:
        raise InputError(f"{path} has the sheets {list(book)}; name one, as in `sheet: {[*best, *book][0]}`")
    return sheets[best[0]][-ranks[best[0]][-1] - 1 :]


def numbers(cells: list[str], separator: str, place: Place) -> np.ndarray:
    """Cells as floats, with NaN where there is no value."""
    with contextlib.suppress(ValueError):
        return np.array(cells, dtype=np.float64)
    values, commas = list(map(number, cells)), [cell for cell in cells if "," in cell]
    _refuse([value is None for value in values], cells, place, "is not a number")
    surely_decimal = separator == ";" or not all(map(GROUPED.fullmatch, commas))
    if commas and (not surely_decimal or any("." in cell for cell in cells)):
        _refuse(map(GROUPED.fullmatch, cells), cells, place, IN_DOUBT)
    return np.array(values, dtype=np.float64)


def number(cell: str) -> float | None:
    """A cell's value with either decimal mark, NaN if it has none, and None if it is text."""
    try:
        return float(cell.translate(PLAIN))
    except ValueError:
        return np.nan if cell.casefold() in NO_VALUE else None


def _refuse(wrong: Iterable[object], cells: list[str], place: Place, problem: str) -> None:
    if (at := next(compress(range(len(cells)), wrong), None)) is not None:
        raise InputError(f"{place(at)}: {cells[at]!r:.60} {problem}; write it plainly, as in 1234 or 1.5")
