"""Where a census was taken, and so which individuals a simulation of it samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy import sparse

from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.fixups import demes_at
from driftkernels.coalescence.sample import Sample, rectangle, strips, thinned
from driftlab.analysis.statistic import MOST_CELLS
from driftlab.census.counts import abundances, site_counts
from driftlab.census.places import stems_in_cells, whole_cells
from driftlab.fit.sites import cell_size, site_cells
from driftlab.runtime.errors import InputError, log
from driftlab.scenario.scenario_file import Setup
from driftlab.scenario.scenery import GENERALISTS
from driftlab.simulation.community import Community
from driftlab.study.analyses import WITHOUT_SPACE
from driftlab.study.census import Observed
from driftlab.study.experiment import Experiment

FEWEST, MOST_INDIVIDUALS, MOST_QUADRATS = 20, 10**8, 400
NOTABLE_LOSS, MOST_LOSS = 0.05, 0.25  # shares of the census that the scenario has no room for


@dataclass(frozen=True)
class Design:
    sample: Sample
    site_of: np.ndarray  # each sampled individual's
    centres: np.ndarray  # of the sites, in the census's units

    def counts(self, community: Community, rng: np.random.Generator) -> np.ndarray:
        """By site and species. Sites that share a cell are dealt its individuals at random."""
        species = np.unique(community.species, return_inverse=True)[1].repeat(community.individuals)
        each = self.sample.each.repeat(self.sample.lengths)
        shuffled = species[np.argsort(np.arange(len(each)).repeat(each) + rng.random(len(species)) / 2)]
        return _tallied(self.site_of, shuffled, len(self.centres))

    def types(self, setup: Setup) -> np.ndarray | None:
        """The guild of most specialists in each site's cells, or -1. It is None for a scenario with none."""
        guilds = setup.periods[0].guilds
        if guilds is None or not setup.grid:
            return None
        x, y, each = self.sample.cells()
        cells = np.repeat(y * setup.grid.shape[1] + x, each)
        in_sites = sparse.csr_array(
            (np.ones(len(cells)), (cells, self.site_of)), (setup.grid.cells, len(self.centres))
        )
        specialists = (guilds @ in_sites).toarray()[np.not_equal(setup.guild_names, GENERALISTS)]
        return np.where(specialists.any(axis=0), specialists.argmax(axis=0), -1)


def _tallied(site: np.ndarray, species: np.ndarray, sites: int) -> np.ndarray:
    kinds = int(species.max()) + 1
    return np.bincount(site * kinds + species, minlength=sites * kinds).reshape(sites, kinds)


