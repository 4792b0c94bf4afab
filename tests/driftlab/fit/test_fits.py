"""Whole fits, their stored simulations, and experiments that take their draws."""

import json

import numpy as np
import pytest
import xarray as xr
from tests.driftlab.maps import making
from tests.workflow.running import due, run_here

import driftlab
from driftlab.figures.amounts import estimate
from driftlab.figures.error_bars import ErrorBars
from driftlab.fit import simulations
from driftlab.fit.model import PRIOR, Model
from driftlab.fit.wording import in_words
from driftlab.plan import in_memory
from driftlab.report import forecast as forecast_report
from driftlab.runtime.errors import InputError
from driftlab.simulation.replicates import intervals
from driftlab.study.load import load
from driftlab.study.sweep import points
from driftlab.validation import fits

POND = {"kind": "non_spatial", "individuals": 400}
NEUTRAL = np.array([110, 71, 52, 38, 30, 22, 17, 13, 10, 8, 6, 5, 4, 3, 2, 2, 2, 1, 1, 1, 1, 1])
WOOD = {"kind": "map", "habitat": np.full((6, 6), 10), "dispersal": {"kind": "normal", "sigma": 1}}


def keys(folder, abundances=NEUTRAL, simulations=50, **parameters):
    (folder / "list.csv").write_text(
        "species,count\n" + "".join(f"s{at},{n}\n" for at, n in enumerate(abundances))
    )
    return {
        "scenario": POND,
        "speciation": 0.01,
        "observed": {"file": str(folder / "list.csv"), "layout": "abundances"},
        "fit": {"parameters": {"speciation": [1e-3, 0.2]} | parameters, "simulations": simulations},
    }


@pytest.fixture(scope="module")
def tree(tmp_path_factory):
    return driftlab.run_experiment(**keys(tmp_path_factory.mktemp("fit"), simulations=400), backend="cpu")


def test_the_posterior_of_a_pond_is_that_of_ewens(tree):
    draws = tree["fit/posterior"]["speciation"]
    (exact,) = fits.exact_points(fits.ewens(NEUTRAL, 400), {"speciation": [1e-3, 0.2]})
    # A mean over 66 neighbouring simulations has an error of 4%, and the ends have their own.
    assert draws.dims == ("chain", "draw") and np.quantile(draws, fits.POINTS) == pytest.approx(
        exact, rel=0.15
    )
    assert json.loads(tree["fit"].attrs["warnings"]) == []
    assert in_words(tree["fit"].to_dataset())[0].startswith(
        f"The census gives ν = {np.median(draws):.3g} (90% credible interval "
    )


@pytest.mark.parametrize("name, panels", [("fit_checks", 2), ("fit_coverage", 2)])
def test_figures_of_a_fit(tree, name, panels):
    assert len(getattr(driftlab.plot, name)(tree).axes) == panels


def test_a_spatial_fit_finds_the_dispersal_of_a_simulated_plot_and_shows_it_in_metres():
    area, kernel = {"kind": "rectangle", "width": 10, "height": 10}, {"kind": "normal", "sigma": 1.0}
    plane = {"kind": "infinite", "cell_size": 20, "deme": 10, "area": area, "dispersal": kernel}
    plot = {"scenario": plane, "speciation": 1e-5, "engine": "multiscale", "backend": "cpu"}
    ((*_, census),) = in_memory.simulate_communities(**plot)
    priors = {"speciation": [1e-6, 1e-3], fits.SIGMA: [0.4, 3]}
    fit = fits.fitted(
        fits.hectares(*census, cell=20), "sites", **plot, fit={"parameters": priors, "simulations": 100}
    )
    assert 0.6 < fit["low"].sel(key=fits.SIGMA) < 1 < fit["high"].sel(key=fits.SIGMA) < 1.7
    assert f"σ = {20 * fit['median'].sel(key=fits.SIGMA).item():.3g} m" in in_words(fit)[0]
    tree = xr.DataTree.from_dict({"fit": fit})
    assert driftlab.plot.fit(tree).axes[2].get_ylabel() == "Dispersal distance σ (m)"
    assert driftlab.plot.fit_checks(tree).axes[1].get_xlabel() == "Distance between sites (m)"


