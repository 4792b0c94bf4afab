"""The rows of a census that count, whatever its layout, and the account of what was left out."""

import json
from collections.abc import Iterable
from fnmatch import fnmatchcase

import pandas as pd

from driftlab.census.names import no_species, says
from driftlab.maps.tables import NO_VALUE, Table, number, plain
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import say_read
from driftlab.study.census import SpeciesTable


class CensusTable(Table):
    def __init__(self, settings: SpeciesTable, wanted: list[str | None]) -> None:
        stated = [*filter(None, wanted), *(settings.where or {})]
        super().__init__(str(settings.file), stated, settings.sheet)
        self.settings, self.lines, self.notes = settings, self.cells.index, list[str]()
        for at in self.header.index[~named(self.header, [*stated, *settings.drop])]:
            self._refuse_status(at, numbers_too=settings.species in wanted)  # else Live oak may be counts
        for name, values in (settings.where or {}).items():
            # Text in any case, as YAML's `true` stands for R's TRUE; and a number however it is written.
            cells = self.column(name, may_be_empty=True)
            kept = cells.str.casefold().str.rstrip(".").isin([str(x).casefold().rstrip(".") for x in values])
            self.leave_out(~kept & ~cells.map(number).isin(values), f"whose `{name}` is", cells)
        if least := settings.minimum:
            sizes = self.column(least.column, float, may_be_empty=True)
            self.leave_out(~(sizes >= least.value), f"whose `{least.column}` is under {least.value:g}")

    def _refuse_status(self, at: int, numbers_too: bool) -> None:
        name, values = self.header[at], {cell.casefold() for cell in set(self.cells.values[:, at])}
        by_name = (numbers_too or None in map(number, values)) and says(self.header[[at]], "status").any()
        if len(values) > 1 and (by_name or values & {"dead", "alive"}):
            raise InputError(
                f"{self.path}: `{name}` may be a status: it holds {listed(sorted(values))}. Name the living "
                f"by `where: {{{json.dumps(name)}: [...]}}`, or count every row by `drop: {listed([name])}`"
            )

    def leave_out(self, rows: pd.Series, why: str, values: pd.Series | None = None) -> None:
        if rows.any():
            why = why if values is None else f"{why} {listed(values[rows])}"
            self.notes.append(f"{rows.sum():,} {'rows' if rows.sum() > 1 else 'row'} {why}")
            self.cells = self.cells.drop(rows.index[rows])
        if not len(self.cells):
            raise InputError(f"{self.path}: no row is left without the {self.notes[-1]}; check those keys")

    def dropped(self, names: pd.Series, surely: pd.Series) -> pd.Series:
        """Those in `drop`, and those that `surely` do not count unless `keep` spells them out."""
        kept = named(names, [name for name in self.settings.keep if "*" not in name])
        return named(names, self.settings.drop) | (surely & ~kept)

    def settle(self, doubted: pd.Series, doubt: str) -> None:
        """Refuse these names, unless the study keeps them."""
        if len(unsure := doubted[~named(doubted, self.settings.keep)]):
            raise InputError(
                f"{self.path}: {listed(unsure)} {doubt}. Beside `file`, add `drop: {listed(unsure, 50)}` to "
                "leave that out, or the same as `keep` to count it; * stands for any text"
            )

    def species(self, column: str) -> pd.Series:
        """The species of each row, with its genus and in one spelling. Rows of no species are left out."""
        names = self.column(column, may_be_empty=True)
        genera = self.header[says(self.header, "genus", only=True)]
        if genus := self.settings.genus or min(genera, default=None):
            pairs = zip(self.column(genus, may_be_empty=True), names, strict=True)
            names[:] = [b if b.casefold() in NO_VALUE or b.startswith(a) else f"{a} {b}" for a, b in pairs]
        if (unnamed := says(names, "unnamed") & ~named(names, self.settings.drop)).mean() > 0.25:
            self.settle(names[unnamed], "are over a quarter of the rows, and may be most of the rare species")
        self.leave_out(none := self.dropped(names, no_species(names)), "of", names)
        return names[~none].groupby(names.map({name: plain(name) for name in set(names)})).transform("first")

    def say(self, layout: str, species: int, individuals: int) -> None:
        held = f"{species:,} species, {individuals:,} individuals"
        say_read(self.path, f"{layout}, {held}; left out: {'; '.join(self.notes) or 'nothing'}")


def named(names: pd.Series, patterns: list[str]) -> pd.Series:
    """Which of the names are among these, in any spelling. A * stands for any text."""
    patterns = [plain(each).replace("[", "[[]") for each in patterns]
    return names.isin([name for name in set(names) if any(fnmatchcase(plain(name), x) for x in patterns)])


def listed(values: Iterable[str], most: int = 8) -> str:
    """The first distinct values, as a study would list them."""
    distinct = list(dict.fromkeys(values))
    return json.dumps(distinct[:most], ensure_ascii=False) + (" and more" if distinct[most:] else "")
