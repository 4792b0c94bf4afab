"""A field census as a community, and simulated communities cut to its footprint and size."""

import numpy as np

from driftlab.analysis.site import Site, Tally
from driftlab.census.places import stems_in_cells, whole_cells
from driftlab.runtime.errors import InputError
from driftlab.simulation.community import Community
from driftlab.study.census import Observed

MOST_ASTRAY = 0.25  # the share of a census that may stand in cells that are not simulated


class Overlay:
    def __init__(self, settings: Observed, simulated: Site) -> None:
        grid, stated = simulated.grid, simulated.cell_size or 1.0
        self.cell_size = settings.cell_size or (grid.cell_size() if grid and grid.transform else stated)
        (left, top), (width, height) = settings.origin, whole_cells(settings, self.cell_size)
        x, y, species = stems_in_cells(settings, self.cell_size)
        records, counts = np.unique(np.column_stack([x, y, species]), axis=0, return_counts=True)
        rows, columns = np.indices((height, width)).reshape(2, -1)
        sizes = np.bincount((y - top) * width + x - left, minlength=len(rows))
        self.site, self.size = Site(columns + left, rows + top, sizes), len(x)
        self.tally = self.site.tally(Community(records[:, 0], records[:, 1], records[:, 2], counts))
        self._check(self.site, simulated, settings.file)

    def matched(self, run: Community, rng: np.random.Generator) -> Tally:
        """As many of the run's individuals in the plot as the census has, drawn at random."""
        ends = np.cumsum(run.individuals * self.site.holds(run.x, run.y))
        drawn = np.searchsorted(ends, np.sort(rng.choice(ends[-1], self.size, replace=False)), side="right")
        kept, counts = np.unique(drawn, return_counts=True)
        return self.site.tally(Community(run.x[kept], run.y[kept], run.species[kept], counts))

    def _check(self, plot: Site, simulated: Site, file: str) -> None:
        if not simulated.holds(plot.x, plot.y).all():
            raise InputError(
                f"observed: with cells of side {self.cell_size:g} the plot covers {plot}, but the sample "
                f"lies in {simulated}; change `origin` or `cell_size`, or sample a larger area"
            )
        if (sampled := simulated.individuals[plot.holds(simulated.x, simulated.y)].sum()) < self.size:
            raise InputError(
                f"{file} has {self.size:,} individuals in the plot, and the simulation samples only "
                f"{sampled:,} there; raise its `deme`, `density` or `sample.fraction`, or use smaller cells"
            )
        astray = plot.individuals[~np.isin(plot.x + 1j * plot.y, simulated.x + 1j * simulated.y)].sum()
        if astray > MOST_ASTRAY * self.size and sampled >= len(plot):  # a thinner sample must have gaps
            found = f"{file}: {astray:,} of {self.size:,} individuals stand in cells that are not simulated"
            raise InputError(f"{found}; change `origin`, the habitat or `sample.mask`")