def test_a_known_share_of_generalists_is_found_from_sites_of_two_types(tmp_path):
    share, stripes = "scenario.types.generalists", np.tile([1, 1, 2, 2], (4, 2))
    files = [
        {"file": making.tiff(tmp_path / f"{at}.tif", each.astype(np.uint8), (100, 0, 0, 0, -100, 400))}
        for at, each in enumerate([stripes, 0 * stripes + 1])
    ]
    types = {"map": files[0], "generalists": 0.5}
    wood = {
        "scenario": WOOD | {"habitat": files[1] | {"per_hectare": 100}, "types": types},
        "speciation": 0.01,
    }
    ((*_, census),) = in_memory.simulate_communities(**wood, backend="cpu")
    tables = fits.hectares(census.x * fits.HECTARE, (3 - census.y) * fits.HECTARE, *census[2:], cell=20)
    wood["fit"] = {"parameters": {share: [0.05, 1]}, "simulations": 80}
    fit = fits.fitted(tables, "sites", **wood, backend="cpu").sel(key=share)
    assert 0.35 < fit["low"] < fit["high"] < 0.7 and "kinship across types" in fit["statistic"]
    wood["scenario"]["types"] = types | {"map": files[1]}
    with pytest.raises(InputError, match="tells them apart"):
        fits.fitted(tables, "sites", **wood, backend="cpu")


def test_etiennes_formula_is_ewenss_where_everybody_is_an_immigrant():
    speciation = np.array([1e-3, 1e-2, 0.1])
    found = fits.etienne(NEUTRAL, 400, 400)(speciation, np.array([1 - 1e-7]))[:, 0]
    assert np.diff(found) == pytest.approx(np.diff(fits.ewens(NEUTRAL, 400)(speciation)), abs=0.01)


def test_etiennes_formula_for_two_of_a_kind():
    theta, immigrants = 100 * 0.2 / 0.8, 10 * 0.3 / 0.7
    found = np.exp(fits.etienne(np.array([2]), 10, 100)(np.array([0.2]), np.array([0.3]))).item()
    assert found == pytest.approx((1 + immigrants / (1 + theta)) / (1 + immigrants))


def test_warnings_name_an_edge_a_key_that_does_nothing_and_data_that_the_model_cannot_make(tmp_path, caplog):
    asked = keys(tmp_path, [10] * 40, 100, speciation=[1e-3, 0.015], **{"history.0.before": [1e8, 1e9]})
    fit = driftlab.run_experiment(**asked, history=[{"before": 1e8, "individuals": 400}], backend="cpu")[
        "fit"
    ]
    said = " ".join(json.loads(fit.attrs["warnings"]))
    for words in (
        "`speciation` leans on the upper edge",
        "`history.0.before` is not identified",
        "cannot make",
    ):
        assert words in said and words in caplog.text
    assert "`speciation` is not identified" not in said


def test_simulations_survive_an_interruption_and_are_reused_until_the_model_changes(tmp_path, monkeypatch):
    def model(**changes):
        return Model(points(keys(tmp_path) | changes)[0].experiment)

    numbers, simulate, store = [], Model.simulate, tmp_path / "stored.nc"
    whole = simulations.across_the_prior(model(), 12, None, "cpu")[1]

    def counted(self, shares, stream, number, backend):
        numbers.append(number)
        if numbers == list(range(6)):
            assert xr.load_dataset(store).sizes["simulation"] == 5  # as a kill would leave it
            raise KeyboardInterrupt
        return simulate(self, shares, stream, number, backend)

    monkeypatch.setattr(Model, "simulate", counted)
    monkeypatch.setenv("DRIFTLAB_CHECKPOINT_SECONDS", "0")
    with pytest.raises(KeyboardInterrupt):
        simulations.across_the_prior(model(), 8, store, "cpu")
    for count in 8, 12, 10:
        assert (
            simulations.across_the_prior(model(speciation=count / 100), count, store, "cpu")[1]
            == whole[:count]
        ).all()
    assert numbers[6:] == list(range(5, 12))
    for changes in {"seed": 1}, {"scenario": POND | {"individuals": 500}}:
        numbers.clear()
        simulations.across_the_prior(model(**changes), 2, store, "cpu")
        assert numbers == [0, 1]


