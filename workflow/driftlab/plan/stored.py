"""Running a plan in this process, one step after another, with its results in files."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any

from driftlab.plan.functions import function_of
from driftlab.plan.ownership import Ownership
from driftlab.plan.status import Status
from driftlab.plan.step import Step
from driftlab.plan.steps import Plan


def bring_up_to_date(
    plan: Plan,
    asked: Sequence[Step],
    options: Mapping[str, Any],
    functions: Callable[[str], Callable[..., Any]] = function_of,
) -> list[Step]:
    """Run the steps that are due, as the workflow would, and give those that had work to do."""
    gate = plan.add_gate()
    status = Status(plan, asked)
    ownership, due = Ownership(plan, status.ledger), plan.leading_to([gate, *asked], keep=status.is_due)
    for step in due:
        ownership.refuse_to_replace(step)
    ownership.claim(plan.steps.values())
    ran = [step for step in due if status.ledger.perform(step, functions(step.rule), options)]
    ownership.clear_leftovers()
    return ran
