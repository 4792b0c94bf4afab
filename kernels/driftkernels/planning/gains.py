"""The expected species that any set of units saves."""

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from driftkernels.arrays import on_backend, on_host
from driftkernels.expectation.gradient import Past
from driftkernels.expectation.homes import MOST_BYTES
from driftkernels.planning.changes import Model, Scratch, State, state_of
from driftkernels.planning.tree import fill_slopes, in_leaves


class Community(NamedTuple):
    """A guild at one speciation value."""

    past: Past
    value: int
    nodes: slice  # its part of the tree, which starts with its leaves

    @property
    def leaves(self) -> slice:
        return slice(self.nodes.start, self.nodes.start + self.past.levels[0].rung.graph.nodes)


class Gains:
    """Species are counted by speciation value, against no unit being chosen.

    In the one sum that a plan is chosen by, each value has a weight that makes its `richness` count the same.
    """

    def __init__(self, model: Model, communities: Sequence[Community]) -> None:
        self.communities, self.plain, self.scratch = communities, model, Scratch.of(model)
        self.units, self.values = (
            len(model.pieces.unit_starts) - 1,
            1 + max(each.value for each in communities),
        )
        self.weights = np.ones(self.values)
        if self.values > 1:
            richness = self._species([np.column_stack([model.tree.sure, model.tree.enough])])[0]
            self.weights = richness.mean() / richness
        self.model = self.weighted(self.weights)
        self.without = self._species([self.state(np.zeros(self.units, bool)).amounts.node])[0]

    def weighted(self, weights: np.ndarray) -> Model:
        tree, by_node = self.plain.tree, self.by_node(weights)
        return self.plain._replace(
            tree=tree._replace(theta=tree.theta * by_node, residents=tree.residents * by_node)
        )

    def by_node(self, by_value: np.ndarray) -> np.ndarray:
        sizes = [each.nodes.stop - each.nodes.start for each in self.communities]
        return np.repeat(by_value[[each.value for each in self.communities]], sizes)

    @property
    def work(self) -> int:
        """The edges that one set's lineages are moved along."""
        levels = [level for each in self.communities for level in each.past.levels]
        return sum(
            len(level.steps) * (len(level.rung.graph.targets) + 8 * level.rung.graph.nodes)
            for level in levels
        )

    def total(self, species: np.ndarray) -> np.ndarray:
        """The weighted sum over the speciation values, which are the last axis."""
        return (species * self.weights).sum(axis=-1)

    def state(self, chosen: np.ndarray) -> State:
        return state_of(self.model, chosen, self.scratch)

    def of(self, sets: np.ndarray) -> np.ndarray:
        """By set and speciation value, from whether each set has each unit."""
        pasts = [each.past for each in self.communities]
        size = max(each.bytes_per_lane for each in pasts) + 16 * len(self.model.tree.parent)
        together = max(1, MOST_BYTES["cpu"] // size)
        parts = [
            self._species([self.state(chosen).amounts.node for chosen in sets[first : first + together]])
            for first in range(0, len(sets), together)
        ]
        return np.concatenate(parts) - self.without

    def with_slopes(self, chosen: np.ndarray) -> tuple[np.ndarray, State]:
        """One set's gain by speciation value, and its state with the slopes filled in."""
        state = self.state(chosen)
        species = self._species([state.amounts.node], state.slopes[:, 0])[0]
        state.slopes[:, 0] *= self.by_node(self.weights)
        fill_slopes(self.model.tree, state.amounts.node[:, 0], state.slopes[:, 1])
        return species - self.without, state

    def _species(self, sets: Sequence[np.ndarray], slopes: np.ndarray | None = None) -> np.ndarray:
        """From each set's lineages and individuals by node. With one set, it can fill in its `slopes`."""
        tree, species = self.plain.tree, np.zeros((len(sets), self.values))
        for each in self.communities:
            past, leaves, nodes = each.past, each.leaves, each.nodes
            lineages = np.column_stack([in_leaves(tree, one, leaves.start, leaves.stop) for one in sets])
            kept = past.go_back(on_backend(past.backend, lineages.ravel()))
            species[:, each.value] += past.richness_of(kept)
            for lane, one in enumerate(sets):
                left = np.minimum(1, one[nodes, 1] / tree.enough[nodes])
                species[lane, each.value] += (tree.residents[nodes] * left).sum()
            if slopes is not None:
                slopes[leaves] = on_host(past.gradient_of(kept))
        return species