def design_of(experiment: Experiment, setup: Setup) -> tuple[Design, np.ndarray]:
    """With the census's counts by site and species. `setup` is the one with the fewest individuals."""
    settings, kind = experiment.observed, experiment.scenario.kind
    assert settings
    if settings.layout == "abundances":
        return _pooled(_individuals(abundances(settings), settings.file), settings, setup, kind)
    if settings.layout == "sites":
        table, counted = site_counts(settings)
        counts = _individuals(table, settings.file)
        if not settings.sites or kind in WITHOUT_SPACE:
            return _pooled(counts.sum(axis=0), settings, setup, kind)
        return _placed(counts, *site_cells(table.sum(axis=1), counted, experiment, setup), settings, setup)
    assert settings.extent
    if kind in WITHOUT_SPACE:
        species = stems_in_cells(settings, min(settings.extent) / 1000)[2]
        return _pooled(np.bincount(species), settings, setup, kind)
    size = cell_size(settings, setup) or 1.0
    (width, height), (x, y, species) = whole_cells(settings, size), stems_in_cells(settings, size)
    side = next(s for s in range(1, MOST_CELLS) if -(-width // s) * -(-height // s) <= MOST_QUADRATS)
    (left, top), across = settings.origin, -(-width // side)
    rows, columns = np.indices((height, width)).reshape(2, -1)
    cells = pd.DataFrame(
        {"x": columns + left, "y": rows + top, "site": rows // side * across + columns // side}
    )
    centres = cells.groupby("site").mean().to_numpy() * size
    counts = _tallied((y - top) // side * across + (x - left) // side, species, len(centres))
    return _placed(counts, cells, centres, settings, setup)


def _individuals(table: pd.Series | pd.DataFrame, file: str) -> np.ndarray:
    """Its numbers, if they can be counts of individuals."""
    counts = table.to_numpy(float)
    if counts.sum() > MOST_INDIVIDUALS:
        raise InputError(
            f"{file} counts {counts.sum():.3g} individuals, and the limit is {MOST_INDIVIDUALS:.0e}; check "
            "that every column holds counts"
        )
    if counts.sum() >= FEWEST and counts.max() == 1:
        raise InputError(
            f"{file} has no count above 1, so it may hold presences, and a fit needs individuals. If they "
            "are individuals, list each species' sum with `layout: abundances`"
        )
    return counts.astype(np.int64)


def _placed(
    counts: np.ndarray, cells: pd.DataFrame, centres: np.ndarray, settings: Observed, setup: Setup
) -> tuple[Design, np.ndarray]:
    """Each site is sampled as often as in the field, as far as its cells hold that many."""
    cells = cells[counts.sum(axis=1)[cells["site"]] > 0].sort_values(["y", "x", "site"], ignore_index=True)
    x, y, site = (cells[name].to_numpy() for name in ("x", "y", "site"))
    height, width = setup.grid.shape if setup.grid else (0, 0)
    if setup.grid and (off := (x < 0) | (x >= width) | (y < 0) | (y >= height)).any():
        raise InputError(
            f"observed: the census reaches column {x[off][0]} and row {y[off][0]}, and the map has {width} "
            f"columns and {height} rows; check the coordinates, `corner` and `origin`"
        )
    sharing = cells.groupby(["y", "x"])["site"]
    demes = demes_at(setup.timeline.epochs[0].scenario, cells_at(x, y)).astype(np.int64)
    room = (demes + sharing.cumcount().to_numpy()) // sharing.transform("size").to_numpy()
    capacity, wanted = np.bincount(site, room, len(counts)).astype(np.int64), counts.sum(axis=1)
    counts = _at_most(counts, int(capacity.sum()), settings.file)
    quota = np.minimum(counts.sum(axis=1), capacity)
    shifted = int(counts.sum() - quota.sum())
    if shifted > MOST_LOSS * wanted.sum():
        raise InputError(
            f"{settings.file}: {shifted / wanted.sum():.0%} of the individuals find no room in their own "
            "site's cells; raise the scenario's density, and check the sites' sizes and that they are habitat"
        )
    quota += _dealt(shifted, capacity - quota)
    taken = np.zeros(len(cells), np.int64)
    for number, members in cells.groupby("site").indices.items():
        taken[members] = _dealt(quota[number], room[members])
    in_cells = cells.assign(taken=taken)[taken > 0].groupby(["y", "x"], as_index=False)["taken"].sum()
    sample = strips(in_cells["x"].to_numpy(), in_cells["y"].to_numpy(), 1, in_cells["taken"].to_numpy())
    return Design(sample, site.repeat(taken), centres), counts


def _dealt(total: int, room: np.ndarray) -> np.ndarray:
    """Whole numbers with this sum, in proportion to the room."""
    ends = np.cumsum(room.astype(object)) * int(total) // max(1, int(room.sum()))
    return np.diff(ends.astype(np.int64), prepend=0)


def _pooled(abundances: np.ndarray, settings: Observed, setup: Setup, kind: str) -> tuple[Design, np.ndarray]:
    """With no positions, the individuals are spread evenly over the experiment's sample."""
    if kind in WITHOUT_SPACE:
        everybody = demes_at(setup.timeline.epochs[0].scenario, setup.sample.origin)[0]
        counts = _at_most(abundances[None], int(everybody), settings.file)
        sample = rectangle(1, 1, int(counts.sum()))
    else:
        counts = _at_most(abundances[None], setup.sample.size, settings.file)
        if setup.sample.size > 1.5 * counts.sum() and not settings.scattered:
            raise InputError(
                f"{settings.file} gives no positions for its {counts.sum():,} individuals, and the "
                f"experiment samples {setup.sample.size:,}. If they are a whole plot, make the sampled area "
                "that plot; if they were taken here and there in it, add `scattered: true` to `observed`"
            )
        sample = thinned(setup.sample, min(1, (counts.sum() + 2) / setup.sample.size))
        x, y, each = sample.cells()
        each = _dealt(counts.sum(), each)
        sample = strips(x[each > 0], y[each > 0], 1, each[each > 0])
    return Design(sample, np.zeros(sample.size, np.int64), np.zeros((1, 2))), counts


def _at_most(counts: np.ndarray, room: int, file: str) -> np.ndarray:
    """Thinned at random, always alike, where the model has fewer individuals than the census."""
    if (size := int(counts.sum())) < FEWEST:
        raise InputError(f"{file} has {size} individuals that count, and a fit needs at least {FEWEST}")
    if room >= size:
        return counts
    found = f"{file} has {size:,} individuals, and the scenario may have only {room:,} in their place"
    if room < (1 - MOST_LOSS) * size:
        raise InputError(f"{found}; raise its density or size, or the lower end of their prior")
    level = log.warning if room < (1 - NOTABLE_LOSS) * size else log.info
    level("%s, so the fit takes that many at random; a higher density would use them all", found)
    return np.random.default_rng(0).multivariate_hypergeometric(counts.ravel(), room).reshape(counts.shape)
