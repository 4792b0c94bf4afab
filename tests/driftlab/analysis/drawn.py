"""Communities for tests."""

from collections import Counter

import numpy as np

from driftlab.analysis.site import Site
from driftlab.analysis.suite import analyse
from driftlab.simulation.community import Community
from driftlab.study.analyses import Analyses


def of_individuals(individuals):
    """From the (x, y, species) of each individual."""
    records = sorted(Counter((y, x, species) for x, y, species in individuals).items())
    y, x, species = np.array([record for record, _ in records]).T
    return Community(x, y, species, np.array([count for _, count in records]))


def drawn(*rows):
    """From rows of words: a word is a cell, a letter an individual of that species, and a dot nobody."""
    cells = [(x, y, word) for y, row in enumerate(rows) for x, word in enumerate(row.split())]
    return of_individuals((x, y, ord(letter)) for x, y, word in cells for letter in word.strip("."))


def site_of(community, landscape=None, grid=None):
    cells, cell = np.unique(np.column_stack([community.x, community.y]), axis=0, return_inverse=True)
    return Site(*cells.T, np.bincount(cell, community.individuals), landscape, grid)


def measured(name, community, landscape=None, grid=None, **settings):
    found = analyse(
        site_of(community, landscape, grid), [(0, 0.1, community)], {name: Analyses.section(name)(**settings)}
    )
    return found[name].isel(replicate=0, speciation=0, missing_dims="ignore")
