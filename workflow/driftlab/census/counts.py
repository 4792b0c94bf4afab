"""Censuses that come as counts: a list of abundances, and a table of sites and species."""

import numpy as np
import pandas as pd

from driftlab.census.names import BINOMIAL, MORPHOSPECIES, doubtful, is_total, no_species, of_sites, says
from driftlab.census.table import CensusTable, listed, named
from driftlab.maps.tables import GROUPED, NUMERIC, number, plain
from driftlab.runtime.errors import InputError
from driftlab.study.census import Observed, SpeciesTable


def abundances(settings: SpeciesTable) -> pd.Series:
    """Individuals by species, in the order of their names. A species with several rows gets their sum."""
    table = CensusTable(settings, [settings.species, settings.count])
    species, counts = table.species(settings.species), table.column(settings.count, int)
    if counts.min() < 0:
        raise InputError(f"{table.path}, line {counts.idxmin()}: a count is negative; write 0 for an absence")
    table.settle(species[doubtful(species, counts.to_numpy(float)[None])], "may be a total, or no species")
    table.say("a list of abundances", species[counts > 0].nunique(), sum(counts.tolist()))
    return counts.astype(object).groupby(species).sum()


def site_counts(settings: Observed) -> tuple[pd.DataFrame, np.ndarray]:
    """Individuals by site and species, and which of the table's sites those are, as `where` leaves some."""
    table = CensusTable(settings, [settings.id])
    header, text = table.header, np.array([_is_text(set(column)) for column in table.cells.values.T])
    rows = _row_names(table, settings, text)
    others = (header == rows.name) | named(header, list(settings.where or {}))
    if turned := _species_in_rows(settings, rows, header[~others & ~text]):
        if table.find(settings.count) or of_sites(header).any():
            raise InputError(f"{table.path} has a row for each count; pivot it, or use `layout: abundances`")
        rows, surely = table.species(str(rows.name)), says(header, "total trait species", only=True)
    else:
        table.leave_out(totals := table.dropped(rows, says(rows, "total species", only=True)), "of", rows)
        rows, surely, lines = rows[~totals], no_species(header), table.lines.difference(rows.index[totals])
    if len(unused := header[~others & table.dropped(header, surely | text | (header == ""))]):
        table.notes.append(f"the columns {listed(unused)}")
    columns = header[~others].drop(unused.index)
    counts = _counts(table.cells.iloc[:, columns.index], table.path)
    sites, species, counts = (columns, rows, counts.T) if turned else (rows, columns, counts)
    table.settle(columns[columns.map(plain).duplicated()], "is a duplicate column")
    table.settle(species[doubtful(species, counts)], "may be a total, a code, a measurement or a genus")
    numbered = sites.str.contains(r"\d")
    odd = turned & (says(sites, "trait") | (~numbered & (numbered.mean() > 0.5)))
    table.settle(sites[odd | says(sites, "total") | is_total(counts.T)], "may be a total, or no site")
    found = pd.DataFrame(counts.T, species, sites).groupby(level=0, sort=False).sum().T
    layout = f"species in {'rows' if turned else 'columns'}; {counts.any(axis=1).sum():,} plots"
    table.say(layout, found.values.any(axis=0).sum(), int(counts.sum()))
    return found, np.full(len(sites), True) if turned else lines.isin(rows.index)


def _is_text(cells: set[str]) -> bool:
    """Whether these hold words, and no number. A single mark, such as x or +, may stand for a presence."""
    return any(x[1:] and number(x) is None for x in cells) and not any(map(NUMERIC.fullmatch, cells))


def _counts(cells: pd.DataFrame, path: str) -> np.ndarray:
    """A blank, NA or a dash is an absence. Each distinct cell is parsed once."""
    codes, distinct = pd.factorize(cells.values.ravel())
    values = [0 if cell in "-–." else number(cell) for cell in distinct]
    for at, (cell, value) in enumerate(zip(distinct, values, strict=True)):
        if value is None or value < 0 or value == np.inf or value % 1 > 0 or GROUPED.fullmatch(cell):
            row, column = divmod(int((codes == at).argmax()), cells.shape[1])
            raise InputError(
                f"{path}, line {cells.index[row]}, column `{cells.columns[column]}`: {cell!r:.60} is not a "
                f"whole number of individuals; correct it, or add `drop: {listed([cells.columns[column]])}`"
            )
    return np.nan_to_num(np.array(values, float))[codes].reshape(cells.shape)


def _row_names(table: CensusTable, settings: Observed, text: np.ndarray) -> pd.Series:
    """`id`; or a column of species or of sites; or a first one of text, of codes or that counts up."""
    header, first, cells = table.header, table.header.index == 0, table.cells
    counts_up = len(cells) > 3 and (cells.iloc[:, 0].map(number).astype(float).diff().iloc[1:] == 1).all()
    species = (says(header, "species") | named(header, [settings.species])) & (text | first)
    codes = first & (text | counts_up | no_species(header))
    name = settings.id or next(iter([*header[species], *header[of_sites(header)], *header[codes]]), None)
    return pd.Series("", cells.index) if name is None else table.column(name, may_be_empty=True)


def _species_in_rows(settings: Observed, rows: pd.Series, columns: pd.Series) -> bool:
    """By the study's keys, else by the corner, else by the names of most rows and columns."""
    if settings.species_in or settings.id:
        return settings.species_in == "rows"
    corner = pd.Series([str(rows.name)]).replace(r".*\d.*", "", regex=True)  # Plot 1 is a site's own name
    if says(corner, "site species").any():
        return not says(corner, "site").any()
    sites = [says(each, "site") | each.str.fullmatch(r"(?i)[pq][ ._-]?\d+") for each in (rows, columns)]
    species = [each.str.match(BINOMIAL) | each.str.contains(MORPHOSPECIES) for each in (rows, columns)]
    in_rows = sites[1].mean() > 0.5 or (species[0] & ~sites[0]).mean() > 0.5
    in_columns = (species[1] & ~sites[1]).mean() > 0.5 or (sites[0] | rows.str.fullmatch(r"\d*")).mean() > 0.5
    if in_rows == in_columns or None not in map(number, columns):
        raise InputError(
            f"{settings.file} has the header {listed(columns)}. If those are species, add `species_in: "
            "columns`; if sites, `species_in: rows` transposes the table; if counts, add that header"
        )
    return bool(in_rows)
