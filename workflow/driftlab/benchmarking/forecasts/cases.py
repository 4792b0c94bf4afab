"""The forecasts that are timed."""

from collections.abc import Callable
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

from driftlab.runtime.errors import InputError

SIGMA = 40  # metres
Forests = tuple[np.ndarray, np.ndarray]  # whether each cell was forest, and whether it still is


class Case(NamedTuple):
    forests: Callable[[str | None], Forests]  # from the folder of maps
    metres: float  # of the map's cells
    trees: int  # in one of those
    side: int  # of the blocks of them that are simulated as cells
    speciation: float
    replicates: int
    types: int = 0  # stripes of rows, each with an equal share of the trees
    generalists: float = 0

    def experiment(self, maps: str | None) -> dict[str, Any]:
        then, now = (self.trees * self._blocks(forest) for forest in self.forests(maps))
        west = now * (np.arange(now.shape[1]) < now.shape[1] // 2)
        dispersal = {"kind": "normal", "sigma": SIGMA / (self.metres * self.side), "rounding": "matched"}
        futures = {"observed": {"habitat": now}, "west only": {"habitat": west}}
        scenario = {"kind": "map", "habitat": then, "dispersal": dispersal, "smallest_patch": 500}
        if self.types:
            above = then.sum(axis=1).cumsum() - then.sum(axis=1)
            stripes = (self.types * above // then.sum()).clip(max=self.types - 1)
            labels = np.repeat(1 + stripes[:, None], then.shape[1], axis=1)
            scenario["types"] = {"map": labels, "generalists": self.generalists}
        return {
            "scenario": scenario,
            "engine": "multiscale",
            "speciation": self.speciation,
            "replicates": self.replicates,
            "forecast": {"after": [0, 2, 20, 200], "futures": futures},
        }

    def _blocks(self, forest: np.ndarray) -> np.ndarray:
        rows, columns = (length // self.side for length in forest.shape)
        whole = forest[: rows * self.side, : columns * self.side]
        return whole.reshape(rows, self.side, columns, self.side).sum((1, 3), dtype=np.int64)

    def miniature(self) -> "Case":
        """A short forecast that needs the same kernels."""
        side = 40 * self.side if self.side > 1 or self.trees > 500 else 180
        return self._replace(forests=lambda _: _generated(side), replicates=1, speciation=1e-6)


def _read(maps: str | None, name: str) -> np.ndarray:
    if maps and (path := Path(maps, f"{name}.npy")).exists():
        return np.load(path)
    if not (maps and (path := Path(maps, f"{name}.tif")).exists()):
        raise InputError(f"it needs {name}.tif; name its folder as the suite's `maps`")
    import rasterio

    with rasterio.open(path) as file:
        return file.read(1)


def _generated(side: int) -> Forests:
    values = np.random.default_rng(0).random((side, side))
    return values < 0.7, (values < 0.6) | ((values < 0.7) & (np.arange(side) < side // 4))


def guadeloupe(maps: str | None) -> Forests:
    change = _read(maps, "guadeloupe/fcc123")
    return change > 0, change == 3


def new_guinea(maps: str | None) -> Forests:
    then, now = (_read(maps, f"new-guinea/landcover{year}") == 2 for year in (2001, 2015))
    return then, then & now


CASES = {
    "island": Case(lambda _: _generated(90), 28.8, 41, 9, 1e-4, 2),
    "guadeloupe_260m": Case(guadeloupe, 28.8, 41, 9, 1e-6, 20),
    "guadeloupe_five_types": Case(guadeloupe, 28.8, 41, 9, 1e-6, 20, 5),
    "guadeloupe_five_types_mixed": Case(guadeloupe, 28.8, 41, 9, 1e-6, 20, 5, 0.4),
    "guadeloupe_29m": Case(guadeloupe, 28.8, 41, 1, 1e-6, 2),
    "new_guinea_900m": Case(new_guinea, 300, 4500, 3, 1e-8, 1),
    "new_guinea_300m": Case(new_guinea, 300, 4500, 1, 1e-8, 1),
}
