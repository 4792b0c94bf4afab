"""How individuals are shared among species."""

from typing import Any

import numpy as np
import xarray as xr

from driftlab.analysis.site import Statistic, Tally, Variable, axis


class RankAbundance(Statistic):
    VARIABLES = {"abundance": Variable(("rank",), "individuals of the species of this rank, or 0")}
    PADDING = 0

    def measure(self, tally: Tally) -> dict[str, Any]:
        return {"abundance": np.sort(tally.abundances)[::-1]}

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return axis("rank", np.arange(sizes["rank"]) + 1, "place in the order of abundance")


class Octaves(Statistic):
    VARIABLES = {"species": Variable(("octave",), "species whose abundance is in the octave")}
    PADDING = 0

    def measure(self, tally: Tally) -> dict[str, Any]:
        return {
            "species": np.bincount(np.searchsorted(1 << np.arange(1, 63), tally.abundances, side="right"))
        }

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return axis("octave", np.arange(sizes["octave"]), "octave k holds abundances from 2^k to 2^(k+1) - 1")
