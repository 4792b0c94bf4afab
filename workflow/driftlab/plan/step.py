"""A step: one call that reads results of earlier steps and writes its own. Snakemake runs each as a job."""

import functools
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftlab.plan.versions import VERSIONS
from driftlab.runtime import logs


class Result(str):
    """A file, by its path within the results folder. One with no suffix is a folder."""


class Reads(Result):
    """An input, on which the step's result depends."""


class Via(Result):
    """An input that is only a stage on the way, such as a shard. Another would give the same result."""


class Writes(Result):
    """An output."""


class Scratch(Result):
    """A place that the step looks after by itself, such as its checkpoint."""


class Option(str):
    """An argument that changes no result, and that whoever runs the step supplies."""


BACKEND, MEMORY_GB = Option("backend"), Option("memory_gb")


@dataclass(frozen=True, eq=False)
class Step:
    """Its `version`, `settings`, `machine`, `files`, `watches` and what it `Reads` decide its result."""

    rule: str  # in workflow/rules; it also chooses the function
    wildcards: Mapping[str, str]  # of that rule
    arguments: Mapping[str, Any]  # of that function
    settings: Any = None  # as plain data without defaults, so that a release's new keys rerun nothing
    variant: str = ""  # where a rule has several forms, for steps with different outputs
    simulates: bool = False  # whether it follows the lineages of the scenario that it reads first
    maps: int = 1  # for which it builds tables, where its replicates differ in their landscapes
    machine: str = ""  # for a step that measures the machine
    files: Sequence[str] = ()  # the user's
    watches: Sequence[str] = ()  # results that it reads if they are there, without asking for them
    given: Mapping[str, Any] = field(default_factory=dict)  # further arguments, not searched for results

    def __repr__(self) -> str:
        return self.name

    @functools.cached_property
    def name(self) -> str:
        return "/".join([self.rule, *self.wildcards.values()])

    @property
    def experiment(self) -> str:
        """The name of the one that it belongs to, if any."""
        return self.wildcards.get("experiment") or self.wildcards.get("case", "").partition("/")[0]

    @property
    def log(self) -> str:
        """Within the results folder."""
        return f"logs/{self.name}.log"

    @property
    def version(self) -> int:
        return VERSIONS.get(self.rule, 1)

    @functools.cached_property
    def results(self) -> list[Result]:
        return list(results_in(self.arguments))

    @functools.cached_property
    def inputs(self) -> list[str]:
        return [each for each in self.results if isinstance(each, Reads | Via)]

    @functools.cached_property
    def reads(self) -> list[str]:
        return [each for each in self.results if isinstance(each, Reads)]

    @functools.cached_property
    def outputs(self) -> list[str]:
        return [each for each in self.results if isinstance(each, Writes)]

    def perform(
        self, function: Callable[..., Any], place: Callable[[Result], Any], options: Mapping[str, Any]
    ) -> tuple[Any, logs.Notes]:
        """Call its function, with each result at its `place`. Gives what that returned, and what it noted."""

        def filled(value: Any) -> Any:
            if isinstance(value, Result | Option):
                return place(value) if isinstance(value, Result) else options[value]
            if type(value) is dict:  # a posterior's Draws must stay as they are
                return {key: filled(part) for key, part in value.items()}
            return [filled(part) for part in value] if isinstance(value, list) else value

        with logs.noting() as notes:
            return function(**filled(self.arguments), **self.given), notes


# Each step comes with the stage whose target asks for it, or None if it runs only for the sake of others.
Staged = Iterator[tuple[str | None, Step]]


def results_in(value: Any) -> Iterator[Result]:
    """Every result that an argument names, however deep."""
    if isinstance(value, Result):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from results_in(part)
