"""A census of a million or more is simulated on the GPU."""

import numpy as np
import pandas as pd
import pytest

from driftlab.fit import simulations
from driftlab.plan import in_memory
from driftlab.simulation import running
from driftlab.validation import fits

pytestmark = pytest.mark.gpu


@pytest.fixture
def backends(monkeypatch):
    """Those on which simulations run."""
    used, leg = [], running.Runner.leg

    def noting(runner, *arguments):
        used.append(runner.backend)
        return leg(runner, *arguments)

    monkeypatch.setattr(running.Runner, "leg", noting)
    return used


def test_a_large_census_has_the_posterior_of_ewenss_formula(backends):
    keys = {"scenario": {"kind": "non_spatial", "individuals": simulations.WORTH_A_GPU}, "speciation": 1e-4}
    abundances, priors = in_memory.result("community", **keys)["count"].values, {"speciation": [3e-5, 3e-4]}
    census = pd.DataFrame({"species": np.arange(len(abundances)), "count": abundances})
    fit = fits.fitted({"file": census}, "abundances", **keys, fit={"parameters": priors, "simulations": 200})
    exact = fits.exact_points(fits.ewens(abundances, simulations.WORTH_A_GPU), priors)
    np.testing.assert_allclose(fit["draws"].quantile(fits.POINTS, "draw").values.T, exact, rtol=0.05)
    assert len(backends) > 200 and set(backends) == {"cuda"}


def test_a_fit_to_plots_is_the_same_on_both_back_ends(backends, monkeypatch):
    monkeypatch.setattr(simulations, "WORTH_A_GPU", 1)
    scenario = {
        "kind": "infinite",
        "cell_size": 20,
        "deme": 4,
        "area": {"kind": "rectangle", "width": 15, "height": 10},
        "dispersal": {"kind": "normal", "sigma": 1.5},
    }
    keys = {"scenario": scenario, "speciation": 3e-3}
    community = in_memory.result("community", **keys)
    tables = fits.hectares(*(community[name].values for name in ("x", "y", "species", "count")), cell=20)
    fit = {"parameters": {"speciation": [1e-3, 1e-2]}, "simulations": 50}
    on_gpu, on_cpu = (fits.fitted(tables, "sites", **keys, fit=fit, backend=each) for each in ("cuda", "cpu"))
    np.testing.assert_array_equal(on_gpu["draws"], on_cpu["draws"])
    assert backends.count("cuda") > 50
