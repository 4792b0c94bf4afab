"""Species by abundance, in classes that double."""

from typing import Any

import numpy as np
import xarray as xr

from driftlab.analysis.site import Tally
from driftlab.analysis.statistic import Curve, Statistic, Variable, axis


class Octaves(Statistic):
    CURVE = Curve("octave", "species", "Abundance (start of the octave)", "Species")
    VARIABLES = {"species": Variable(("octave",), "species whose abundance is in the octave")}
    PADDING = 0

    def measure(self, tally: Tally) -> dict[str, Any]:
        return {
            "species": np.bincount(np.searchsorted(1 << np.arange(1, 63), tally.abundances, side="right"))
        }

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return axis("octave", np.arange(sizes["octave"]), "octave k holds abundances from 2^k to 2^(k+1) - 1")
