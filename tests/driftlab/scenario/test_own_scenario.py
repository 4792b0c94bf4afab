"""A scenario from a user's file."""

import math

import numpy as np
import pytest

import driftlab
from driftkernels.coalescence.lineages import MOVER
from driftkernels.coalescence.scenarios import tabulate
from driftlab.runtime import artefacts
from driftlab.runtime.locations import ROOT
from driftlab.scenario import own_scenario, scenario_file
from driftlab.scenario.preparation import generate_scenario
from driftlab.study.load import load

EXAMPLE = load(ROOT / "examples/own_scenario/study.yaml").study.experiments["river"]
RIVER = EXAMPLE.scenario.model_dump()
SOURCE = own_scenario.read(EXAMPLE.scenario).source


def test_two_individuals_in_the_river_are_one_species_as_often_as_theory_says(backend):
    # Their distance is a simple random walk, whatever the current: F(d) = (1 - v) (F(d - 1) + F(d + 1)) / 2.
    speciation, runs = 0.05, 40_000
    expected = (1 - math.sqrt(1 - (1 - speciation) ** 2)) / (1 - speciation)
    pair = RIVER | {"area": {"kind": "rectangle", "width": 2, "height": 3}}
    found = driftlab.simulate(scenario=pair, speciation=speciation, replicates=runs, backend=backend)
    assert (found["individuals"] == 2).all()
    assert abs(found["simpson"].mean() - expected) < 4 * math.sqrt(expected * (1 - expected) / runs)


def test_the_scenario_file_holds_the_code_and_its_identity_follows_it(tmp_path):
    identities = set()
    for source in SOURCE, SOURCE.replace("-1 if", "-2 if"):
        (tmp_path / "river.py").write_text(source)
        settings = EXAMPLE.simulated() | {"scenario": RIVER | {"file": str(tmp_path / "river.py")}}
        generate_scenario(settings, None, "river", tmp_path / "scenario.nc")
        (tmp_path / "river.py").unlink()
        identities.add(scenario_file.read_to_simulate(tmp_path / "scenario.nc").identity)
        assert "river.py" in artefacts.read(tmp_path / "scenario.nc").attrs["input_checksums"]
    assert len(identities) == 2


@pytest.mark.extra("cuda")
def test_the_river_compiles_for_cuda():
    from driftkernels.coalescence import cuda
    from driftkernels.gpu import ptx

    tables, tick = tabulate(own_scenario.read(EXAMPLE.scenario)).tables, np.uint64(0)
    runs = np.zeros((1, 2), np.uint64)
    launch = np.zeros(1, np.uint32), 1, 1, 0
    assert ".entry" in ptx(cuda.advance_kernel, np.zeros(1, MOVER), 1, tables, runs, tick, tick, *launch)


@pytest.mark.parametrize(
    ("right", "wrong", "words"),
    [
        ("def scenario", "def landscape", "should define a function `scenario`"),
        ("scenario(from_upstream)", "scenario(current)", "unexpected keyword argument 'from_upstream'"),
        ("class River", "clas River", "SyntaxError"),
        (
            "shifted(cell, step, 0)",
            "shifted(cell, 0, step)",
            r"from the cell \(0, 0\) to a slot that does not",
        ),
        ("unit(fresh)", "uniform(fresh)", "(?s)TypingError.*uniform"),
    ],
)
def test_a_mistake_in_the_file_is_named_before_any_simulation(tmp_path, right, wrong, words):
    (tmp_path / "river.py").write_text(SOURCE.replace(right, wrong))
    with pytest.raises(driftlab.InputError, match=words):
        driftlab.simulate(scenario=RIVER | {"file": tmp_path / "river.py"}, speciation=0.1)