def test_workers_give_the_same_simulations(tmp_path, monkeypatch):
    model, shares = Model(points(keys(tmp_path))[0].experiment), np.linspace(0, 1, 8)[:, None]
    here = list(simulations.measured(model, shares, PRIOR, 0, "cpu"))
    monkeypatch.setattr(simulations, "WORTH_WORKERS", -1)
    with simulations.threads.limit(2):
        assert np.array_equal(here, list(simulations.measured(model, shares, PRIOR, 0, "cpu")))


def test_a_study_carries_its_fit_into_another_experiment_and_reruns_only_what_changes(tmp_path):
    lake = {"posterior": "pond", "scenario": POND | {"individuals": 50}, "replicates": 2}
    study = {"backend": "cpu", "experiments": {"lake": lake, "pond": keys(tmp_path)}}
    run_here(tmp_path, study, "experiments")
    results = driftlab.open_results(tmp_path / "results")["experiments"]
    posterior = xr.load_dataset(tmp_path / "results/experiments/pond/fit.nc", group="posterior")
    assert posterior.equals(results["pond/fit/posterior"].to_dataset(inherit=False))
    assert (results["lake/summary"]["drawn_speciation"] == posterior["speciation"].values[0, :2]).all()
    assert due(tmp_path, study, "experiments") == []
    lake["replicates"] = 3
    assert [name for name in due(tmp_path, study, "experiments") if name.startswith(("simulate", "fit"))] == [
        "simulate/lake/draws/2"
    ]
    keys(tmp_path, NEUTRAL[1:])
    assert {"fit_model/pond", "simulate/lake/draws/0"} <= set(due(tmp_path, study, "experiments"))


def test_each_replicate_of_a_forecast_has_its_own_draw():
    draws = {"speciation": [1, 1e-9, 1e-9, 1e-9], "scenario.dispersal.sigma": [1, 0, 1, 0]}
    forecast = {"after": [0, 50], "futures": {"halved": {"habitat": WOOD["habitat"] * (np.arange(6) < 3)}}}
    tree = driftlab.run_experiment(
        scenario=WOOD,
        speciation=0.1,
        replicates=4,
        posterior=draws,
        forecast=forecast,
        analyses=["octaves"],
        backend="cpu",
    )
    found = tree["forecast"].to_dataset().isel(speciation=0)
    # All differ; each cell keeps to itself; all are one.
    assert tree["summary"]["richness"].values.ravel().tolist() == [360, 36, 1, 36]
    assert found["starting_richness"].values.tolist() == [360, 36, 1, 36]
    assert tree["analyses/octaves"]["species"].sum("octave").values.ravel().tolist() == [360, 36, 1, 36]
    assert found["original_species"].sel(future="halved", after=50).values.tolist() == [0, 18, 1, 18]
    assert tree["forecast_map"]["endemism"].sum() == pytest.approx(433 / 4)
    assert np.isnan(found["starting_richness_most"])  # four draws give no 95% interval
    lost = found["extinctions"].isel(after=-1, future=0).values
    half = estimate(lost.mean(), *np.interp([1.25, 3.75], [1, 2, 3, 4], np.sort(lost)))
    last = tree["forecast"].to_dataset().isel(after=[-1])
    assert half in forecast_report.in_words(last, ErrorBars(level=50))[0]


def test_the_range_of_39_draws_is_their_95_per_cent_interval():
    runs = xr.DataArray(np.arange(39.0), {"drawn_speciation": ("replicate", np.ones(39))}, "replicate")
    found = intervals("lost", "", runs)
    assert [found["lost_least"].item(), found["lost_most"].item()] == pytest.approx([0, 38])


