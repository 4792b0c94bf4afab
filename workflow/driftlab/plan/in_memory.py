"""Running a plan in this process, with its results in memory."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import xarray as xr

from driftkernels.backend import resolve
from driftlab.plan.functions import function_of
from driftlab.plan.step import Result, Scratch, Step
from driftlab.plan.steps import Plan
from driftlab.runtime import artefacts
from driftlab.runtime.files import InMemory
from driftlab.simulation.community import Community, communities
from driftlab.study.load import StudyFile, check_posterior
from driftlab.study.model import Study
from driftlab.study.sweep import Point, points

NAME = "experiment"
FOLDER = f"experiments/{NAME}"


def plan_of(found: list[Point], results: str = "results") -> Plan:
    """The plan of a study that has just the experiment with these points."""
    check_posterior("posterior", found, {})
    return Plan(
        StudyFile(
            Study(results=results).model_copy(update={"experiments": {NAME: found[0].experiment}}),
            {NAME: found},
        )
    )


def options(backend: str, memory_gb: float | None) -> dict[str, Any]:
    if backend != "auto":
        resolve(backend)
    return {"backend": backend, "memory_gb": memory_gb}


class Held(dict[str, InMemory]):
    """Results by their paths."""

    def perform(self, step: Step, options: Mapping[str, Any]) -> None:
        step.perform(function_of(step.rule), self._place, options)

    def _place(self, result: Result) -> InMemory | None:
        return None if isinstance(result, Scratch) else self.setdefault(result, InMemory(result))


def performed(steps: list[Step], options: Mapping[str, Any]) -> Iterator[InMemory]:
    """Run the steps in turn, and give each result once no later step needs it."""
    readers, held = Counter(result for step in steps for result in step.inputs), Held()
    for step in steps:
        held.perform(step, options)
        readers.subtract(step.inputs)
        for result in dict.fromkeys([*step.inputs, *step.outputs]):
            if not readers[result]:
                yield held.pop(result)


def results(
    found: list[Point], stems: Sequence[str], backend: str, memory_gb: float | None = None
) -> dict[str, xr.Dataset]:
    """Some of an experiment's results, by stem and in that order. Only the steps that they need are run."""
    plan, files = plan_of(found), {f"{FOLDER}/{stem}.nc": stem for stem in stems}
    made = performed(plan.leading_to([plan.maker[each] for each in files]), options(backend, memory_gb))
    read = {files[each.name]: artefacts.read(each) for each in made if each.name in files}
    return {stem: read[stem] for stem in stems}


def _result(stem: str, found: list[Point], backend: str, memory_gb: float | None) -> xr.Dataset:
    if stem in ("summary", "community"):
        found = [Point(point.experiment.alone(stem == "community"), point.coordinates) for point in found]
    return results(found, [stem], backend, memory_gb)[stem]


def result(stem: str, *, backend: str = "auto", **experiment: Any) -> xr.Dataset:
    """One of an experiment's results, such as `forecast`."""
    return _result(stem, points(experiment), backend, None)


def summary(found: list[Point], backend: str, memory_gb: float | None) -> xr.Dataset:
    """It needs no communities, so none are kept."""
    dataset = _result("summary", found, backend, memory_gb)
    settings = artefacts.settings_of(dataset) | {"community": found[0].experiment.community}
    return dataset.assign_attrs(settings=json.dumps(settings, sort_keys=True, ensure_ascii=False))


def simulate(*, backend: str = "auto", memory_gb: float | None = None, **experiment: Any) -> xr.Dataset:
    return summary(points(experiment), backend, memory_gb)


def simulate_communities(
    *, backend: str = "auto", memory_gb: float | None = None, **experiment: Any
) -> list[tuple[int, float, Community]]:
    """The replicate, speciation probability and community of each run of an experiment with no sweep."""
    if experiment.get("sweep"):
        raise ValueError("simulate_communities takes no `sweep`; call it once for each value")
    return list(communities(_result("community", points(experiment), backend, memory_gb)))
