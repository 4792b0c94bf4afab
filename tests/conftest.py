import gc
import importlib.util
import os
import re
import sys
import tomllib
from importlib import metadata
from pathlib import Path

import pytest
from hypothesis import settings
from tests.workflow import warm

from driftkernels.backend import cuda_obstacle

gc.set_threshold(50_000, 20, 100)  # numba's compiler makes millions of small objects
os.environ.pop("PYTHONUNBUFFERED", None)  # with it, Snakemake's lines and its jobs' can run into each other
EXTRAS = {"cuda": "numba_cuda", "slurm": "snakemake_executor_plugin_slurm"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


def pytest_configure(config):
    config.option.loadscopereorder = False  # xdist would leave files with few tests to the end, however slow


def pytest_collection_modifyitems(items):
    """The longest files come first, so that no core waits for another at the end."""
    items.sort(key=lambda item: not item.nodeid.startswith("tests/workflow/"))


def pytest_collection_finish():
    if "driftlab.figures.style" in sys.modules:
        warm.plot_quickly()


def pytest_sessionstart():
    """Tests skip what they cannot import, so a broken installation would pass for a sound one."""
    project = tomllib.loads((Path(__file__).parents[1] / "pyproject.toml").read_text("utf-8"))["project"]
    required = [*project["dependencies"], *project["optional-dependencies"]["test"]]
    names = {re.match(r"[\w.-]+", each)[0].lower() for each in required}
    names -= set(os.environ.get("DRIFTLAB_ABSENT", "").lower().replace(",", " ").split())
    if missing := sorted(name for name in names if not list(metadata.distributions(name=name))):
        raise pytest.UsageError(
            f"not installed: {', '.join(missing)}. Run `make install` or, on a host that cannot have them, "
            f"set DRIFTLAB_ABSENT={','.join(missing)}"
        )


def pytest_runtest_setup(item):
    if item.get_closest_marker("gpu") and (obstacle := cuda_obstacle()):
        pytest.skip(obstacle)
    for (extra,) in (mark.args for mark in item.iter_markers("extra")):
        if not importlib.util.find_spec(EXTRAS[extra]):
            pytest.skip(f"needs driftlab's `{extra}` extra")


@pytest.fixture(params=["cpu", pytest.param("cuda", marks=pytest.mark.gpu)])
def backend(request):
    return request.param


@pytest.fixture(scope="session")
def data():
    """The folder of real maps and published figures."""
    if not os.environ.get("DRIFTLAB_DATA"):
        pytest.skip("DRIFTLAB_DATA does not name a folder of real data")
    return Path(os.environ["DRIFTLAB_DATA"]).resolve()
