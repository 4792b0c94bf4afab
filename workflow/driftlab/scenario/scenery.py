"""From habitat on its own cells to a landscape on the scenario's grid, with its edges and its guilds."""

import functools
from collections.abc import Sequence
from dataclasses import replace
from typing import NamedTuple

import numpy as np
from scipy import sparse

from driftkernels.backend import Backend
from driftkernels.coalescence.landscape import KernelMap, MatrixMap
from driftlab.maps.layers import Layer, read_layer
from driftlab.maps.raster import first_cells
from driftlab.runtime.errors import InputError
from driftlab.runtime.readings import say_read
from driftlab.scenario.habitat import Habitat, Land
from driftlab.scenario.individuals import demes_of, small_patches, thresholds
from driftlab.scenario.landscapes import LARGEST_KERNEL_DEME, on_habitat
from driftlab.scenario.own_scenario import Landscape
from driftlab.scenario.reproduction import check_parents
from driftlab.study.scenario import GENERALISTS, MapScenario, Scenario


class Scene(NamedTuple):
    landscape: Landscape
    guilds: sparse.csr_array | None = None  # its demes, by guild and cell


class Scenery:
    """Makes a scenario's scenes. Each cell is rounded alike in all, so less habitat never gives more."""

    def __init__(self, land: Land, guild_names: Sequence[str] = ()) -> None:
        self.land, self.guild_names = land, tuple(guild_names)
        self._plain: dict[int, tuple[MapScenario, KernelMap | MatrixMap]] = {}

    def sampled(self, habitat: Habitat, scenario: MapScenario) -> Scene:
        """The scene in which the sample lives. Those who have anybody there become the guilds."""
        self.guild_names = _guild_names(habitat)
        landscape, guilds = scene = self.period(habitat, scenario)
        _describe(habitat, scene, scenario)
        if guilds is None:
            return scene
        peopled = np.flatnonzero(np.diff(guilds.indptr))
        self.guild_names = tuple(self.guild_names[row] for row in peopled)
        return Scene(landscape, guilds[peopled])

    def ancestral(self, habitat: Habitat, scenario: MapScenario) -> Scene:
        """An older scene, which must have room for the ancestors of each guild."""
        scene = self.period(habitat, scenario)
        _describe(habitat, scene, scenario)
        if scene.guilds is not None and not (cells := np.diff(scene.guilds.indptr)).all():
            raise InputError(
                f"{habitat.layer.name} has no room for the ancestors of the guild "
                f"{self.guild_names[cells.argmin()]!r}; give that type some habitat, or join it to another"
            )
        return scene

    def period(self, habitat: Habitat, scenario: MapScenario) -> Scene:
        """`scenario` is as it is then. Further calls with the same object read no file again."""
        trees, weights = habitat.degraded(), habitat.cells.weights
        sums = weights @ trees
        layer = replace(habitat.layer, values=habitat.origin.scaled(sums).reshape(self.land.grid.shape))
        if scenario.dispersal.kind == "matrix":  # it is checked against the demes, and may alter them
            landscape, guilds = on_habitat(scenario, layer, "cpu"), None
        else:
            demes, guilds = demes_of(layer, scenario.density, LARGEST_KERNEL_DEME), None
            if self.guild_names:
                guilds = self._guilds(habitat, trees, demes, scenario)
                demes = guilds.sum(axis=0).reshape(demes.shape)
            elif scenario.smallest_patch:
                demes[small_patches(demes, layer.values, scenario)] = 0
            landscape = self._with_demes(demes, habitat.layer, scenario)
        if (effect := scenario.edge_effect) and effect.turnover != 1:
            at_edge = (weights @ (trees * habitat.at_edge())) / np.where(sums, sums, 1)
            faster = (1 - at_edge + effect.turnover * at_edge).reshape(self.land.grid.shape)
            landscape = replace(landscape, turnover=landscape.turnover * faster)
        return Scene(landscape, guilds)

    def _with_demes(self, demes: np.ndarray, layer: Layer, scenario: MapScenario) -> KernelMap | MatrixMap:
        if id(scenario) not in self._plain:  # the scenario is kept, so that its id stays its own
            self._plain[id(scenario)] = scenario, on_habitat(scenario, layer, "cpu")
        landscape = replace(self._plain[id(scenario)][1], demes=demes)
        if np.ndim(landscape.turnover) and (still := (demes > 0) & (landscape.turnover == 0)).any():
            raise InputError(
                f"the map of `turnover` gives none to habitat in {first_cells(still)}; give it a rate"
            )
        check_parents(landscape)
        return landscape

    def _guilds(
        self, habitat: Habitat, trees: np.ndarray, demes: np.ndarray, scenario: MapScenario
    ) -> sparse.csr_array:
        assert scenario.types
        share, grid = scenario.types.generalists, self.land.grid
        exact, members = np.zeros(grid.cells), np.zeros(grid.cells, np.int64)  # of the generalists
        rows = dict.fromkeys(self.guild_names, sparse.csr_array((1, grid.cells), dtype=np.int64))

        def add(name: str, counts: np.ndarray, values: np.ndarray, cells: np.ndarray) -> None:
            if scenario.smallest_patch:
                maps = np.zeros(grid.cells, np.int64), np.zeros(grid.cells)
                maps[0][cells], maps[1][cells] = counts, values
                small = small_patches(maps[0].reshape(grid.shape), maps[1].reshape(grid.shape), scenario)
                counts = counts * ~small.ravel()[cells]
            held = np.flatnonzero(counts)
            rows[name] = sparse.csr_array((counts[held], cells[held], [0, len(held)]), (1, grid.cells))

        for name, (among, cells, weights) in habitat.cells.by_type.items():
            values, counts = habitat.origin.scaled(weights @ trees[among], cells), demes.ravel()[cells]
            if grid.chosen:  # a cell may have several types
                counts = (values * scenario.density + self._thresholds(name)[cells]).astype(np.int64)
            generalists = (counts * share + self._second_thresholds[cells]).astype(np.int64)
            exact[cells] += values * share
            members[cells] += generalists
            if name in rows:
                add(name, counts - generalists, values * (1 - share), cells)
        if GENERALISTS in rows:
            cells = np.flatnonzero(exact)
            add(GENERALISTS, members[cells], exact[cells], cells)
        return sparse.vstack(list(rows.values()), "csr")

    def _thresholds(self, name: str) -> np.ndarray:
        """By cell, where a type's individuals round up. Today's types then add up to the cell as a whole."""
        found = self._first_thresholds.copy()
        if name in self._carried:
            cells, carried = self._carried[name]
            found[cells] = carried
        return found

    @functools.cached_property
    def _carried(self) -> dict[str, tuple[np.ndarray, np.ndarray]]:
        """Each type takes over the fraction that those before it have left in a cell."""
        today, running, carried = self.land.today, self._first_thresholds.copy(), {}
        trees = today.degraded()
        for name, (among, cells, weights) in today.cells.by_type.items():
            carried[name] = cells, running[cells] % 1
            running[cells] += today.origin.scaled(weights @ trees[among], cells) * self.land.scenario.density
        return carried

    @functools.cached_property
    def _first_thresholds(self) -> np.ndarray:
        return thresholds(self.land.grid.shape).ravel()

    @functools.cached_property
    def _second_thresholds(self) -> np.ndarray:
        """They are unrelated to the first, or sparse cells would get too many generalists."""
        return thresholds(self.land.grid.shape[::-1]).T.ravel()


