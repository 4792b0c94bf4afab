"""Estimates and progress on a mainland with many islets, whose lineages do most of the work."""

import numpy as np
import pytest

import driftlab
from driftkernels.coalescence import scenarios
from driftkernels.coalescence.batch import BYTES_PER_LINEAGE
from driftkernels.coalescence.engine import Engine
from driftkernels.coalescence.settings import Settings
from driftlab.scenario import estimates
from driftlab.scenario.preparation import prepare
from driftlab.simulation.progress import Tracker
from driftlab.study.experiment import Experiment

HABITAT = np.zeros((120, 120), int)
HABITAT[::12, ::12] = HABITAT[:20, :20] = 4
SCENARIO = {"kind": "map", "habitat": HABITAT, "dispersal": {"kind": "normal", "sigma": 1}}


@pytest.mark.parametrize("sample", [{}, {"fraction": 0.1}, {"mask": np.tri(120, k=-60)}])
def test_the_estimate_counts_a_species_for_each_sampled_islet(sample):
    keys = {"scenario": SCENARIO, "speciation": 1e-4, "sample": sample}
    (run,) = estimates.runs(prepare(Experiment(**keys)))
    assert run.species == pytest.approx(driftlab.simulate(**keys).richness.item(), rel=0.2)


@pytest.mark.parametrize("memory", [None, 1000 * BYTES_PER_LINEAGE])
def test_progress_only_advances_and_foresees_the_time_left(memory):
    setup = prepare(Experiment(scenario=SCENARIO, speciation=1e-3, replicates=4))
    tracker, seen = Tracker(setup), []

    def observe(now):
        tracker.note(now, 0)
        tracker.seconds[-1] = tracker.done[-1]  # a clock by which a lineage lives a generation a second
        seen.append((tracker.seconds[-1], *tracker.outlook()))

    with scenarios.by_rejection():  # as on a large map
        Engine(setup.timeline, setup.sample, settings=Settings(memory=memory), observer=observe).run()
    seconds, share, left = np.array(seen).T
    assert (np.diff(share) >= 0).all() and share[0] < 0.1 and 0.95 < share[-1] <= 1
    early = seconds < 0.8 * seconds[-1]
    assert (seconds + left)[early] == pytest.approx(seconds[-1], rel=0.5)
