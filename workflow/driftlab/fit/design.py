"""Where a census was taken, and so which individuals a simulation of it samples."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from driftkernels.coalescence.cells import cells_at
from driftkernels.coalescence.fixups import demes_at
from driftkernels.coalescence.sample import Sample, rectangle, strips, thinned
from driftlab.analysis.census import stems_in_cells, whole_cells
from driftlab.analysis.statistic import MOST_CELLS
from driftlab.fit import tables
from driftlab.runtime.errors import InputError, log
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation.community import Community
from driftlab.study.analyses import WITHOUT_SPACE, Observed

FEWEST = 20  # individuals
MOST_QUADRATS, MOST_SITES = 400, 3000
NOTABLE_LOSS, MOST_LOSS, NOTABLE_SHIFT = 0.05, 0.5, 0.25  # shares of the census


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


def _tallied(site: np.ndarray, species: np.ndarray, sites: int) -> np.ndarray:
    kinds = int(species.max()) + 1
    return np.bincount(site * kinds + species, minlength=sites * kinds).reshape(sites, kinds)


def design_of(settings: Observed, setup: Setup, kind: str) -> tuple[Design, np.ndarray]:
    """With the census's counts by site and species. `setup` is the one with the fewest individuals."""
    if settings.layout == "abundances":
        return _pooled(tables.abundances(settings), settings, setup, kind)
    if settings.layout == "sites":
        counts, sites = tables.site_counts(settings)
        if sites is None or kind in WITHOUT_SPACE:
            return _pooled(counts.sum(axis=0), settings, setup, kind)
        return _placed(counts, *_site_cells(sites, settings, setup, kind), settings, setup)
    assert settings.extent
    if kind in WITHOUT_SPACE:
        species = stems_in_cells(settings, min(settings.extent) / 1000)[2]
        return _pooled(np.bincount(species), settings, setup, kind)
    size = _cell_size(settings, setup) or 1.0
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


def _cell_size(settings: Observed, setup: Setup) -> float | None:
    grid = setup.grid
    return settings.cell_size or (grid.cell_size() if grid and grid.transform else setup.cell_size)


def _site_cells(
    sites: pd.DataFrame, settings: Observed, setup: Setup, kind: str
) -> tuple[pd.DataFrame, np.ndarray]:
    """A site has the cells whose centres lie in it, or else the one that holds its own centre."""
    if len(sites) > MOST_SITES:
        raise InputError(f"{settings.sites} has over {MOST_SITES:,} sites; join neighbouring ones")
    low, sides, grid = sites[["x", "y"]].to_numpy(), sites[["width", "height"]].to_numpy(), setup.grid
    if grid and grid.transform:
        if grid.in_degrees or settings.cell_size or any([*settings.corner, *settings.origin]):
            raise InputError(
                "observed: on a georeferenced map, sites lie at the map's own coordinates, in metres; use a "
                "projected map, and no `cell_size`, `corner` or `origin`"
            )
        corners = np.array([grid.place(*corner.T) for corner in (low, low + sides)]).transpose(0, 2, 1)
    elif size := _cell_size(settings, setup):
        # The open plane is the same everywhere, so the sites may as well start at a cell's corner.
        corner = low.min(axis=0) if kind == "infinite" and not any(settings.corner) else settings.corner
        corners = (np.array([low, low + sides]) - corner) / size + settings.origin
    else:
        raise InputError("observed.sites is in metres, so cells need a size; give the scenario's `cell_size`")
    if not np.abs(corners).max() < 2**31 or np.prod(np.ptp(corners, axis=0), axis=1).sum() > MOST_CELLS:
        raise InputError(f"{settings.sites}: the sites are too large or too far apart; check their units")
    first, end = np.asarray(np.ceil(np.sort(corners, axis=0) - 0.5), np.int64)
    first = np.where(end > first, first, np.floor(corners.mean(axis=0)).astype(np.int64))
    cells = [
        np.column_stack([start + np.indices(shape).reshape(2, -1).T, np.full(shape.prod(), site)])
        for site, (start, shape) in enumerate(zip(first, np.maximum(end - first, 1), strict=True))
    ]
    return pd.DataFrame(np.concatenate(cells), columns=["x", "y", "site"]), low + sides / 2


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
    if shifted > NOTABLE_SHIFT * wanted.sum():
        log.warning(
            "%s: %.0f%% of the individuals find no room in their own site's cells, and are simulated in "
            "other sites; check the scenario's density, and that the sites lie on habitat",
            settings.file, 100 * shifted / wanted.sum(),
        )  # fmt: skip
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
        if setup.sample.size > 1.5 * counts.sum():
            log.warning(
                "%s gives no positions, so its %d individuals are taken as scattered among the %d that the "
                "experiment samples. If they are a whole plot, make the sampled area that plot",
                settings.file, counts.sum(), setup.sample.size,
            )  # fmt: skip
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
