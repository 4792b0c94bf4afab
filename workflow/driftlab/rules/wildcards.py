"""Which values the wildcards of a rule may take, so that it offers only the files that the study makes."""

import re
from collections import defaultdict

from driftlab.plan.steps import Plan

NOTHING = dict.fromkeys(("case", "experiment", "group", "suite"), "(?!)")  # for a rule with no steps


def constraints(plan: Plan, rule: str, variant: str) -> dict[str, str]:
    """A regular expression for each wildcard."""
    values: dict[str, set[str]] = defaultdict(set)
    every_case: set[str] = set()
    for step in plan.steps.values():
        if step.rule in (rule, "generate_scenario"):
            every_case.update(step.wildcards.values())
        if step.rule == rule and step.variant == variant:
            for name, value in step.wildcards.items():
                values[name].add(value)
    # Where only some points of a sweep have such a step, another rule may write that file for the rest.
    contested = set(map(_with_any_point, every_case - values.get("case", set())))

    def pattern(value: str) -> str:
        return re.escape(value) if _with_any_point(value) in contested else _with_any_point(value)

    return NOTHING | {name: "|".join(sorted(set(map(pattern, each)))) for name, each in values.items()}


def _with_any_point(value: str) -> str:
    """Snakemake is slow with a pattern that lists thousands of points or draws."""
    return re.sub(r"(?<=/)(sweep|draws)/\w+", r"\1/[0-9a-f]+", re.escape(value))
