"""Habitat on its map's own cells, where edges, types, clearing and plans act before it is coarsened.

Those cells make up the *fine* grid. A *place* is one of them, numbered row by row.
"""

import functools
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from driftlab.maps.choice import read_region
from driftlab.maps.gaps import Map, habitat_in_gaps
from driftlab.maps.grid import Grid
from driftlab.maps.habitat_types import TypeMap
from driftlab.maps.layers import Layer, read_layer
from driftlab.maps.own_cells import Disc, own_cells, spacing
from driftlab.maps.polygons import Outlines
from driftlab.maps.regrid import overlaps
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.maps.values import Role
from driftlab.runtime.errors import InputError, unsaid
from driftlab.runtime.memory import require_memory
from driftlab.scenario.changes import changed, with_gaps_filled
from driftlab.study.forecast import Stage
from driftlab.study.scenario import MapScenario

BYTES_PER_CELL = 64  # of the fine grid, while a map is read onto it


class Land:
    """The fine grid of a scenario whose landscape is on `grid`."""

    def __init__(self, scenario: MapScenario, grid: Grid) -> None:
        self.scenario, self.grid = scenario, grid
        self._futures: dict[tuple[int, ...], tuple[Sequence[Stage], list[Habitat]]] = {}
        # Whether the region's rim is an edge depends on the habitat beyond it.
        cut = scenario.edge_effect if scenario.grid and scenario.grid.region else None
        self.fine = own_cells(scenario.habitat, grid, cut.depth if cut else 0)
        require_memory(
            BYTES_PER_CELL * self.fine.cells,
            f"working on the habitat map's own {self.fine.cells:,} cells",
            "crop it with `grid.region`",
        )

    @property
    def followed(self) -> Grid:
        """The fine grid, as one that any georeferenced map comes onto with no `resample`."""
        return self.fine if self.fine.known_areas is None else replace(self.fine, chosen=True)

    def read(self, source: Map, role: Role) -> np.ndarray:
        """Another map on the fine grid. A `mask` gives shares of cells, and `labels` those at centres."""
        return read_layer(source, role, self.followed).values

    def hectares(self, places: np.ndarray) -> np.ndarray:
        """The areas of whole cells. On a map with no metres, each is 1."""
        if (areas := self.fine.known_areas) is None:
            return np.ones(len(places))
        at = np.divmod(places, self.fine.shape[1])
        return np.broadcast_to(areas, self.fine.shape)[at] / SQUARE_METRES_PER_HECTARE

    @functools.cached_property
    def today(self) -> "Habitat":
        with unsaid():
            return self.as_in(self.scenario)

    def as_in(self, scenario: MapScenario) -> "Habitat":
        """The habitat of the scenario at another time."""
        layer = read_layer(scenario.habitat, "habitat", self.grid, "cpu", scenario.grid)
        return self.under(layer, [scenario.habitat])

    def habitat(self, source: Map) -> "Habitat":
        """Another habitat map, such as a plan's. It is read as a future's would be."""
        return self.as_in(changed(self.scenario, {"habitat": source}, self.grid))

    def through(self, stages: Sequence[Stage]) -> list["Habitat"]:
        """Today's habitat and then `habitats`, which are read only once."""
        if (key := tuple(map(id, stages))) not in self._futures:  # the stages are kept, and so their ids
            self._futures[key] = stages, [self.today, *self.habitats(stages)]
        return self._futures[key][1]

    def habitats(self, stages: Sequence[Stage]) -> Iterator["Habitat"]:
        """That of each stage of a future, before any clearing. It is the same object until a map changes."""
        scenario, habitat, maps, gaps = self.scenario, self.today, [self.scenario.habitat], None
        for stage in stages:
            scenario, gaps = changed(scenario, stage.changes(), self.grid), stage.gaps or gaps
            if stage.habitat:
                layer = read_layer(scenario.habitat, "habitat", self.grid, "cpu", scenario.grid)
                layer, maps = with_gaps_filled(layer, scenario, maps, habitat.layer.values, gaps)
                habitat = self.under(layer, maps)
            yield habitat

    def under(self, layer: Layer, maps: Sequence[Map]) -> "Habitat":
        """The habitat that gave this layer: that of the last map, and of earlier ones in its gaps."""
        values, source = layer.values, maps[-1]
        if self.grid.chosen:
            with unsaid():
                values = read_layer(source, "habitat", self.fine).values
            if len(maps) > 1:
                values = values + habitat_in_gaps(maps, self.fine, None)
        places = np.flatnonzero(values)
        inside = self._in_region(places)
        beyond, places, inside = places[inside == 0], places[inside > 0], inside[inside > 0]
        individuals, hectares = values.ravel()[places] * inside, self.hectares(places) * inside
        density, meaning = getattr(source, "per_hectare", None), getattr(source, "values", None)
        if isinstance(density, float) and meaning != "counts":
            hectares = np.minimum(hectares, individuals / density)
        elif meaning in ("cover", "percent"):
            hectares *= np.minimum(values.ravel()[places], 1)
        cells = Cells(self, places)
        return Habitat(cells, individuals, hectares, beyond, Origin(layer, cells, individuals))

    def _in_region(self, places: np.ndarray) -> np.ndarray:
        """The share of each place that is."""
        with unsaid():
            region = read_region(self.scenario.grid) if self.scenario.grid else None
        if region is None:
            return np.ones(len(places))
        return Outlines(region, self.fine).shares(self.fine).ravel()[places]

    @functools.cached_property
    def types(self) -> TypeMap:
        assert self.scenario.types
        return TypeMap(self.scenario.types, self.followed)

    @functools.cached_property
    def edge_zone(self) -> Disc:
        assert self.scenario.edge_effect
        disc = Disc(self.fine, depth := self.scenario.edge_effect.depth)
        if disc.is_empty and self.fine.cells > 1:
            unit, side = "cells" if self.fine.known_areas is None else "m", spacing(self.fine).max()
            raise InputError(
                f"`edge_effect.depth` is {depth:g} {unit}, and the centres of the habitat map's cells are "
                f"{side:.4g} {unit} apart, so no habitat would count as edge; use a finer map, or a depth of "
                f"at least {np.ceil(side):g} with milder factors"
            )
        return disc


