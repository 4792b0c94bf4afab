"""The version of each rule's result. Raise one when a release changes that result, and only then:
the rule is run again for every user, and so is what follows from it."""

from driftkernels import STREAM_VERSION, multiscale

# A rule that is not listed has version 1.
VERSIONS = {
    "generate_scenario": 6,
    "generate_future": 2,
    "generate_zones": 2,
    "simulate_future": 2,
    "count_species": 5,
    "build_ladder": multiscale.VERSION,
    "simulate": STREAM_VERSION,
    "simulate_pause": STREAM_VERSION,
    "simulate_shard": STREAM_VERSION,
    "fit_model": STREAM_VERSION + 2,
    "join_draws": 2,
    "analyse_communities": 2,
    "summarise_forecast": 2,
    "summarise_forecast_zones": 2,
    "summarise_loss": 2,
    "check_engine": 2,
    "write_report": 5,
}
