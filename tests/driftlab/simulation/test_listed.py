import numpy as np
import pytest
import xarray as xr
from tests.driftlab.simulation import slots
from tests.driftlab.simulation.jobs import simulate
from tests.driftlab.simulation.slots import LIMIT, Era, distance
from tests.driftlab.simulation.test_history import DRIFTING, THEN, scenario

import driftlab

FIX_UPS = {"out_of_deme": "disperse", "out_of_habitat": "nearest"}
RUNS = {"speciation": [0.01, 0.1], "replicates": 5}


def on_map(habitat):
    return {"kind": "map", "habitat": habitat, "dispersal": {"kind": "normal", "sigma": 1}}


@pytest.fixture(scope="module")
def paused(tmp_path_factory):
    """A map, an older one, and lineages on the first at 3 generations."""
    folder, rng = tmp_path_factory.mktemp("paused"), np.random.default_rng(0)
    for name in "now", "then":
        np.save(folder / f"{name}.npy", rng.integers(0, 6, (7, 9)))
    now, then = str(folder / "now.npy"), str(folder / "then.npy")
    simulate(folder, {"scenario": on_map(now), **RUNS}, before=3)
    return now, then, str(folder / "result.nc")


@pytest.mark.parametrize("before", [None, 3, 8])
def test_a_pause_file_goes_on_as_if_there_had_been_no_pause(paused, before, backend, tmp_path):
    now, then, pause = paused
    history = [{"before": before, "habitat": then, **FIX_UPS}] if before else []
    whole = {"scenario": on_map(now), "history": history, **RUNS}
    resumed = simulate(tmp_path, whole | {"sample": {"lineages": pause}}, backend=backend)
    assert resumed.fingerprint.equals(driftlab.simulate(**whole).fingerprint)


def test_a_pause_file_in_another_landscape_is_a_history(paused):
    now, then, pause = paused
    resumed = driftlab.simulate(scenario=on_map(then), sample={"lineages": pause, **FIX_UPS}, **RUNS)
    whole = driftlab.simulate(
        scenario=on_map(now), history=[{"before": 3, "habitat": then, **FIX_UPS}], **RUNS
    )
    assert resumed.fingerprint.equals(whole.fingerprint)


def test_a_pause_within_a_history_goes_on_in_its_epoch(paused, tmp_path):
    now, then, _ = paused
    whole = {"scenario": on_map(now), "history": [{"before": 2, "habitat": then, **FIX_UPS}], **RUNS}
    simulate(tmp_path, whole, before=5)
    resumed = driftlab.simulate(**whole, sample={"lineages": str(tmp_path / "result.nc")})
    assert resumed.fingerprint.equals(driftlab.simulate(**whole).fingerprint)


def test_a_pause_file_accounts_for_every_individual(paused):
    now, _, pause = paused
    stored = xr.load_dataset(pause)
    assert stored.lineage_individuals.sum() + stored.species_individuals.sum() == np.load(now).sum() * 10
    assert (stored.lineage_slot < np.load(now)[stored.lineage_y, stored.lineage_x]).all()
    assert (stored.generations, stored.live.sum()) == (3, stored.sizes["lineage"])


def test_a_pause_file_that_does_not_fit_is_refused(paused, tmp_path):
    now, then, pause = paused
    xr.load_dataset(pause).assign(lineage_x=lambda d: d.lineage_x * 0).to_netcdf(tmp_path / "edited.nc")
    for change, message in [
        ({"scenario": on_map(then)}, "not habitat.*under `sample`"),
        ({"scenario": scenario([2, 2], np.eye(2))}, "outside.*2 columns"),
        ({"replicates": 4}, "holds 5 replicates of 2"),
        ({"sample": {"lineages": pause, "after": 1}}, "paused at 3 generations"),
        ({"sample": {"lineages": str(tmp_path / "edited.nc")}}, "damaged or has been edited"),
        ({"sample": {"lineages": str(tmp_path / "absent.nc")}}, "absent.nc does not exist"),
    ]:
        with pytest.raises(driftlab.InputError, match=message):
            driftlab.simulate(**{"scenario": on_map(now), "sample": {"lineages": pause}, **RUNS} | change)


def from_table(folder, text, replicates=1, **sample):
    (folder / "list.csv").write_text(text)
    sample["lineages"] = str(folder / "list.csv")
    return driftlab.simulate(
        scenario=scenario(THEN, DRIFTING), speciation=0.3, replicates=replicates, sample=sample
    )


def test_a_table_has_the_law_of_the_plain_simulation(tmp_path):
    # Two share a slot, two are beyond their cell's size, and two are not in habitat.
    listed = [(4, 8), (0, 2), (0, 2), (0, 7), (0, 4), (2, 0), (2, 1), (3, 1), (4, 3), (4, 6), (1, 0)]
    text = "x,y,slot\n" + "".join(f"{cell},0,{slot}\n" for cell, slot in listed)
    summary = from_table(tmp_path, text, 40_000, shared_slot="merge", after=12, **FIX_UPS)
    plain = slots.statistics([Era(12, THEN, DRIFTING, 0.3, 1, "nearest")], listed=listed)
    assert (summary.individuals == len(listed)).all()
    assert distance(summary, plain) < LIMIT


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("x,y\n0,0\n5,0\n", "line 3: x is 5; use 0 to 4"),
        ("x,y,slot\n0,0,-1\n", "line 2: slot is -1"),
        ("x,y\n0,0\n3,0\n0,0\n", r"line 4: another lineage is in slot 0 of cell \(x 0, y 0\)"),
        ("x,y,slot\n0,0,3\n", r"\(x 0, y 0\).*out_of_deme"),
        ("x,y\n2,0\n", r"\(x 2, y 0\).*out_of_habitat"),
    ],
)
def test_a_mistake_in_a_table_is_named(tmp_path, text, message):
    with pytest.raises(driftlab.InputError, match=message):
        from_table(tmp_path, text)
