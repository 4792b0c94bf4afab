from dataclasses import replace

import numpy as np
import pytest

from driftkernels.coalescence import scenarios
from driftkernels.coalescence.landscape import Clark2Dt, Infinite, KernelMap, Normal
from driftlab.study.validation import GROUPS
from driftlab.validation import cases, checks, events
from driftlab.validation.faults import FAULTS
from driftlab.validation.trial import Trial

LIMIT = 4.8  # about that of the thorough suite
THOROUGH = {case.name: case for group in GROUPS["thorough"] for case in cases.CASES[group]}


def largest_z(check, case, simulated=None, backend="cpu"):
    return max(abs(comparison.z) for comparison in check(Trial(case, 4000, 0, backend, simulated)))


def test_every_group_is_a_job_and_every_case_has_a_stream_of_its_own():
    assert sorted(cases.CASES) == sorted(GROUPS["quick"] + GROUPS["thorough"])
    every = [case for group in GROUPS["thorough"] for case in cases.CASES[group]]
    assert len({Trial(case, 4000, 0, "cpu").seed for case in every}) == len(every)


def test_both_paths_for_a_normal_kernel_meet_every_edge_rule_that_they_serve():
    found = set()
    for case in THOROUGH.values():
        if isinstance(case.landscape, KernelMap) and case.landscape.kernel == Normal(0.8):
            with Trial(case, 4000, 0, "cpu").engine_path():
                found.add((type(scenarios.tabulate(case.landscape).tables).__name__, case.landscape.edges))
    tabulated = {("Network", edges) for edges in ("closed", "wrap")}
    drawn = {("NormalMap", edges) for edges in ("closed", "wrap", "infinite", "tile")}
    weighted = {("Weighted", edges) for edges in ("wrap", "infinite", "tile")}
    assert found == tabulated | drawn | weighted | {("Separable", "infinite"), ("Separable", "tile")}


@pytest.mark.parametrize("fault", FAULTS, ids=lambda fault: fault.simulated.name)
def test_a_planted_fault_fails_a_check_that_otherwise_passes(fault):
    assert fault.check in fault.case.checks
    assert largest_z(fault.check, fault.case) < LIMIT < largest_z(fault.check, fault.case, fault.simulated)


@pytest.mark.parametrize(
    ("check", "case", "change"),
    [
        (checks.spectrum, cases.HUNDREDS, {"speciation": 0.31}),
        (checks.richness, cases.MATRIX_MAP, {"landscape": replace(cases.MATRIX_MAP.landscape, turnover=1.0)}),
        (checks.sample_size, cases.MILLION, {"fraction": 2.02e-4}),
        (checks.identity, cases.PLANE, {"landscape": Infinite(Normal(1.6))}),
        (checks.pycoalescence, cases.PEERS[1], {"landscape": Infinite(Normal(2.4))}),
        (checks.only_singletons, THOROUGH["normal, ν 1"], {"speciation": 0.99}),
        (events.times, THOROUGH["one lineage, Clark"], {"speciation": 0.3}),
        (events.jumps, THOROUGH["one lineage, Clark"], {"landscape": Infinite(Clark2Dt(2.0, 0.8))}),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_the_other_checks_pass_and_can_fail(check, case, change):
    assert largest_z(check, case) < LIMIT < largest_z(check, case, replace(case, **change))


def test_the_engines_agree_unless_one_is_wrong():
    assert largest_z(checks.sequential, cases.IMPLICIT) < LIMIT
    trial = Trial(cases.IMPLICIT, 4000, 0, "cpu")
    trial.summary = trial.simulate(speciation=0.07)
    assert min(abs(comparison.z) for comparison in checks.sequential(trial)) > LIMIT


def test_one_differing_fingerprint_fails_the_back_ends(backend):
    trial = Trial(cases.MATRIX_MAP, 4000, 0, backend)
    summary, trial.backend = trial.summary, "cuda"
    assert checks.back_ends(trial)[0].z == 0
    summary["fingerprint"].values[7] += 1
    assert checks.back_ends(trial)[0].z == -np.inf
