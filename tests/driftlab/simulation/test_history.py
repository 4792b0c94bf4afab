import functools

import numpy as np
import pytest
from scipy import linalg
from tests.driftlab.simulation import slots
from tests.driftlab.simulation.slots import LIMIT, Era, distance, errors

import driftlab
from driftkernels.coalescence import fixups
from driftlab.plan.in_memory import simulate_communities
from driftlab.validation import theory

NOW = [8, 1, 5, 1, 0]
MIXING = (np.eye(5) + 0.1).tolist()
# Going back, the first cell shrinks, the third is gone, with two unequal neighbours, and a fifth appears.
THEN = [3, 1, 0, 3, 9]
DRIFTING = (np.eye(5) + 0.1 * np.eye(5, k=1) + 0.002).tolist()


def scenario(demes, matrix):
    dispersal = {"kind": "matrix", "file": np.array(matrix)}
    return {"kind": "map", "habitat": np.array([demes]), "dispersal": dispersal}


def changed(before, out_of_habitat, backend="cpu", **more):
    then = {key: value for key, value in scenario(THEN, DRIFTING).items() if key != "kind"}
    fix_ups = {"out_of_deme": "disperse", "out_of_habitat": out_of_habitat}
    history = [{"before": before, "speciation": 0.3, "turnover": 2, **then, **fix_ups, **more}]
    return driftlab.simulate(
        scenario=scenario(NOW, MIXING), speciation=0.1, replicates=40_000, history=history, backend=backend
    )


@functools.cache
def reference(before, out_of_habitat):
    return slots.statistics([Era(0, NOW, MIXING, 0.1), Era(before, THEN, DRIFTING, 0.3, 2, out_of_habitat)])


@pytest.mark.parametrize("before", [0, 1.5])
@pytest.mark.parametrize(("choice", "other"), [("nearest", "uniform"), ("uniform", "nearest")])
def test_a_history_has_the_law_of_the_plain_simulation(before, choice, other, backend):
    summary = changed(before, choice, backend)
    assert distance(summary, reference(before, choice)) < LIMIT
    assert distance(summary, reference(before, other)) > LIMIT


def test_the_comparison_would_catch_levels_taken_for_slots(monkeypatch):
    monkeypatch.setattr(fixups, "_shuffle", lambda *arguments: None)
    assert distance(changed(1.5, "nearest"), reference(1.5, "nearest")) > LIMIT


def test_a_thinned_sample_is_in_random_slots_when_its_cell_shrinks():
    summary = driftlab.simulate(
        scenario={"kind": "non_spatial", "individuals": 24},
        sample={"fraction": 0.25},
        speciation=0.3,
        replicates=40_000,
        history=[{"before": 0, "individuals": 6, "out_of_deme": "disperse"}],
    )
    plain = slots.statistics([Era(0, [24], [[1]], 0.3), Era(0, [6], [[1]], 0.3)], counts=[6])
    assert distance(summary, plain) < LIMIT


@pytest.mark.parametrize(
    ("abort", "message"),
    [
        ({"out_of_deme": "abort"}, r"beyond the size of their cells: \(x 0, y 0\).*out_of_deme: disperse"),
        ({"out_of_habitat": "abort"}, r"not habitat: \(x 2, y 0\).*`nearest` or `uniform`"),
    ],
)
def test_abort_names_the_cells(abort, message):
    with pytest.raises(driftlab.InputError, match=message):
        changed(1, **{"out_of_habitat": "nearest"} | abort)


def test_a_history_that_changes_nothing_has_the_law_of_none(backend):
    summary = driftlab.simulate(
        scenario={"kind": "non_spatial", "individuals": 40},
        speciation=0.05,
        replicates=40_000,
        history=[{"before": 0}, {"before": 0.5, "individuals": 40}, {"before": 7, "speciation": 0.05}],
        backend=backend,
    )
    mean, variance = theory.ewens_richness(40, 40, 0.05)
    assert errors(summary.richness, mean) < LIMIT
    assert errors((summary.richness - mean) ** 2, variance) < LIMIT
    assert errors(summary.singletons, theory.ewens_spectrum(40, 40, 0.05)[0]) < LIMIT


def test_protracted_speciation_is_kingmans_coalescent_and_then_ewens(backend):
    size, delay, speciation = 30, 4, 0.2
    summary = driftlab.simulate(
        scenario={"kind": "non_spatial", "individuals": size},
        speciation=0,
        replicates=40_000,
        history=[{"before": delay, "speciation": speciation}],
        backend=backend,
    )
    lineages = np.arange(1, size + 1)
    merging = lineages * (lineages - 1) / size
    left = linalg.expm(delay * (np.diag(merging[1:], -1) - np.diag(merging)))[-1]
    expected = left @ [theory.ewens_richness(size, count, speciation)[0] for count in lineages]
    assert errors(summary.richness, expected) < LIMIT


def test_the_nearest_habitat_is_that_of_a_search_of_every_cell():
    rng = np.random.default_rng(0)
    older = (rng.random((14, 23)) < 0.03).astype(int)
    older[0, 0] = 1
    ((_, _, community),) = simulate_communities(
        scenario={"kind": "map", "habitat": np.ones_like(older), "dispersal": {"kind": "normal", "sigma": 1}},
        speciation=1,
        history=[{"before": 0, "habitat": older, "out_of_habitat": "nearest"}],
    )
    # Everybody speciates at once, so a species is those who were moved to one habitat cell.
    species = community.species.reshape(older.shape)
    y, x = np.nonzero(older)
    squares = (community.x[:, None] - x) ** 2 + (community.y[:, None] - y) ** 2
    chosen = community.species[:, None] == species[y, x]
    assert np.array_equal(squares[chosen], squares.min(axis=1))
