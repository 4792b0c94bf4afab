"""Times against their exact distributions. Each test would fail by chance once in a thousand seeds."""

import numpy as np
import pytest
from scipy import stats
from tests.driftlab.tracing.jobs import simulated, traced

from driftlab.scenario.stored import sample_from
from driftlab.tracing import event_log, replay
from driftlab.tracing import trees as genealogy
from driftlab.tracing.individuals import individuals_of


def fits(times, rate):
    return stats.kstest(times, "expon", args=(0, 1 / rate)).pvalue > 1e-3


@pytest.mark.parametrize(("size", "fraction"), [(20, 1), (10**6, 1e-5)])
def test_a_pair_coalesces_at_rate_two_over_the_community(tmp_path, size, fraction):
    scenario = {"kind": "non_spatial", "individuals": size}
    keys = {"scenario": scenario, "speciation": 1e-12, "sample": {"fraction": fraction}, "replicates": 4000}
    simulated(tmp_path, keys)
    log = traced(tmp_path, "ancestry")
    individuals, times = individuals_of(sample_from(event_log.header(log))), []
    for run in event_log.runs(log, genealogy.COLUMNS):
        tree = genealogy.tables_of(individuals, 0.0, run.without_moves()).tree_sequence().first()
        if tree.num_roots == 1:  # all but a few in a million
            times.append(tree.tmrca(3, 8))
    assert fits(times, 2 / size) and not fits(times, 2.4 / size)


def test_a_lone_lineage_is_followed_until_it_speciates(tmp_path):
    np.save(tmp_path / "cell.npy", [[1]])
    scenario = {
        "kind": "map",
        "habitat": "cell.npy",
        "dispersal": {"kind": "normal", "sigma": 1},
        "turnover": 4,
    }
    history = [{"before": 100, "speciation": 1e-12}]
    simulated(tmp_path, {"scenario": scenario, "speciation": 0, "history": history, "replicates": 3000})
    ages = replay.replay(traced(tmp_path, "speciations"))["age"].values
    assert fits(ages - 100, 4e-12) and not fits(ages - 100, 4.8e-12)