def as_released(fit):
    """The first release stored only the warnings and each key's units."""
    return fit.to_dataset().drop_attrs(deep=False).assign_attrs(kind="fit", warnings=fit.attrs["warnings"])


FORMS = {
    "node": lambda fit: fit,
    "group": lambda fit: fit["posterior"],
    "dataset": lambda fit: fit.to_dataset(),
    "thinned group": lambda fit: fit["posterior"].to_dataset(inherit=False).isel(draw=slice(9)),
    "released": as_released,
}


@pytest.fixture(scope="module")
def misfit(tmp_path_factory):
    """Forty equally common species are no neutral community."""
    return driftlab.run_experiment(**keys(tmp_path_factory.mktemp("even"), [10] * 40), backend="cpu")["fit"]


@pytest.mark.parametrize("form", FORMS)
def test_a_misfit_stops_a_forecast_in_any_form_of_its_posterior(misfit, form):
    with pytest.raises(InputError, match="cannot make such data.*`accept_misfit: true`"):
        driftlab.run_experiment(scenario=POND, posterior=FORMS[form](misfit), forecast={"after": [0]})


def test_an_accepted_misfit_marks_every_result_and_a_sound_fit_none(misfit, tree):
    less = WOOD["habitat"] // 2
    asked = {"scenario": WOOD, "replicates": 2, "analyses": ["octaves", "richness_map"], "backend": "cpu"}
    asked |= {"forecast": {"after": [0, 2], "futures": {"less": {"habitat": less}}}}
    results = driftlab.run_experiment(**asked, posterior=misfit, accept_misfit=True, loss={"baseline": less})
    for name in [
        "summary",
        "community",
        "forecast",
        "forecast_map",
        "loss",
        "analyses/octaves",
        "analyses/richness_map",
    ]:
        assert "cannot make such data" in results[name].attrs["misfit"], name
        assert results[name]["misfit_sd"] == round(float(abs(misfit["z"]).max()), 1), name
    assert "misses its census" in driftlab.plot.forecast(results).get_supxlabel().replace("\n", " ")
    assert "misfit" not in driftlab.run_experiment(**asked, posterior=tree["fit"])["forecast"].attrs


def test_a_study_forecasts_from_a_misfit_only_while_it_accepts_that(tmp_path):
    lake = {"posterior": "pond", "scenario": POND}
    study = {"backend": "cpu", "experiments": {"lake": lake, "pond": keys(tmp_path, [10] * 40)}}
    run_here(tmp_path, study, "experiments")
    lake |= {"forecast": {"after": [0]}}
    with pytest.raises(InputError, match="accept_misfit"):
        run_here(tmp_path, study, "forecast")
    lake["accept_misfit"] = True
    run_here(tmp_path, study, "forecast")
    assert "misfit_sd" in (tmp_path / "results/experiments/lake/forecast.csv").read_text()


def plane(cell_size, units):
    area, kernel = (
        {"kind": "rectangle", "width": 5, "height": 5},
        {"kind": "normal", "sigma": 1, "units": units},
    )
    return {"kind": "infinite", "cell_size": cell_size, "deme": 16, "area": area, "dispersal": kernel}


@pytest.fixture(scope="module", params=["m", "cells"])
def of_sigma(request, tmp_path_factory):
    asked = keys(tmp_path_factory.mktemp("sigma")) | {"scenario": plane(10, request.param)}
    asked["fit"]["parameters"] = {fits.SIGMA: [1, 30]}
    return request.param, driftlab.run_experiment(**asked, backend="cpu")["fit"]


@pytest.mark.parametrize("form", FORMS)
def test_a_fitted_distance_keeps_its_length(of_sigma, form):
    def used(*scenario):
        return driftlab.simulate(scenario=plane(*scenario), speciation=0.1, posterior=FORMS[form](fit))

    units, fit = of_sigma
    drawn = used(10 if units == "cells" else 25, units)[f"drawn_{fits.SIGMA}"]
    assert drawn.item() == fit["draws"].values[0, 0] and drawn.attrs["units"] == units
    with pytest.raises(InputError, match=f"is in {units} in its fit"):
        used(10, "m" if units == "cells" else "cells")
    if units == "cells":
        with pytest.raises(InputError, match="fitted in cells of 10 m, and these have 25 m"):
            used(25, units)


