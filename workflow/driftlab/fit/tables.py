"""Censuses that come as counts: a table of sites by species, and a list of abundances."""

import re

import numpy as np
import pandas as pd

from driftlab.analysis.census_rows import chosen, counted_rows, has_no_value, identified
from driftlab.maps.tables import column_names, number, read_table
from driftlab.runtime.errors import InputError, log
from driftlab.study.analyses import Observed

MOST_INDIVIDUALS = 10**8
# What a table may have beside its species. Numbers there would pass for counts.
NO_SPECIES = re.compile(
    r"(?i)(unnamed: \d+|\.\.\.\d+|x|y|id|index|row(.?names?)?|width|height|area|year|totals?|sum|"
    r"(site|plot|subplot|quadrat|sample|station|transect)s?(.?(id|name|no|number|code))?)"
)
TOTAL = re.compile(r"(?i)(grand )?totals?|sum")


def abundances(settings: Observed) -> np.ndarray:
    """Individuals of each species. A species with several rows gets their sum."""
    table = identified(counted_rows(settings, {settings.species: str, "count": int}), settings)
    _check_counts(table[["count"]], table[settings.species], settings.file)
    return table.groupby(settings.species)["count"].sum().to_numpy()


def site_counts(settings: Observed) -> tuple[np.ndarray, pd.DataFrame | None]:
    """Individuals by site and species, and each site's x, y, width and height if they are given."""
    file, known = settings.file, [*filter(None, [settings.id]), *(settings.where or {})]
    names = [name for name in column_names(file, known) if name]  # R leaves that of the row names empty
    stated = {name.casefold() for name in known}
    others = [name for name in names if name.casefold() in stated or NO_SPECIES.fullmatch(name)]
    if {"species", "count"} <= {name.casefold() for name in names}:
        raise InputError(f"{file} has the columns `species` and `count`; write `layout: abundances`")
    transposed = names[0].casefold() in ("species", "sp", "taxon")
    if transposed or len(set(names) - set(others)) < 2 or all(number(name) is not None for name in names[1:]):
        raise InputError(
            f"{file} should have a row for each site under a header with the name of each species, and its "
            f"first row is {', '.join(names)!r:.100}; add that header, or transpose the table"
        )
    texts = read_table(file, dict.fromkeys(names, str), may_be_empty=names)
    if not settings.id and names[0] not in others and _names_sites(texts[names[0]]):
        others.append(names[0])
    unnamed = pd.Series(names)[has_no_value(pd.Series(names))].tolist()
    if left_out := [name for name in [*others, *unnamed] if name.casefold() not in stated]:
        log.warning("%s: these columns are taken for no species: %s", file, ", ".join(left_out))
    table = read_table(file, {name: int for name in names if name not in [*others, *unnamed]})
    _check_counts(table, texts[others[0] if others else names[0]], file)
    kept = chosen(settings, table.columns[:1]).to_numpy() if settings.where else slice(None)
    if not settings.sites:
        return table.to_numpy()[kept], None
    columns = {settings.x: "x", settings.y: "y", "width": "width", "height": "height"}
    sites = read_table(settings.sites, dict.fromkeys(columns, float)).rename(columns=columns)
    if len(sites) != len(table):
        raise InputError(
            f"{settings.sites} has {len(sites):,} sites, and {file} has {len(table):,} rows; give each row "
            "its site, in the same order"
        )
    if (flat := (sites[["width", "height"]] <= 0).any(axis=1)).any():
        raise InputError(f"{settings.sites}, line {flat.idxmax()}: `width` and `height` should be above 0")
    return table.to_numpy()[kept], sites[kept]


def _names_sites(column: pd.Series) -> bool:
    """It holds text, or numbers that count up from row to row."""
    values = column.map(number).astype(float)
    return bool(values.isna().all() or (len(values) > 3 and (np.diff(values) == 1).all()))


def _check_counts(counts: pd.DataFrame, labels: pd.Series, file: str) -> None:
    if (negative := (counts < 0).any(axis=1)).any():
        raise InputError(f"{file}, line {negative.idxmax()}: a count is below 0; write 0 for an absence")
    values = counts.to_numpy(float)
    sums_up = len(values) > 2 and values.shape[1] > 1 and np.array_equal(values[-1], values[:-1].sum(axis=0))
    if (totals := labels.str.fullmatch(TOTAL.pattern)).any() or sums_up and values.any():
        line = totals.idxmax() if totals.any() else counts.index[-1]
        raise InputError(f"{file}, line {line}: this row is a total of the others; remove it")
    if values.sum() > MOST_INDIVIDUALS:
        raise InputError(
            f"{file} counts {values.sum():.3g} individuals, and the limit is {MOST_INDIVIDUALS:.0e}; check "
            "that every column holds counts"
        )
    if values.size > 20 and values.max(initial=0) == 1:
        log.warning("%s has no count above 1. A fit needs individuals, and presences would mislead it", file)
