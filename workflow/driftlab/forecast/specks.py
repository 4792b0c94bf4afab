"""Isolated specks of habitat, each of which breeds species of its own at equilibrium."""

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.coalescence.landscape import KernelMap
from driftlab.maps.patches import patch_labels
from driftlab.scenario import guilds
from driftlab.scenario.scenario_file import Setup
from driftlab.scenario.specks import NOTABLE, SPECK


class Specks:
    """`places` numbers the sampled cells by the guilds for which they lie in one."""

    def __init__(self, start: Setup) -> None:
        self.replicates, self.species = start.replicates, np.zeros(start.runs, np.int64)
        self.numbering = guilds.Numbering(start) if start.guild_names else None
        (x, y, _), individuals = start.sample.cells(), np.zeros(2)
        self.places, kinds = np.zeros(len(x), np.int64), np.zeros((1, 0), bool)
        for guild in range(len(start.guild_names) or 1):
            inside, landscape = np.zeros(len(x), bool), guilds.on_own_maps(start, guild).landscape
            if isinstance(landscape, KernelMap):
                habitat = landscape.demes > 0
                labels = patch_labels(habitat, wraps=landscape.edges == "wrap")
                sizes = np.bincount(labels[habitat], landscape.demes[habitat])
                small = sizes < SPECK * sizes.sum()
                inside = small[labels[y, x]] & habitat[y, x]
                individuals += sizes[small].sum(), sizes.sum()
            codes = 2 * self.places + inside
            used = np.flatnonzero(np.bincount(codes))
            self.places = np.searchsorted(used, codes)
            kinds = np.column_stack([kinds[used // 2], used % 2 == 1])
        self.is_speck = kinds  # by place and guild
        self.share = float(individuals[0] / max(individuals[1], 1))

    def add(self, rows: pd.DataFrame) -> None:
        """Whole runs. A `run` and `species` has a row for each `place` where it lives."""
        guild = self.numbering.guild_of(rows["species"].to_numpy()) if self.numbering else 0
        rows = rows.assign(speck=self.is_speck[rows["place"], guild])
        only = rows.groupby(["run", "species"])["speck"].all()
        np.add.at(self.species, only[only].index.get_level_values("run"), 1)

    def dataset(self) -> xr.Dataset:
        species = {
            "long_name": f"starting species found only in patches with under {SPECK:.0%} of the individuals"
        }
        return xr.Dataset(
            {
                "speck_species": (
                    ("replicate", "speciation"),
                    self.species.reshape(self.replicates, -1),
                    species,
                ),
                "speck_share": ((), self.share, {"long_name": "share of the individuals in such patches"}),
            }
        )


def warning(forecast: xr.Dataset) -> str | None:
    """For the setting in which they hold most."""
    held = forecast["speck_species"].mean("replicate") / forecast["starting_richness"].mean("replicate")
    if held.max() <= NOTABLE:
        return None
    share = float(
        forecast["speck_share"].broadcast_like(held).transpose(*held.dims).values.flat[held.values.argmax()]
    )
    what = "a type" if "type" in forecast.dims else "habitat"
    return (
        f"Isolated specks of {what}, with {100 * share:.2g}% of the individuals, are the only home of "
        f"{float(held.max()):.0%} of the starting species. The model gives each speck the time to breed "
        "species of its own, which real specks have not had, so extinctions there are overstated. Leave them "
        "out with a larger `smallest_patch`, or let more seeds reach them: use `kind: clark2dt`, and if you "
        "do already, a smaller `tail`."
    )
