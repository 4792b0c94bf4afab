"""Where a census was taken: the cells of a plot's stems, and the positions of sites."""

import numpy as np
import pandas as pd

from driftlab.census.names import doubtful, of_sites, says
from driftlab.census.table import CensusTable, listed, named
from driftlab.maps.projections import WGS84, in_degrees, in_local_metres
from driftlab.maps.tables import NO_VALUE, Table, plain
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import say_read
from driftlab.study.census import Observed

MOST_CELLS = 2**27
TALLIES = ["count", "individualCount", "abundance"]  # a row with one of these may be no single stem
SLIPS = 0.01  # the share of a census that may be misplaced or mistagged
ROUNDING = 1e-9  # cells; 0.6 / 0.2 must be 3


def whole_cells(settings: Observed, size: float) -> tuple[int, int]:
    """The plot's columns and rows."""
    width, height = (int(min(side / size, 2.0**62) + ROUNDING) for side in settings.extent or ())
    if not 1 <= width * height <= MOST_CELLS:
        found = f"observed.extent: the plot is {width:,} x {height:,} whole cells of side {size:g}"
        raise InputError(f"{found}, and should have 1 to {MOST_CELLS:,}; check `extent` and `cell_size`")
    return width, height


def stems_in_cells(settings: Observed, size: float) -> tuple[np.ndarray, ...]:
    """The column, row and species of each individual in the plot's whole cells."""
    table = CensusTable(settings, [settings.species, settings.x, settings.y, settings.id])
    species, extent = table.species(settings.species), np.array(settings.extent)
    for name in table.header[named(table.header, TALLIES) & ~named(table.header, settings.drop)]:
        if table.column(name, float, may_be_empty=True).max() > 1:
            raise InputError(f"{table.path}: `{name}` is above 1; use `layout: abundances` or `drop: {name}`")
    places, crs = _positions(table, settings, may_be_empty=True)
    if crs and (settings.crs or extent.min() >= 1):  # a smaller extent is in degrees too
        places[:] = in_local_metres(places["x"], places["y"], crs)
    if settings.id:
        _one_row_each(table, settings.id, species, places.isna().any(axis=1))
    found = f"{table.path}: positions run from {[*places.min().round(5)]} to {[*places.max().round(5)]}"
    places = places.loc[table.cells.index] - settings.corner
    if len(places) >= 20 and ((places.max() - places.min()) / extent).between(ROUNDING, 0.02).all():
        raise InputError(f"{found}, a speck of `extent`; correct that, or add `crs: EPSG:4326` for degrees")
    stray = ~(abs(places / extent - 0.5) <= 0.5 + ROUNDING).all(axis=1)
    if stray.mean() > SLIPS and not settings.crop:
        found += f", and {stray.sum():,} of {len(stray):,} individuals have none or lie outside the plot"
        raise InputError(f"{found}; correct `extent` and `corner`, or add `crop: true` to leave them out")
    cells, sides = np.floor(places / size + ROUNDING), np.array(whole_cells(settings, size))
    cells -= (cells == sides) & (places / size < cells + ROUNDING)  # on the far fence
    table.leave_out(~((cells >= 0) & (cells < sides)).all(axis=1), "outside the plot's whole cells")
    kinds = species[table.cells.index].drop_duplicates()
    table.settle(kinds[doubtful(kinds, np.empty((0, len(kinds))))], "may be several species, or none")
    table.say("a row for each stem; 1 plot", len(kinds), len(table.cells))
    x, y = (cells.loc[table.cells.index].to_numpy(np.int64) + settings.origin).T
    return x, y, pd.factorize(species[table.cells.index], sort=True)[0]


def _one_row_each(table: CensusTable, column: str, species: pd.Series, unplaced: pd.Series) -> None:
    """An individual counts by its first row with a position. A row with no tag is one of its own."""
    tags = table.column(column, may_be_empty=True)[unplaced.sort_values(kind="stable").index]
    tags = tags[~tags.str.casefold().isin(NO_VALUE)]
    if (other := species[tags.index] != species[tags.index].groupby(tags).transform("first")).mean() > SLIPS:
        found = f"{table.path}, line {other.idxmax()}: this `{column}` has another species further up"
        raise InputError(f"{found}; correct it, or give `id` a column that is each individual's own")
    table.leave_out(tags.duplicated(), f"of further stems with the same `{column}`")


def sites_of(settings: Observed, names: pd.Index, counted: np.ndarray) -> tuple[pd.DataFrame, str | None]:
    """The x, y and perhaps width and height of the sites with these `names`, and their CRS."""
    wanted = [settings.x, settings.y, "width", "height", "lat", "latitude"]
    table, ours = Table(str(settings.sites), wanted, settings.sites_sheet), names.map(plain)
    header, theirs = table.header, table.cells.map(plain)
    first = (header.index == 0) & ~says(header, "measure") & ~named(header, ["", settings.x, settings.y])
    likely = first | theirs.isin([name for name in ours if name.strip("0123456789")]).any().values
    keys = [*header[header == (names.name or None)], *header[of_sites(header)], *header[likely]]
    key = max(keys, key=lambda each: ours.isin(theirs[each]).sum(), default=None)
    numbered = not names.name and names.str.fullmatch(r"\d*").all()  # as R and pandas number rows
    if key is not None and (ours.isin(theirs[key]).all() or not numbered):
        if len(wrong := names[ours.map(theirs[key].value_counts()) != 1]):
            raise InputError(f"{table.path}: the column `{key}` should name {listed(wrong)} once; correct it")
        table.cells = table.cells.loc[ours.map(dict(zip(theirs[key], theirs.index, strict=True)))]
    elif len(table.cells) == len(counted):
        table.cells, key = table.cells[counted], None
    else:
        found = f"{table.path} has {len(table.cells):,} sites, and {settings.file} has {len(counted):,}"
        raise InputError(f"{found}; name the sites in both, or give each its row in the same order")
    sites, crs = _positions(table, settings, may_be_empty=False)
    if table.find("width") and not settings.extent:
        sites["width"], sites["height"] = (table.column(side, float).values for side in ("width", "height"))
    joined = "in the order of the rows" if key is None else f"joined by `{key}`"
    say_read(table.path, f"{len(sites):,} plots in {'degrees' if in_degrees(crs) else 'metres'}, {joined}")
    return sites, crs


def _positions(table: Table, settings: Observed, may_be_empty: bool) -> tuple[pd.DataFrame, str | None]:
    """Each row's x and y, and their CRS if it is known. With no `x` and `y`, longitude and latitude serve."""
    found = {}
    for axis, name, kind in ("x", settings.x, "longitude"), ("y", settings.y, "latitude"):
        degrees = table.header[says(table.header, kind, only=True)].tolist()
        name = degrees[0] if degrees and name == axis and not table.find(name) else name
        found[axis] = table.column(name, float, may_be_empty)
    by_name = table.find(name) in degrees and not in_degrees(settings.crs)
    return pd.DataFrame(found), WGS84 if by_name else settings.crs
