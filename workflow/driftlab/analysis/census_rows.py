"""Which rows of a census count, whatever its layout."""

import re
from collections.abc import Collection, Mapping

import pandas as pd

from driftlab.maps.tables import NO_VALUE, column_names, number, read_table
from driftlab.runtime.errors import InputError, log
from driftlab.study.analyses import Observed

STATUS = re.compile(r"(?i)status|(^|[^a-z])(alive|dead|live|fate)([^a-z]|$)")


def counted_rows(
    settings: Observed, columns: Mapping[str, type], may_be_empty: Collection[str] = ()
) -> pd.DataFrame:
    """These columns, in the rows that `where` and `minimum` keep."""
    file, minimum = settings.file, settings.minimum
    limited = {minimum.column: float} if minimum and minimum.column not in columns else {}
    kept = chosen(settings, columns)
    table = read_table(
        file, {**columns, **limited}, may_be_empty=[*may_be_empty, *limited], only=set(kept.index[kept])
    )
    if minimum:
        kept = table[minimum.column] >= minimum.value
        if not kept.any():
            raise InputError(
                f"{file}: no `{minimum.column}` reaches {minimum.value:g} (the largest is "
                f"{table[minimum.column].max():g}); lower `observed.minimum.value`"
            )
        log.info("%s: %d of %d rows reach the minimum", file, kept.sum(), len(table))
        table = table[kept]
    return table


def chosen(settings: Observed, known: Collection[str]) -> pd.Series:
    """For each row, by its line, whether `where` keeps it."""
    file, where = settings.file, settings.where or {}
    statuses = [] if where else [name for name in column_names(file, known) if STATUS.search(name)]
    wanted = dict.fromkeys([*known, *where, *statuses], str)
    table = read_table(file, wanted, may_be_empty=wanted)
    for name in statuses:
        log.warning(
            "%s has the column `%s` (%s), and every row counts whatever it says; keep only the living with "
            "`observed.where: {%s: [...]}`",
            file, name, _values(table[name]), name,
        )  # fmt: skip
    kept = pd.Series(True, table.index)
    for name, values in where.items():
        for value in (value for value in values if not _is(table[name], value).any()):
            log.warning("%s: no `%s` is %r; it holds %s", file, name, value, _values(table[name]))
        kept &= pd.concat([_is(table[name], value) for value in values], axis=1).any(axis=1)
        if not kept.any():
            raise InputError(
                f"{file}: `observed.where` keeps no row, since `{name}` holds {_values(table[name])}; "
                "list values from among those"
            )
    return kept


def _is(cells: pd.Series, value: str | bool | float) -> pd.Series:
    """Text in any case, as YAML's `true` stands for R's TRUE; and a number however it is written."""
    if isinstance(value, str | bool):
        return cells.str.casefold() == str(value).casefold()
    return cells.map(number) == value


def _values(cells: pd.Series) -> str:
    counts = cells.value_counts()
    return ", ".join(
        [f"{count:,} of {value!r:.30}" for value, count in counts[:6].items()] + ["…"] * (len(counts) > 6)
    )


def has_no_value(texts: pd.Series) -> pd.Series:
    """As R, databases and spreadsheets write that."""
    return texts.str.casefold().isin(NO_VALUE | {"<na>", "\\n"})


def identified(table: pd.DataFrame, settings: Observed) -> pd.DataFrame:
    """The rows that name a species, with one spelling for each."""
    if (unnamed := has_no_value(table[settings.species])).any():
        log.warning(
            "%s: %d rows have %r or the like for `%s`, from line %d, and are left out",
            settings.file, unnamed.sum(), table[settings.species][unnamed.idxmax()], settings.species,
            unnamed.idxmax(),
        )  # fmt: skip
        table = table[~unnamed]
    return table.assign(**{settings.species: _one_spelling(table[settings.species], settings.file)})


def _one_spelling(names: pd.Series, file: str) -> pd.Series:
    """A slip of letter case, spacing or a final full stop would otherwise add a rare species."""
    keys = names.astype(object).str.normalize("NFKC").str.casefold().str.rstrip(".").str.split().str.join(" ")
    first = names.groupby(keys).transform("first")
    if (other := names != first).any():
        line = other.idxmax()
        log.warning(
            "%s, line %d: the species %r counts as %r; %d rows in all are respelt so",
            file, line, names[line], first[line], other.sum(),
        )  # fmt: skip
    return first
