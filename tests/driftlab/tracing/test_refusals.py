import numpy as np
import pytest
import xarray as xr
from tests.driftlab.tracing.jobs import prepared, simulated, traced

from driftlab.exports import sites
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.scenario import scenario_file
from driftlab.simulation.community import Community, to_dataset
from driftlab.study.experiment import Experiment
from driftlab.study.mistakes import validated
from driftlab.tracing import limits

NON_SPATIAL = {"kind": "non_spatial", "individuals": 500}


def plain(side=30, **keys):
    area = {"kind": "rectangle", "width": side, "height": side}
    scenario = {"kind": "infinite", "area": area, "dispersal": {"kind": "normal", "sigma": 3}}
    return {"scenario": scenario, "speciation": 1e-3, **keys}


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"genealogy": True, "engine": "sequential"}, "`genealogy` needs `engine: independent`"),
        ({"exports": "individuals", "engine": "sequential"}, "`exports: individuals` needs"),
        ({"events": "all", "sample": {"lineages": "PAUSE.NC"}}, "events before the pause"),
        ({"events": True}, "'speciations' or 'all'"),
        ({"exports": ["events"]}, "add `events: all`"),
        ({"exports": ["sites", "sites"]}, "duplicate"),
        ({"exports": ["sites"], "community": False}, "`exports: sites` reads the community"),
        ({"exports": ["richness_map"], "scenario": NON_SPATIAL}, "remove `exports: richness_map`"),
    ],
)
def test_outputs_that_cannot_be_made(keys, message):
    with pytest.raises(InputError, match=message):
        validated(Experiment, plain(**keys))


@pytest.mark.parametrize(
    ("analyses", "names", "radius"),
    [(None, [], None), (["octaves"], ["octaves"], None), ([{"richness_map": {"radius": 3}}], [], 3)],
)
def test_the_exported_map_is_switched_on(analyses, names, radius):
    keys = plain(exports=["richness_map"], **({"analyses": analyses} if analyses else {}))
    chosen = validated(Experiment, keys).analyses.chosen("infinite")
    assert list(chosen) == [*names, "richness_map"] and chosen["richness_map"].radius == radius


def test_a_huge_log_is_refused_with_its_size_before_any_simulation(tmp_path):
    scenario = prepared(tmp_path, plain(1000, speciation=1e-9, replicates=100))
    with pytest.raises(InputError, match=r"experiment big: a log of about 1e\+11 events .* 1,6\d\d GB"):
        limits.check_scenario(scenario, "all", "big")
    limits.check_scenario(scenario, "ancestry", "big")


@pytest.mark.parametrize(
    "keys",
    [
        plain(),
        plain(speciation=0, history=[{"before": 300, "speciation": 0.05}]),
        plain(scenario=NON_SPATIAL, speciation=1e-6),
    ],
)
def test_the_estimate_is_within_a_factor_of_two(tmp_path, keys):
    simulated(tmp_path, keys | {"replicates": 4})
    richness = xr.load_dataset(tmp_path / "diversity.nc").richness.values
    expected = limits.expected_events(scenario_file.read(tmp_path / "scenario.nc"), "all", richness)
    assert 0.5 < xr.load_dataset(traced(tmp_path, "all")).sizes["event"] / expected < 2


@pytest.mark.parametrize("side", [10, 256])
def test_an_ancestry_takes_its_estimated_room_beside_a_small_header(tmp_path, side):
    simulated(tmp_path, plain(side, speciation=0.1))
    header = traced(tmp_path, "ancestry").stat().st_size - side**2 * limits.BYTES_PER_EVENT["ancestry"]
    assert abs(header) < 100_000


def test_a_log_of_other_communities_is_not_kept(tmp_path):
    simulated(tmp_path, plain(seed=1))
    prepared(tmp_path, plain(seed=2))
    with pytest.raises(InputError, match="holds other communities"):
        traced(tmp_path, "all")
    assert not list(tmp_path.glob("*all.nc"))


def test_a_huge_table_of_sites_is_refused(tmp_path):
    each = np.arange(50_000)
    dataset = to_dataset(Community(each, 0 * each, each, 0 * each + 1), np.array([[len(each)]]), [1.0])
    artefacts.write(dataset, tmp_path / "community.nc", artefacts.provenance("community", {}))
    with pytest.raises(InputError, match="50,000 sites by 50,000 species would take about 5.0 GB"):
        sites.write(tmp_path / "community.nc", tmp_path / "sites")
