"""Isolated specks of habitat, each of which breeds species of its own at equilibrium."""

import numpy as np
import pandas as pd
import xarray as xr

from driftkernels.coalescence.landscape import KernelMap
from driftlab.maps.patches import patch_labels

SPECK = 0.01  # of all individuals; a connected patch with fewer is one
NOTABLE = 0.05  # of the starting species


class Specks:
    def __init__(self, landscape: object, replicates: int, runs: int) -> None:
        self.replicates, self.is_speck, self.share = replicates, None, 0.0
        self.species = np.zeros(runs, np.int64)
        if isinstance(landscape, KernelMap):
            labels = patch_labels(landscape.demes > 0, wraps=landscape.edges == "wrap")
            sizes = np.bincount(labels.ravel(), landscape.demes.ravel())
            small = sizes < SPECK * sizes.sum()
            self.is_speck, self.share = small[labels], float(sizes[small].sum() / sizes.sum())

    def add(self, records: pd.DataFrame) -> None:
        if self.is_speck is not None and self.share:
            within = pd.Series(self.is_speck[records["y"], records["x"]])
            only = within.groupby([records["run"], records["species"]]).all()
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
