"""With `types`, a landscape holds several guilds: each type's specialists, and the generalists.

Each guild is a neutral community of its own, and is simulated as an ordinary map.
"""

from dataclasses import replace

import numpy as np
from scipy import sparse

from driftkernels.coalescence.landscape import KernelMap
from driftkernels.coalescence.sample import strips
from driftlab.scenario.scenario_file import Setup


def split(setup: Setup) -> list[Setup]:
    """Each guild that has anybody in the sample, or the setup itself if it has no types."""
    return [of_guild(setup, guild) for guild in sampled(setup)]


def sampled(setup: Setup) -> list[int]:
    """The numbers of those guilds."""
    return np.flatnonzero(_sampled(setup).sum(axis=1)).tolist() if setup.guild_names else [0]


def of_guild(setup: Setup, guild: int) -> Setup:
    """One guild of a scenario or of a future's stage. It may have nobody."""
    if not setup.guild_names:
        return setup
    own = _sampled(setup)[guild : guild + 1].tocoo()
    assert isinstance(setup.landscape, KernelMap)
    y, x = np.divmod(own.col, setup.landscape.demes.shape[1])
    # Guilds share cells, so each needs random numbers of its own.
    seed = int(np.random.default_rng([setup.seed, guild, 0]).integers(1 << 63)) if guild else setup.seed
    return replace(on_own_maps(setup, guild), sample=strips(x, y, 1, own.data), seed=seed)


def on_own_maps(setup: Setup, guild: int) -> Setup:
    """With the guild's individuals alone on every map, and all else as it is."""
    if not setup.guild_names:
        return setup
    periods, landscapes = [], dict[tuple[int, int], KernelMap]()
    for period in setup.periods:
        assert isinstance(period.landscape, KernelMap) and period.guilds is not None
        demes = period.guilds[guild : guild + 1].toarray().reshape(period.landscape.demes.shape)
        # Periods that share a landscape must go on doing so, as that is how they are known to be alike.
        key = id(period.landscape), id(period.guilds)
        landscape = landscapes.setdefault(key, replace(period.landscape, demes=demes))
        periods.append(replace(period, landscape=landscape, guilds=None))
    return replace(setup, periods=periods, guild_names=())


def _sampled(setup: Setup) -> sparse.csr_array:
    """The sample, by guild and cell. Part of a cell takes each guild in proportion."""
    landscape, guilds = setup.landscape, sparse.csr_array(setup.periods[0].guilds)
    assert isinstance(landscape, KernelMap)
    if setup.sample.size != landscape.demes.sum():
        x, y, each = setup.sample.cells()
        share = np.zeros(landscape.demes.shape)
        share[y, x] = each / landscape.demes[y, x]
        by_cell = guilds.tocsc()
        cells = np.repeat(np.arange(share.size), np.diff(by_cell.indptr))
        before = np.concatenate([[0], np.cumsum(by_cell.data)])
        ends = np.array([before[:-1], before[1:]]) - before[by_cell.indptr[cells]]
        phase = np.random.default_rng(0).uniform(0.001, 0.999, share.size)[cells]
        first, last = np.floor(ends * share.ravel()[cells] + phase).astype(np.int64)
        guilds = sparse.csr_array((last - first, (by_cell.indices, cells)), shape=guilds.shape)
    guilds = guilds.sorted_indices()
    guilds.eliminate_zeros()
    return guilds


class Numbering:
    """The sample's individuals are numbered cell by cell, and within a cell guild by guild."""

    def __init__(self, setup: Setup) -> None:
        by_cell = _sampled(setup).tocsc()
        self.guilds, self.sizes = by_cell.indices, by_cell.data  # of each group of individuals
        self.firsts = np.cumsum(self.sizes) - self.sizes

    def guild_of(self, individuals: np.ndarray) -> np.ndarray:
        """A species' label is its first individual, so this tells a species' guild too."""
        return self.guilds[np.searchsorted(self.firsts, individuals, "right") - 1]

    def in_whole(self, guild: int, individuals: np.ndarray) -> np.ndarray:
        """From their numbers in the guild's own sample."""
        own = self.guilds == guild
        firsts = np.cumsum(self.sizes[own]) - self.sizes[own]
        return individuals + (self.firsts[own] - firsts)[np.searchsorted(firsts, individuals, "right") - 1]
