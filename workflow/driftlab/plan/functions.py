"""The function of each rule that works on an experiment. Each is imported only when it is needed, so that
reading a study waits for no heavy library."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from driftlab.runtime.files import PathLike, write_flag


def function_of(rule: str) -> Callable[..., Any]:
    function: Callable[..., Any]
    match rule:
        case "generate_scenario":
            from driftlab.scenario.preparation import generate_scenario as function
        case "check_inputs":
            function = check_inputs
        case "build_ladder":
            from driftlab.simulation.ladders import build_ladder as function
        case "solve_speciation":
            from driftlab.simulation.solving import solve_speciation as function
        case "simulate" | "simulate_pause" | "simulate_shard":
            from driftlab.simulation.legs import simulate_leg as function
        case "summarise_experiment":
            from driftlab.simulation.sweeps import summarise as function
        case "summarise_loss":
            from driftlab.analysis.loss import summarise as function
        case "generate_zones":
            from driftlab.forecast.inputs import generate_zones as function
        case "generate_clearing":
            from driftlab.scenario.clearing import generate_clearing as function
        case "summarise_clearing":
            from driftlab.scenario.clearing_file import summarise as function
        case "generate_future":
            from driftlab.forecast.stages import generate_stages as function
        case "generate_units":
            from driftlab.planning.costing import generate_units as function
        case "choose_land":
            from driftlab.planning.choosing import choose_land as function
        case "choose_reference":
            from driftlab.planning.references import choose_reference as function
        case "summarise_plans":
            from driftlab.planning.summary import summarise as function
        case "export_plan":
            from driftlab.planning.exports import export_plan as function
        case "simulate_future":
            from driftlab.forecast.futures import simulate_future as function
        case "check_counting":
            from driftlab.plan.counting import check as function
        case "count_species":
            from driftlab.forecast.counting import count as function
        case "export_forecast_map":
            from driftlab.forecast.maps import write_geotiff as function
        case "summarise_forecast" | "summarise_forecast_zones":
            from driftlab.forecast.summary import summarise as function
        case "summarise_forecast_map":
            from driftlab.forecast.summary import gather_maps as function
        case "summarise_forecast_habitat":
            from driftlab.forecast.habitat import gather as function
        case "check_fit":
            from driftlab.fit.posterior import check as function
        case "fit_model":
            from driftlab.fit.posterior import write as function
        case "join_draws":
            from driftlab.fit.joining import join as function
        case "check_analyses":
            from driftlab.analysis.point import check as function
        case "analyse_communities":
            from driftlab.analysis.point import write as function
        case "gather_analysis":
            from driftlab.analysis.gather import gather as function
        case "check_tracing":
            from driftlab.tracing.limits import check_scenario as function
        case "trace_lineages":
            from driftlab.tracing.trace import trace as function
        case "replay_events":
            from driftlab.tracing.replay import write_replay as function
        case "replay_community":
            from driftlab.tracing.replay import write_community as function
        case "build_genealogy":
            from driftlab.tracing.trees import write as function
        case "export_runs":
            from driftlab.exports.runs import write as function
        case "export_richness_map":
            from driftlab.exports.richness_map import write as function
        case _:
            raise KeyError(rule)
    return function


def check_inputs(checks: Sequence[Mapping[str, Any]], scenarios: Any, flag: PathLike) -> None:
    """Run the checks, each a rule and its arguments. The `scenarios` were checked as they were made."""
    for check in checks:
        function_of(check["rule"])(**check["arguments"])
    write_flag(flag)
