"""Analyses of simulated communities, against theory."""

import numpy as np
from tests.driftlab.analysis.drawn import site_of

from driftkernels.coalescence.landscape import Infinite, Normal
from driftlab.analysis.suite import analyse
from driftlab.plan.in_memory import simulate_communities
from driftlab.study.analyses import Similarity
from driftlab.validation.theory import identity_at_offsets


def runs_of(side, sigma, **experiment):
    area, dispersal = {"kind": "rectangle", "width": side, "height": side}, {"kind": "normal", "sigma": sigma}
    scenario = {"kind": "infinite", "area": area, "dispersal": dispersal, "deme": 2}
    return simulate_communities(scenario=scenario, backend="cpu", **experiment)


def test_similarity_follows_the_exact_curve():
    side, ends, replicates = 24, np.array([0, 1, 2, 4, 7, 12]), 400
    runs = runs_of(side, 1.5, speciation=0.02, replicates=replicates)
    found = analyse(site_of(runs[0][2]), runs, {"similarity": Similarity(distances=ends)})["similarity"]
    offsets = np.arange(-12, 13)
    classes = np.searchsorted(ends, np.hypot(offsets[:, None], offsets)).ravel()
    pairs = np.outer(side - abs(offsets), side - abs(offsets)).ravel()

    def standard_errors_from_theory(speciation):
        identity = identity_at_offsets(Infinite(Normal(1.5), 2), speciation, offsets, offsets).ravel()
        expected = (np.bincount(classes, pairs * identity) / np.bincount(classes, pairs))[: len(ends)]
        curves = found.similarity.values[:, 0]
        return abs(curves.mean(axis=0) - expected) / (curves.std(axis=0, ddof=1) / np.sqrt(replicates))

    assert standard_errors_from_theory(0.02).max() < 4
    assert standard_errors_from_theory(0.025).max() > 4
