"""The function of every rule: those of figures, the report and the self-checks, and else an experiment's."""

from collections.abc import Callable
from typing import Any

from driftlab.plan import functions


def function_of(rule: str) -> Callable[..., Any]:
    function: Callable[..., Any]
    match rule:
        case "check_engine":
            from driftlab.validation.suite import write_group as function
        case "judge_validation":
            from driftlab.validation.verdicts import summarise as function
        case "measure_accuracy":
            from driftlab.accuracy.machine import qualify as function
        case "summarise_accuracy":
            from driftlab.accuracy.results import summarise as function
        case "tune_suite":
            from driftlab.benchmarking.suites import tune as function
        case "time_suite":
            from driftlab.benchmarking.suites import run as function
        case "summarise_times":
            from driftlab.benchmarking.results import summarise as function
        case "plot_figure":
            from driftlab.figures.catalogue import write as function
        case "write_report":
            from driftlab.report.page import write as function
        case "require_pass":
            from driftlab.report.failures import require_pass as function
        case _:
            function = functions.function_of(rule)
    return function
