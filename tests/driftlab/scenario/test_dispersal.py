import numpy as np
import pytest
from pydantic import TypeAdapter
from tests.driftlab.maps.making import resolved, tiff

from driftkernels.sequential import rounded
from driftlab.runtime.errors import InputError
from driftlab.scenario.landscapes import resolve
from driftlab.study.mistakes import validated
from driftlab.study.scenario import Dispersal, InfiniteScenario

METRES = [
    {"kind": "normal", "sigma": 40, "units": "m"},
    {"kind": "clark2dt", "shape": 12_800, "tail": 5, "units": "m"},
]


def plane(**keys):
    keys = {"kind": "infinite", "area": {"kind": "circle", "radius": 1}, "dispersal": METRES[0], **keys}
    return resolve(validated(InfiniteScenario, keys))[0]


def deviations(kernel):
    """Of a rounded jump along x and y, in cells."""
    offsets = np.arange(-60, 61)
    chances = rounded.chances(kernel, offsets, offsets)
    return np.sqrt([chances.sum(axis=axis) @ offsets**2 for axis in (0, 1)])


def test_metres_are_matched_unless_the_study_says_otherwise():
    def settings(**keys):
        return TypeAdapter(Dispersal).validate_python({"kind": "normal", "sigma": 1, **keys})

    assert settings(units="m").model_dump(exclude_defaults=True)["rounding"] == "matched"
    assert settings(units="m", rounding="nearest").rounding == "nearest"


def test_cells_are_matched_only_where_few_jumps_would_leave_one():
    def kernel(sigma, **keys):
        return plane(dispersal={"kind": "normal", "sigma": sigma, **keys}).kernel

    assert kernel(0.3) == kernel(0.3, rounding="nearest") != kernel(0.3, rounding="matched")
    assert kernel(0.29) == kernel(0.29, rounding="matched") != kernel(0.29, rounding="nearest")


@pytest.mark.parametrize("kernel", [{"kind": "normal", "sigma": 40}, {"kind": "clark2dt", "shape": 3200}])
def test_a_distance_that_could_be_metres_must_state_its_units(kernel):
    with pytest.raises(InputError, match="cells of 20 m.*add `units: m` or `units: cells`"):
        plane(cell_size=20, dispersal=kernel)
    assert plane(cell_size=20, dispersal=kernel | {"units": "cells"}) == plane(dispersal=kernel)


@pytest.mark.parametrize("dispersal", METRES)
@pytest.mark.parametrize(("size", "deme"), [(30, 45), (900, 40_500)])
def test_the_plane_has_one_density_and_one_spread_at_any_cell_size(dispersal, size, deme):
    landscape = plane(cell_size=size, per_hectare=500, dispersal=dispersal)
    assert landscape.deme == deme
    assert deviations(landscape.kernel) * size == pytest.approx([40, 40], rel=1e-4)


@pytest.mark.parametrize("dispersal", METRES)
def test_oblong_cells_have_the_true_spread_along_each_axis(tmp_path, dispersal):
    path = tiff(tmp_path / "map.tif", np.ones((2, 2)), (0.001, 0, 10, 0, -0.001, 75.001), "EPSG:4326")
    kernel = resolved(path, dispersal=dispersal)[0].kernel
    assert deviations(kernel) * [28.902, 111.618] == pytest.approx([40, 40], rel=1e-4)


def test_nearest_warns_where_offspring_stay_at_home(caplog):
    plane(cell_size=130, dispersal={**METRES[0], "rounding": "nearest"})
    plane(cell_size=900)
    assert not caplog.text
    plane(cell_size=140, dispersal={**METRES[0], "rounding": "nearest"})
    assert "sigma is 0.29 cells" in caplog.text


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ({"cell_size": 1e6}, "cell size of at most 2e.05 m"),
        ({"cell_size": 1, "per_hectare": 100}, "0.01 individuals.*`cell_size: 10` would give 1"),
        ({"cell_size": 10, "per_hectare": 100, "deme": 2}, "keep one"),
        ({"cell_size": 10, "per_hectare": 430}, "-7.0%; `cell_size: 9.64486` would give 4"),
        ({"per_hectare": 100}, "add `cell_size`"),
    ],
)
def test_what_does_not_fit_the_cells_is_refused(keys, message):
    with pytest.raises(InputError, match=message):
        plane(**keys)
