"""The `benchmarks` section of a study."""

from typing import Annotated, Any

from pydantic import BeforeValidator

from driftlab.study.base import Section, switch
from driftlab.study.benchmarks.base import Limits, Suite
from driftlab.study.benchmarks.engine import EngineSuite
from driftlab.study.benchmarks.forecasts import ForecastsSuite
from driftlab.study.benchmarks.maps import MapsSuite
from driftlab.study.benchmarks.partition import PartitionSuite
from driftlab.study.benchmarks.plans import PlansSuite
from driftlab.study.benchmarks.search import SearchSuite
from driftlab.study.benchmarks.workflow import WorkflowSuite

SUITES: dict[str, type[Suite]] = {
    "partition": PartitionSuite,
    "search": SearchSuite,
    "engine": EngineSuite,
    "forecasts": ForecastsSuite,
    "plans": PlansSuite,
    "maps": MapsSuite,
    "workflow": WorkflowSuite,
}


def _switched(value: Any) -> Any:
    value = switch(value)
    return {} if value is True or value is None else None if value is False else value


class Benchmarks(Section):
    """A suite runs if its key is given, and not `false`. With no suite's key, a quick subset of each runs."""

    partition: Annotated[PartitionSuite | None, BeforeValidator(_switched)] = None
    """The partition kernels."""
    search: Annotated[SearchSuite | None, BeforeValidator(_switched)] = None
    """The search kernels."""
    engine: Annotated[EngineSuite | None, BeforeValidator(_switched)] = None
    """Whole simulations."""
    forecasts: Annotated[ForecastsSuite | None, BeforeValidator(_switched)] = None
    """Whole forecasts on each back end. It runs only where it is named."""
    plans: Annotated[PlansSuite | None, BeforeValidator(_switched)] = None
    """Choosing the land of a plan. It runs only where it is named."""
    maps: Annotated[MapsSuite | None, BeforeValidator(_switched)] = None
    """Coarsening and cropping a map. It runs only where it is named."""
    workflow: Annotated[WorkflowSuite | None, BeforeValidator(_switched)] = None
    """What whole commands cost. It runs only where it is named."""
    limits: Limits = Limits()
    """When the timing of a case stops."""

    def suites(self) -> dict[str, Suite]:
        if self.model_fields_set.isdisjoint(SUITES):
            return {name: suite() for name, suite in SUITES.items() if suite.BY_DEFAULT}
        return {name: suite for name in SUITES if (suite := getattr(self, name))}
