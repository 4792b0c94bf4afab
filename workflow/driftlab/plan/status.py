"""Which steps of a plan are due, as far as the ledger can tell before anything is run."""

from collections.abc import Callable, Sequence

from driftlab.plan.ledger import Ledger
from driftlab.plan.step import Step
from driftlab.plan.steps import Plan


class Status:
    """`asked` are the steps that the targets name. With `plotting_only`, results are taken as they are."""

    def __init__(self, plan: Plan, asked: Sequence[Step], plotting_only: bool = False) -> None:
        self.plan, self.asked, self.plotting_only = plan, asked, plotting_only
        self.wanted = set(asked if plotting_only else plan.leading_to(asked))
        self.ledger = Ledger(plan.results, {result: step.name for result, step in plan.maker.items()})
        self.forced: set[Step] = set()
        self._outdated: dict[Step, bool] = {}

    def force(self, is_named: Callable[[Step], bool]) -> None:
        """Have these steps run whatever the ledger says, and all that follow from them."""
        for step in self.plan.leading_to(self.plan.steps.values()):
            if is_named(step) or not self.forced.isdisjoint(self.plan.before(step)):
                self.forced.add(step)

    def is_outdated(self, step: Step) -> bool:
        """Whether what it stored last, if anything, is not what the study now asks for."""
        if step not in self._outdated:
            self._outdated[step] = (
                any(self.is_outdated(self.plan.maker[result]) for result in step.reads)
                or any(map(self.is_due, self.awaited(step)))
                or not self.ledger.agrees(step, absent_files=self.plotting_only)
            )
        return self._outdated[step]

    def is_due(self, step: Step) -> bool:
        """Whether it is outdated or forced, or an output is missing or has another size."""
        if self.plotting_only and step.rule == "plot_figure":
            outdated = not self.ledger.agrees(step)
        else:
            outdated = self.is_outdated(step)
        return outdated or step in self.forced or not self.ledger.is_whole(step)

    def awaited(self, step: Step) -> list[Step]:
        """The steps of this run whose results it watches. The report also shows the warnings of all."""
        if step.rule == "write_report":
            return list(self.asked)
        makers = dict.fromkeys(map(self.plan.maker.get, step.watches))
        return [maker for maker in makers if maker and maker in self.wanted]
