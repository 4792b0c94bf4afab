import gc
import importlib.util
import os
from pathlib import Path

import pytest
from hypothesis import settings

from driftkernels.backend import cuda_obstacle

gc.set_threshold(50_000, 20, 100)  # numba's compiler makes millions of small objects
EXTRAS = {"cuda": "numba_cuda", "slurm": "snakemake_executor_plugin_slurm"}

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=30, database=None)
settings.load_profile("seeded")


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