def test_replicates_at_equal_draws_are_independent_and_a_tree_may_stand_for_the_name(tree):
    equal = driftlab.simulate(
        scenario=POND, speciation=0.5, replicates=3, posterior={"speciation": [0.1] * 3}
    )
    assert len(set(equal["fingerprint"].values.ravel())) == 3
    drawn = driftlab.simulate(scenario=POND, replicates=2, posterior=tree["fit"])
    assert (drawn["drawn_speciation"].values == tree["fit/posterior"]["speciation"].values[0, :2]).all()


def test_speciation_may_be_left_out_only_where_the_draws_give_it():
    pond = {"scenario": POND, "replicates": 2, "posterior": {"speciation": ["1e-1", 0.3]}}
    stated, left_out = driftlab.simulate(**pond, speciation=0.9), driftlab.simulate(**pond)
    assert left_out["fingerprint"].equals(stated["fingerprint"])
    with pytest.raises(InputError, match="speciation: this key is missing"):
        driftlab.simulate(**pond | {"posterior": {"scenario.individuals": [5, 6]}})


SIGMA = {"scenario.dispersal.sigma": [1, 2]}
IN_METRES = WOOD | {"dispersal": {"kind": "normal", "sigma": 1, "units": "m"}}


@pytest.mark.parametrize(
    "fitted, taking, message",
    [
        ({"observed": None}, {}, "needs a census"),
        ({"fit": None}, {}, "serves a `fit`"),
        ({"fit": {"parameters": {"speciaton": [0.1, 0.2]}}}, {}, "no key `speciaton`.*speciation"),
        ({"fit": {"parameters": {"speciation": [0.2, 0.1]}}}, {}, "lower value first"),
        ({"fit": {"parameters": {"replicates": [1, 9]}}}, {}, "cannot be fitted"),
        ({"fit": {"parameters": {"scenario.kind": [1, 9]}}}, {}, "is no number"),
        ({"sweep": {"seed": [1, 2]}}, {}, "has no sweep"),
        (
            {"observed": {"file": "a.csv", "layout": "abundances", "extent": [1, 1]}},
            {},
            "`extent` has no meaning",
        ),
        ({}, {"posterior": "pnod"}, "no experiment with a `fit`.*pond"),
        ({}, {"speciation": [0.1, 0.2]}, "only one value"),
        ({}, {"replicates": 2001}, "2,000 draws"),
        ({}, {"genealogy": True}, "cannot be combined with `posterior`"),
        ({"scenario": WOOD, "fit": {"parameters": SIGMA}}, {}, "no key `scenario.dispersal.sigma`"),
        (
            {"scenario": WOOD, "fit": {"parameters": SIGMA}},
            {"scenario": IN_METRES},
            "in cells in `pond`, and in m here",
        ),
    ],
)
def test_mistakes_in_a_study(tmp_path, fitted, taking, message):
    lake = {"scenario": POND, "speciation": 0.1, "posterior": "pond"}
    with pytest.raises(InputError, match=message):
        load(changes={"experiments": {"pond": keys(tmp_path) | fitted, "lake": lake | taking}})


def test_a_prior_that_leaves_a_keys_range_is_refused_before_any_simulation(tmp_path):
    with pytest.raises(InputError, match="at speciation = 2"):
        driftlab.run_experiment(**keys(tmp_path, speciation=[0.1, 2]))


@pytest.mark.parametrize("form", FORMS)
def test_a_far_larger_landscape_takes_no_speciation_from_the_posterior(tree, form):
    posterior = FORMS[form](tree["fit"])
    assert (
        "drawn_speciation"
        in driftlab.simulate(scenario=POND | {"individuals": 8000}, posterior=posterior).coords
    )
    with pytest.raises(InputError, match="has 100 times the individuals.*`richness`"):
        driftlab.simulate(
            scenario=POND | {"individuals": 40_000}, posterior=posterior, sample={"fraction": 0.1}
        )
