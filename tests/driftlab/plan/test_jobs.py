"""Steps gathered into jobs."""

import graphlib
import random

import pytest

from driftlab.plan.jobs import RULES, gathered
from driftlab.plan.step import Step


@pytest.mark.parametrize("rules", [["simulate"], RULES], ids=["simulations", "any"])
def test_jobs_have_an_order_in_which_each_step_follows_those_that_it_waits_for(rules):
    for seed in range(300):
        chance = random.Random(seed)
        before = {}
        for rule in sorted(chance.choices(rules, k=25), key=RULES.index):
            step = Step(f"s{len(before)}", rule, "", {}, seconds=30, apart=chance.random() < 0.05)
            before[step] = chance.sample(list(before), min(len(before), chance.randrange(3)))
        jobs = gathered(before, {}, chance.randrange(1, 5), lambda step: step.apart, chance.random() < 0.5)
        in_order = graphlib.TopologicalSorter({job: job.after for job in jobs}).static_order()
        steps = [step for job in in_order for step in job.steps]
        assert len(steps) == len(before)
        assert all(steps.index(each) < steps.index(step) for step in before for each in before[step])
