"""Isolated specks of habitat, each of which breeds species of its own at equilibrium."""

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.coalescence.landscape import KernelMap
from driftlab.maps.patches import patch_labels
from driftlab.scenario.scenario_file import Setup
from driftlab.scenario.specks import NOTABLE, SPECK


class Specks:
    """`cells` says of each sampled cell whether it is in one."""

    def __init__(self, start: Setup, x: np.ndarray, y: np.ndarray) -> None:
        self.replicates, self.species, landscape = (
            start.replicates,
            np.zeros(start.runs, np.int64),
            start.landscape,
        )
        self.cells, self.share = np.zeros(len(x), bool), 0.0
        if isinstance(landscape, KernelMap):
            habitat = landscape.demes > 0
            labels = patch_labels(habitat, wraps=landscape.edges == "wrap")
            sizes = np.bincount(labels[habitat], landscape.demes[habitat])
            small = sizes < SPECK * sizes.sum()
            self.cells, self.share = small[labels[y, x]], float(sizes[small].sum() / sizes.sum())

    def add(self, rows: pd.DataFrame) -> None:
        """Whole runs. A `run` and `species` has rows that say whether it is in a `speck` there."""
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
    return (
        f"Isolated specks of habitat, with {100 * share:.2g}% of the individuals, are the only home of "
        f"{float(held.max()):.0%} of the starting species. The model gives each speck the time to breed "
        "species of its own, which real specks have not had, so extinctions there are overstated. Leave them "
        "out with a larger `smallest_patch`, or let more seeds reach them: use `kind: clark2dt`, and if you "
        "do already, a smaller `tail`."
    )
