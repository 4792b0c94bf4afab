"""A field census as a community, and simulated communities cut to its footprint and size."""

import math
from typing import Any

import numpy as np
import pandas as pd

from driftlab.analysis.census_rows import counted_rows, has_no_value, identified
from driftlab.analysis.site import Site, Tally
from driftlab.analysis.statistic import MOST_CELLS
from driftlab.runtime.errors import InputError, log
from driftlab.simulation.community import Community
from driftlab.study.analyses import Observed

ROUNDING = 1e-9  # cells; 0.6 / 0.2 must be 3


class Census:
    def __init__(self, settings: Observed, simulated: Site) -> None:
        grid = simulated.grid
        self.cell_size = settings.cell_size or (
            grid.cell_size() if grid and grid.transform else simulated.cell_size or 1.0
        )
        self.left, self.top = settings.origin
        self.width, self.height = whole_cells(settings, self.cell_size)
        self._check_footprint(simulated)
        x, y, species = stems_in_cells(settings, self.cell_size)
        records, counts = np.unique(np.column_stack([x, y, species]), axis=0, return_counts=True)
        self.size = len(x)
        self._check_sample(simulated, settings.file)
        rows, columns = np.indices((self.height, self.width)).reshape(2, -1)
        sizes = np.bincount((y - self.top) * self.width + x - self.left, minlength=len(rows))
        self.site = Site(columns + self.left, rows + self.top, sizes)
        self.tally = self.site.tally(Community(records[:, 0], records[:, 1], records[:, 2], counts))
        log.info(
            "%s: %d individuals of %d species in %s", settings.file, self.size, self.tally.richness, self
        )

    def __str__(self) -> str:
        return _cells(self)

    def matched(self, community: Community, rng: np.random.Generator) -> Tally:
        """As many of the community's individuals in the plot as the census has, drawn at random."""
        ends = np.cumsum(community.individuals * self._holds(community.x, community.y))
        drawn = np.searchsorted(ends, np.sort(rng.choice(ends[-1], self.size, replace=False)), side="right")
        kept, counts = np.unique(drawn, return_counts=True)
        return self.site.tally(
            Community(community.x[kept], community.y[kept], community.species[kept], counts)
        )

    def _holds(self, x: Any, y: Any) -> np.ndarray:
        return (
            (x >= self.left) & (x < self.left + self.width) & (y >= self.top) & (y < self.top + self.height)
        )

    def _check_footprint(self, simulated: Site) -> None:
        beyond = (
            min(self.left - simulated.left, self.top - simulated.top) < 0
            or self.left + self.width > simulated.left + simulated.width
            or self.top + self.height > simulated.top + simulated.height
        )
        if beyond:
            raise InputError(
                f"observed: with cells of side {self.cell_size:g} the plot covers {self}, but the sample "
                f"lies in {_cells(simulated)}; change `origin` or `cell_size`, or sample a larger area"
            )

    def _check_sample(self, simulated: Site, file: str) -> None:
        sampled = simulated.individuals[self._holds(simulated.x, simulated.y)]
        cells = self.width * self.height
        if sampled.sum() < self.size:
            raise InputError(
                f"{file} has {self.size:,} individuals in the plot, and the simulation samples only "
                f"{sampled.sum():,} there; raise its `deme`, `density` or `sample.fraction`, "
                "or use smaller cells"
            )
        if len(sampled) < cells <= sampled.sum():
            log.warning(
                "%s: the simulation samples only %d of the plot's %d cells", file, len(sampled), cells
            )


def _cells(box: Census | Site) -> str:
    return (
        f"columns {box.left} to {box.left + box.width - 1} and rows {box.top} to {box.top + box.height - 1}"
    )


def whole_cells(settings: Observed, cell_size: float) -> tuple[int, int]:
    """The plot's columns and rows."""
    assert settings.extent
    width, height = (math.floor(min(side / cell_size, 2.0**62) + ROUNDING) for side in settings.extent)
    if not 1 <= width * height <= MOST_CELLS:
        raise InputError(
            f"observed.extent: the plot is {width:,} x {height:,} whole cells of side "
            f"{cell_size:g}, and should have 1 to {MOST_CELLS:,}; check `extent` and `cell_size`"
        )
    return width, height


def stems_in_cells(settings: Observed, cell_size: float) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """The column, row and species of each individual in the plot's whole cells."""
    sides, table = whole_cells(settings, cell_size), _individuals(settings)
    position = (table[[settings.x, settings.y]].to_numpy() - settings.corner) / cell_size
    cells = np.floor(position + ROUNDING)
    cells[(cells == sides) & (position < cells + ROUNDING)] -= 1  # on the far fence
    inside = ((cells >= 0) & (cells < sides)).all(axis=1)
    _report_outside(settings, table, inside)
    x, y = (cells[inside].astype(np.int64) + settings.origin).T
    return x, y, pd.factorize(table[settings.species][inside], sort=True)[0]


def _individuals(settings: Observed) -> pd.DataFrame:
    """The rows that count, one for each individual."""
    file, position = settings.file, [settings.x, settings.y]
    texts = [settings.species, settings.id] if settings.id else [settings.species]
    table = counted_rows(settings, dict.fromkeys(texts, str) | dict.fromkeys(position, float), position)
    if (unplaced := table[position].isna().any(axis=1)).any():
        log.warning(
            "%s: %d rows have no position, from line %d, and are left out",
            file,
            unplaced.sum(),
            unplaced.idxmax(),
        )
        table = table[~unplaced]
    table = identified(table, settings)
    if not settings.id:
        return table
    if (untagged := has_no_value(table[settings.id])).any():
        log.warning(
            "%s: %d rows have no `%s`, from line %d, and each counts as an individual",
            file, untagged.sum(), settings.id, untagged.idxmax(),
        )  # fmt: skip
        table.loc[untagged, settings.id] = [f"\n{line}" for line in table.index[untagged]]  # like no tag
    first = table.groupby(settings.id)[settings.species].transform("first")
    if (other := table[settings.species] != first).any():
        log.warning(
            "%s: on %d of the rows, from line %d, the species differs from that of the first row with "
            "that `%s`, which counts",
            file, other.sum(), other.idxmax(), settings.id,
        )  # fmt: skip
    return table.drop_duplicates(settings.id)


def _report_outside(settings: Observed, table: pd.DataFrame, inside: np.ndarray) -> None:
    x, y = table[settings.x], table[settings.y]
    found = (
        f"{settings.file}: {np.count_nonzero(~inside):,} of {len(table):,} individuals lie outside the "
        f"plot's whole cells (`{settings.x}` runs from {x.min():g} to {x.max():g}, and `{settings.y}` "
        f"from {y.min():g} to {y.max():g})"
    )
    if inside.sum() < 2:
        raise InputError(f"{found}, which leaves too few; check `observed.corner` and `observed.extent`")
    if not inside.all():
        log.warning("%s and are left out", found)
