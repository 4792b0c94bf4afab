import numpy as np
import pytest
from pydantic import TypeAdapter
from tests.driftlab.maps.making import demes, resolved, tiff, transform

from driftkernels.coalescence import landscape as plain
from driftkernels.coalescence.noise import cut_out
from driftlab.runtime.errors import InputError
from driftlab.scenario.landscapes import resolve
from driftlab.study.experiment import Experiment
from driftlab.study.scenario import Scenario, input_files

AREA = {"area": {"kind": "circle", "radius": 3}}
NORMAL = {"dispersal": {"kind": "normal", "sigma": 2}}


@pytest.mark.parametrize(
    ("keys", "expected"),
    [
        ({"kind": "non_spatial", "individuals": 9}, plain.NonSpatial(9)),
        (
            {"kind": "spatially_implicit", "local": 2, "metacommunity": 7, "migration": 0.1},
            plain.SpatiallyImplicit(2, 7, 0.1),
        ),
        (
            {"kind": "infinite", **AREA, "dispersal": {"kind": "clark2dt", "shape": 4, "tail": 2}, "deme": 3},
            plain.Infinite(plain.Clark2Dt(4, 2), 3),
        ),
        (
            {"kind": "noise", **AREA, **NORMAL, "coverage": 0.3, "octaves": 2, "seed": 5},
            plain.Noise(plain.Normal(2), plain.NoiseField(0.3, 0.05, 0.5, 2, 5)),
        ),
    ],
)
def test_scenarios_with_no_map(keys, expected):
    assert resolve(TypeAdapter(Scenario).validate_python(keys)) == (expected, None)


def test_metres_need_a_map():
    keys = {"kind": "infinite", **AREA, "dispersal": {"kind": "normal", "sigma": 2, "units": "m"}}
    with pytest.raises(InputError, match="needs a georeferenced map"):
        resolve(TypeAdapter(Scenario).validate_python(keys))


def test_metres_become_cells(tmp_path):
    nearest = {"units": "m", "rounding": "nearest"}
    path = tiff(tmp_path / "map.tif", [[1.0]])
    assert resolved(path, dispersal={"kind": "normal", "sigma": 120, **nearest})[0].kernel == plain.Normal(4)
    assert resolved(path, dispersal={"kind": "clark2dt", "shape": 3600, **nearest})[
        0
    ].kernel == plain.Clark2Dt(4)


def test_demes_are_rounded_half_up_and_the_log_counts_them(caplog):
    caplog.set_level("INFO")
    assert demes(np.array([[0.2, 0.25, 0.75, 1.25, np.nan]]), density=2) == [[0, 1, 2, 3, 0]]
    assert "6 individuals in 3 cells, 2 a cell" in caplog.text and "1 cell with no data" in caplog.text


def test_slight_rounding_is_no_warning_and_small_types_do_not_overflow(caplog):
    assert demes(np.array([[255, 201]], np.uint8), density=100.5) == [[25628, 20201]]
    assert not [record for record in caplog.records if record.levelname == "WARNING"]


def test_the_largest_demes_are_exact():
    assert demes(np.array([[2**32 - 1]])) == [[2**32 - 1]]
    assert demes(np.array([[2**40]]), dispersal={"kind": "matrix", "file": np.ones((1, 1))}) == [[2**40]]


def test_an_older_map_is_brought_onto_the_present_grid(tmp_path, caplog):
    caplog.set_level("READ")
    _, grid = resolved(tiff(tmp_path / "now.tif", np.ones((1, 3))))
    landscape, older = resolved(tiff(tmp_path / "then.tif", [[4.0, 5, 6]], transform(30, 1)), onto=grid)
    assert landscape.demes.tolist() == [[0, 4, 5]] and older == grid
    assert "left out: what lies beyond" in caplog.text


def test_a_generated_map_is_a_piece_of_the_noise_landscape():
    habitat = {"kind": "noise", "coverage": 0.4, "scale": 0.2, "seed": 3, "width": 30, "height": 20}
    expected = 5 * cut_out(plain.NoiseField(0.4, 0.2, seed=3), 0, 0, 30, 20, "cpu")
    assert demes(habitat, density=5) == expected.tolist() and expected.shape == (20, 30)


@pytest.mark.parametrize(
    ("habitat", "keys", "message"),
    [
        ([[0, np.nan]], {}, "no habitat: 1 cells are nodata"),
        ([[0.2, 0.4]], {}, "no habitat: its largest value, 0.4.*raise `density`"),
        ([[1, 2**32]], {}, "limit of 4,294,967,295 .*row 0, column 1"),
        ([[1e300]], {"density": 1e300}, "limit of"),
        ([[2**40 + 1]], {"dispersal": {"kind": "matrix", "file": np.ones((1, 1))}}, "limit of 1,099"),
        ([[1]], {"dispersal": {"kind": "normal", "sigma": 2e5}}, "sigma.*limit is 100000"),
        ([[0, 1, 1]], {"turnover": np.array([[0, 1, np.nan]])}, "zero turnover.*1 cell .row 0, column 2"),
        ([[1, 1]], {"turnover": np.array([[1, 1e-10]])}, r"2\^30.*1e-10 at row 0, column 1"),
        ([[1]], {"turnover": 1e-320}, "turnover: 1e-320 is beyond the limit of 1e-100"),
        ([[1]], {"turnover": np.array([[1e-320]])}, "turnover array runs from .* the limits are 1e-100"),
        ([[1]], {"dispersal": {"kind": "clark2dt", "shape": 1e300}}, "shape: .* beyond the limit of 1e.100"),
        ([[1, 1]], {"turnover": np.ones((2, 1))}, "turnover array does not have the scenario's shape"),
    ],
)
def test_what_cannot_be_simulated_is_refused_by_name(habitat, keys, message):
    with pytest.raises(InputError, match=message):
        resolved(np.array(habitat), **keys)


def test_input_files_are_found_at_any_depth():
    scenario = {
        "kind": "map",
        "habitat": "a.tif",
        "dispersal": {"kind": "matrix", "file": "d.npz"},
        "turnover": np.ones((2, 2)),
    }
    history = [{"before": 1, "habitat": {"file": "b.nc", "band": 2}}, {"before": 2, "habitat": "a.tif"}]
    experiment = Experiment(scenario=scenario, speciation=0.1, sample={"mask": "m.csv"}, history=history)
    assert input_files(experiment) == ["a.tif", "d.npz", "m.csv", "b.nc"]
