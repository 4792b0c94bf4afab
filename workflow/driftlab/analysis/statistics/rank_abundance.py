"""How individuals are shared among species."""

from typing import Any

import numpy as np
import xarray as xr

from driftlab.analysis.site import Tally
from driftlab.analysis.statistic import Curve, Statistic, Variable, axis


class RankAbundance(Statistic):
    CURVE = Curve("rank", "abundance", "Rank of the species", "Individuals", yscale="log")
    VARIABLES = {"abundance": Variable(("rank",), "individuals of the species of this rank, or 0")}
    PADDING = 0

    def measure(self, tally: Tally) -> dict[str, Any]:
        return {"abundance": np.sort(tally.abundances)[::-1]}

    def fixed(self, sizes: dict[Any, int]) -> xr.Dataset:
        return axis("rank", np.arange(sizes["rank"]) + 1, "place in the order of abundance")
