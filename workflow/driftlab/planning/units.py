"""units.nc: the pieces of land that a plan chooses among, with their costs, locks and neighbours."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import xarray as xr
from scipy import sparse

from driftlab.maps.grid import Grid
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike

ROUNDING = 1e-9  # the share by which a sum of costs may pass a budget
VARIABLES = {
    "place": (("y", "x"), "the cell's unit, or -1"),
    "name": ("unit", "the unit's label, its polygon's row in the file, or its number"),
    "cost": ("unit", "cost of the unit"),
    "hectares": ("unit", "area in which the plan would differ from the baseline"),
    "locked_in": ("unit", "whether the plan must take the unit"),
    "locked_out": ("unit", "whether the plan must not take the unit"),
    "column": ("unit", "mean column of the unit's cells"),
    "row": ("unit", "mean row of the unit's cells"),
    "perimeter": ("unit", "sides of cells around the unit"),
    "pairs": (("pair", "side"), "two units that touch"),
    "shared": ("pair", "sides of cells between the two units"),
    "budget": ((), "the most to spend"),
    "habitat_hectares": ((), "area of today's habitat"),
}


@dataclass(frozen=True, eq=False)
class Units:
    """On the habitat map's own cells; `VARIABLES` says what each field is.

    On a map with no metres, hectares are cells. A unit that is smaller than a cell may have none.
    """

    grid: Grid
    place: np.ndarray
    name: np.ndarray
    cost: np.ndarray
    hectares: np.ndarray
    locked_in: np.ndarray
    locked_out: np.ndarray
    column: np.ndarray
    row: np.ndarray
    perimeter: np.ndarray
    pairs: np.ndarray
    shared: np.ndarray
    budget: float
    habitat_hectares: float

    @property
    def available(self) -> np.ndarray:
        """The units that are open to choice: those with land at stake and no lock."""
        return (self.hectares > 0) & ~self.locked_in & ~self.locked_out

    def border(self, chosen: np.ndarray) -> float:
        """The length of the chosen units' outline, in sides of cells."""
        return float(self.perimeter[chosen].sum() - 2 * self.shared[chosen[self.pairs].all(axis=1)].sum())


def geometry(place: np.ndarray, count: int) -> dict[str, np.ndarray]:
    """The centres, perimeters and neighbours of `count` units, from each cell's unit."""
    rows, columns = np.nonzero(place >= 0)
    own = place[rows, columns]
    cells = np.maximum(np.bincount(own, minlength=count), 1)
    framed = np.pad(place + 1, 1)  # 0 is now no unit, and lies all around
    borders = sparse.csr_array((count + 1, count + 1))
    for first, second in (framed[:, :-1], framed[:, 1:]), (framed[:-1], framed[1:]):
        differ = first != second
        sides = (first[differ], second[differ])
        borders += sparse.coo_array((np.ones(len(sides[0])), sides), borders.shape)
    borders = borders + borders.T
    touching = sparse.triu(borders[1:, 1:], format="coo")
    return {
        "column": np.bincount(own, columns + 0.5, count) / cells,
        "row": np.bincount(own, rows + 0.5, count) / cells,
        "perimeter": borders.sum(axis=1)[1:],
        "pairs": np.column_stack([touching.row, touching.col]).astype(np.int32),
        "shared": touching.data,
    }


def write(
    units: Units, path: PathLike, attributes: Mapping[str, Any], more: xr.Dataset | None = None
) -> None:
    variables = {
        name: (dims, getattr(units, name), {"long_name": meaning})
        for name, (dims, meaning) in VARIABLES.items()
    }
    artefacts.write(units.grid.attach(xr.Dataset(variables)).assign(more or {}), path, attributes)


def read(path: PathLike) -> Units:
    dataset = artefacts.read(path, "units")
    fields: dict[str, Any] = {
        name: dataset[name].values if dims else dataset[name].item() for name, (dims, _) in VARIABLES.items()
    }
    return Units(Grid.of(dataset), **fields)