@dataclass(frozen=True, eq=False)
class Cells:
    """Some places, in rising order, with what is costly to know of them."""

    land: Land
    places: np.ndarray

    @functools.cached_property
    def weights(self) -> sparse.csc_array:
        """By the cells of the scenario's grid and by place: the share of its individuals that go there."""
        fine, grid = self.land.fine, self.land.grid
        by_area = grid.chosen and getattr(self.land.scenario.habitat, "by_area", False)
        weights = overlaps(fine, self.places, grid, mean=by_area)
        if by_area:  # it is cover that is averaged
            areas = np.broadcast_to(grid.cell_areas(), grid.shape)[np.divmod(weights.indices, grid.shape[1])]
            own = np.repeat(self.land.hectares(self.places), np.diff(weights.indptr))
            weights.data *= areas / (own * SQUARE_METRES_PER_HECTARE)
        return weights

    @functools.cached_property
    def by_type(self) -> dict[str, "Part"]:
        """By the name of each of the scenario's `types` that is here, in the order of their labels."""
        codes, parts = self.land.types.at(self.places), {}
        for code in np.unique(codes):
            own = np.flatnonzero(codes == code)
            weights = self.weights[:, own]
            cells, rows = np.unique(weights.indices, return_inverse=True)
            weights = sparse.csc_array((weights.data, rows, weights.indptr), (len(cells), len(own)))
            parts[self.land.types.name_of(int(code))] = Part(own, cells, weights)
        return parts


class Part(NamedTuple):
    """One type's share of `Cells`."""

    among: np.ndarray  # where its places are in their list
    cells: np.ndarray  # those of the scenario's grid that they reach
    weights: sparse.csc_array  # by those cells and places


@dataclass(frozen=True, eq=False)
class Origin:
    """A habitat map as it was read, on the scenario's grid and on the fine one."""

    layer: Layer
    cells: Cells
    individuals: np.ndarray

    @functools.cached_property
    def sums(self) -> np.ndarray:
        return self.cells.weights @ self.individuals

    def scaled(self, sums: np.ndarray, cells: np.ndarray | slice = slice(None)) -> np.ndarray:
        """Weighted sums in these cells, corrected so that the whole map gives the layer to the last bit."""
        whole = self.sums[cells]
        return np.where(
            whole > 0, self.layer.values.ravel()[cells] * (sums / np.where(whole, whole, 1)), sums
        )


@dataclass(frozen=True, eq=False)
class Habitat:
    """Arrays by place. Places that have been cleared stay listed, with 0."""

    cells: Cells
    individuals: np.ndarray  # before the scenario's `density` and `edge_effect`
    hectares: np.ndarray  # the cell's area times its cover
    beyond: np.ndarray  # the places outside the region that have habitat
    origin: Origin

    @property
    def places(self) -> np.ndarray:
        return self.cells.places

    @property
    def layer(self) -> Layer:
        return self.origin.layer

    def mask(self) -> np.ndarray:
        """Where the fine grid has habitat, within the region or beyond it."""
        mask = np.zeros(self.cells.land.fine.cells, bool)
        mask[self.places], mask[self.beyond] = self.individuals > 0, True
        return mask.reshape(self.cells.land.fine.shape)

    def at_edge(self) -> np.ndarray:
        """Whether each place is within the scenario's `edge_effect.depth` of non-habitat."""
        return self._at_edge

    @functools.cached_property
    def _at_edge(self) -> np.ndarray:
        return self.cells.land.edge_zone.near(~self.mask()).ravel()[self.places]

    def degraded(self) -> np.ndarray:
        """The individuals that the scenario's `edge_effect` leaves."""
        effect = self.cells.land.scenario.edge_effect
        return self.individuals * np.where(self.at_edge(), effect.density, 1) if effect else self.individuals

    def cleared(self, gone: np.ndarray) -> "Habitat":
        """Without the places where `gone` is true. It is by place, or a map of the fine grid."""
        kept = ~(gone.ravel()[self.places] if gone.ndim == 2 else gone)
        return replace(self, individuals=self.individuals * kept, hectares=self.hectares * kept)

    def times(self, factor: float) -> "Habitat":
        return replace(self, individuals=factor * self.individuals)

    def on(self, cells: Cells) -> "Habitat":
        """Listed by other places, which include all where it has habitat."""
        if cells is self.cells:
            return self
        held, columns = self.individuals > 0, np.zeros((2, len(cells.places)))
        columns[:, np.searchsorted(cells.places, self.places[held])] = (
            self.individuals[held],
            self.hectares[held],
        )
        return replace(self, cells=cells, individuals=columns[0], hectares=columns[1])

    def plus(self, other: "Habitat") -> "Habitat":
        """The larger of the two in each place. It is quickest if they have the same `cells`."""
        cells = self.cells
        if other.cells is not cells:
            more = np.setdiff1d(other.places[other.individuals > 0], self.places, assume_unique=True)
            cells = Cells(cells.land, np.sort(np.append(self.places, more))) if len(more) else cells
        one, other = self.on(cells), other.on(cells)
        individuals = np.maximum(one.individuals, other.individuals)
        return replace(one, individuals=individuals, hectares=np.maximum(one.hectares, other.hectares))