def needs_scenery(scenario: Scenario) -> bool:
    """With nobody but generalists, types make no difference."""
    if scenario.kind != "map":
        return False
    return bool(scenario.edge_effect or (scenario.types and scenario.types.generalists < 1))


def read_land(scenario: MapScenario, backend: Backend) -> Land:
    """On the grid that the scenario chooses."""
    layer = read_layer(scenario.habitat, "habitat", None, backend, scenario.grid)
    land = Land(scenario, layer.grid)
    land.today = land.under(layer, [scenario.habitat])
    return land


def _guild_names(habitat: Habitat) -> tuple[str, ...]:
    types = habitat.cells.land.scenario.types
    if not types or types.generalists == 1 or not len(habitat.places):
        return ()
    if GENERALISTS in habitat.cells.by_type:
        raise InputError(f"`types.map` has a type called {GENERALISTS!r}, as the shared guild is; rename it")
    return *habitat.cells.by_type, GENERALISTS


def _describe(habitat: Habitat, scene: Scene, scenario: MapScenario) -> None:
    """Refuse a scene with nobody, and log what the edges and the guilds leave."""
    assert isinstance(scene.landscape, KernelMap | MatrixMap)
    if not (total := int(scene.landscape.demes.sum())):
        remedy = "raise `edge_effect.density`, or lower its `depth`"
        if habitat.degraded().sum() * scenario.density >= 1:
            remedy = "lower `smallest_patch`, which each type must reach after `edge_effect`"
        raise InputError(f"{habitat.layer.name} has no habitat left; {remedy}")
    if scenario.edge_effect:
        share = habitat.hectares @ habitat.at_edge() / habitat.hectares.sum()
        say_read("edge_effect", f"{share:.1%} of the habitat is edge, which leaves {total:,} individuals")
    if scene.guilds is not None and scenario.smallest_patch:
        lost = max(1 - total / (habitat.degraded().sum() * scenario.density), 0)
        say_read(
            "types", f"{total:,} individuals; left out: {lost:.1%} under `smallest_patch` in their guild"
        )
