import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from tests.driftlab.figures.legible import collisions, shows, texts_of

import driftlab
from driftlab.figures import layout

pytestmark = pytest.mark.filterwarnings("error:constrained_layout not applied")

LONG = "the reserves that the regional council proposed in its second consultation, with their buffers"
NAMES = [f"{LONG} {ending}" for ending in ("kept", "lost", "cut")]
NOISE = {"kind": "noise", "width": 12, "height": 10}
WOOD = {"kind": "map", "habitat": NOISE | {"coverage": 1}, "dispersal": {"kind": "normal", "sigma": 1}}
RUNS = {"speciation": 0.05, "replicates": 3, "backend": "cpu"}


def assert_legible(figure, names):
    texts = texts_of(figure)
    assert not collisions(texts)
    assert [name for name in names if not shows(texts, name)] == []
    panel = figure.axes[0].get_window_extent()
    assert min(panel.width, panel.height) > 1.2 * figure.dpi


@given(st.text("ab -\n", max_size=200), st.integers(1, 50))
def test_wrapping_loses_no_letter_and_keeps_to_the_width(text, width):
    lines = layout.wrapped(text, width).splitlines()
    assert "".join("".join(lines).split()) == "".join(text.split())
    assert all(len(line) <= width for line in lines)


@pytest.fixture(scope="module")
def forecast():
    futures = {name: {"habitat": NOISE | {"coverage": 0.8 - 0.2 * at}} for at, name in enumerate(NAMES)}
    zones = np.arange(120).reshape(10, 12) % 3 + 1
    keys = {"after": [0, 10], "futures": futures, "baseline": NAMES[1], "zones": zones}
    tree = driftlab.run_experiment(scenario=WOOD, forecast=keys, **RUNS)
    tree["forecast_zones"] = (
        tree["forecast_zones"].to_dataset().assign_coords(zone=[x.title() for x in NAMES])
    )
    return tree


@pytest.mark.parametrize("name", ["forecast_differences", "forecast_zones", "forecast_map"])
def test_long_names_of_futures_and_zones_are_whole_and_clear_of_other_text(forecast, name):
    zones = [each.title() for each in NAMES if name == "forecast_zones"]
    assert_legible(getattr(driftlab.plot, name)(forecast, dpi=50), [*NAMES, *zones])


@pytest.fixture(scope="module")
def sweep(tmp_path_factory):
    folder = tmp_path_factory.mktemp("maps")
    files = [folder / f"{name}.npy" for name in NAMES]
    for at, file in enumerate(files):
        np.save(file, np.full((10, 12), at + 1))
    (folder / "plots.csv").write_text("name,x,y,radius\n" + "".join(f'"{x.title()}",5,5,2\n' for x in NAMES))
    return driftlab.run_experiment(
        scenario=WOOD,
        sweep={"scenario.habitat": list(map(str, files))},
        analyses={"plots": {"file": str(folder / "plots.csv")}},
        **RUNS,
    )


@pytest.mark.parametrize("name", ["diversity", "plots"])
def test_long_swept_values_are_whole_and_clear_of_other_text(sweep, name):
    plots = [each.title() for each in NAMES if name == "plots"]
    assert_legible(getattr(driftlab.plot, name)(sweep, dpi=50), [*NAMES, *plots])
