"""Analyses of simulated communities, against theory and against a census whose origin is known."""

import numpy as np
import pandas as pd
import pytest
from tests.driftlab.analysis.drawn import site_of

from driftkernels.coalescence.landscape import Infinite, Normal
from driftlab.analysis.fit import with_fit
from driftlab.analysis.statistic import Statistic
from driftlab.analysis.suite import analyse
from driftlab.plan.in_memory import simulate_communities
from driftlab.simulation.sweeps import over_sweep
from driftlab.study.analyses import Observed, Similarity
from driftlab.validation.theory import identity_at_offsets

SPECIATION, SIGMAS = [0.003, 0.01, 0.03], [1.0, 2.0, 4.0]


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


@pytest.fixture(scope="module")
def sweep():
    """All censuses are of one size, so they cut the same samples from these runs, to be measured once."""
    known, add = {}, Statistic.add

    def add_once(statistic, tally, speciation):
        key = type(statistic), tally.cell.tobytes(), tally.species.tobytes(), tally.individuals.tobytes()
        if key not in known:
            known[key] = type(statistic).measure(statistic, tally)
        statistic.measure = lambda _: known[key]
        add(statistic, tally, speciation)

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(Statistic, "add", add_once)
        yield [runs_of(44, sigma, speciation=SPECIATION, replicates=8) for sigma in SIGMAS]


def fit_of(truth, sweep, file):
    rng = np.random.default_rng(0)
    trees = pd.DataFrame(truth._asdict()).loc[lambda table: table.index.repeat(table.individuals)]
    trees[["x", "y"]] = 5 * (trees[["x", "y"]] + rng.random((len(trees), 2)))
    trees.sample(frac=0.8, random_state=rng).to_csv(file)
    observed = Observed(file=file, extent=[200, 200], cell_size=5, origin=[2, 3])
    points = [analyse(site_of(runs[0][2]), runs, {}, observed)["census"] for runs in sweep]
    return with_fit(over_sweep(points, [{"sigma": each} for each in SIGMAS]))


@pytest.mark.parametrize(("speciation", "sigma"), [(0.01, 2.0), (0.003, 4.0), (0.03, 1.0), (0.003, 1.0)])
def test_the_fit_finds_the_setting_that_made_a_census(tmp_path, sweep, speciation, sigma):
    censuses = runs_of(40, sigma, speciation=speciation, seed=1, replicates=5)
    fits = [fit_of(truth, sweep, tmp_path / "census.csv") for _, _, truth in censuses]
    true = [fit.sel(speciation=speciation, sigma=sigma) for fit in fits]
    assert [each.fit_rank.item() for each in true] == [1] * 5
    # The scale shows only over several: at the noisiest setting, one census in eight scores over 2.
    assert 0.5 < np.sqrt(np.mean([each.misfit.item() ** 2 for each in true])) < 2
