"""The version of each kind of step. Raise one when a release changes that step's result, and only then:
the step is run again for every user, and so is what follows from it."""

from driftkernels import STREAM_VERSION, multiscale

FIRST = 1  # of every kind that is not listed

# By the first part of a step's name.
VERSIONS = {
    "generate_scenario": 2,
    "generate_future": 2,
    "generate_zones": 2,
    "summarise_loss": 2,
    "ground_areas_and_masks": 3,  # scenarios that depend on a map's projection or on its cells with no data
    "build_ladder": multiscale.VERSION,
    "simulate": STREAM_VERSION,
    "fit_model": 2,
    "check_fit": 2,
    "check_analyses": 2,
    "analyse_communities": 2,
    "gather_analyses": 2,
    "join_draws": 2,
    "check_engine": 2,
    "draw": 2,
    "write_report": 2,
}
