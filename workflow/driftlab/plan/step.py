"""A step: one call that reads results of earlier steps and writes its own."""

import functools
import pkgutil
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from driftlab.plan.versions import FIRST, VERSIONS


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

    name: str  # also that of its log
    rule: str  # whose jobs run it
    function: str  # as `module:name` within driftlab, so that reading the plan imports no heavy library
    arguments: Mapping[str, Any]
    settings: Any = None  # as plain data without defaults, so that a release's new keys rerun nothing
    variant: str = ""  # a further key of `VERSIONS`, where a release changes only some steps of a kind
    machine: str = ""  # for a step that measures the machine
    files: Sequence[str] = ()  # the user's
    watches: Sequence[str] = ()  # results that it reads if they are there, without asking for them
    stated: Callable[[], Any] | None = None  # the `settings` attribute of its file, if that is its own
    seconds: float = 0.2  # a guess at the time that more cores do not shorten
    apart: bool = False  # whether it needs a job to itself
    given: Mapping[str, Any] = field(
        default_factory=dict
    )  # further arguments, which are not searched for files

    def __repr__(self) -> str:
        return self.name

    @property
    def log(self) -> str:
        """Within the results folder."""
        return f"logs/{self.name}.log"

    @property
    def version(self) -> int:
        return (
            sum(VERSIONS.get(kind, FIRST) - FIRST for kind in {self.name.partition("/")[0], self.variant})
            + FIRST
        )

    @functools.cached_property
    def results(self) -> list[Result]:
        return list(_results_in(self.arguments))

    @property
    def inputs(self) -> list[str]:
        return [each for each in self.results if isinstance(each, Reads | Via)]

    @property
    def reads(self) -> list[str]:
        return [each for each in self.results if isinstance(each, Reads)]

    @property
    def outputs(self) -> list[str]:
        return [each for each in self.results if isinstance(each, Writes)]

    def imported(self) -> Callable[..., Any]:
        return pkgutil.resolve_name(f"driftlab.{self.function}")

    def perform(self, place: Callable[[Result], Any], options: Mapping[str, Any]) -> Any:
        """Call its function, with each result at its `place`."""

        def filled(value: Any) -> Any:
            if isinstance(value, Result | Option):
                return place(value) if isinstance(value, Result) else options[value]
            if type(value) is dict:  # a posterior's Draws must stay as they are
                return {key: filled(part) for key, part in value.items()}
            return [filled(part) for part in value] if isinstance(value, list) else value

        return self.imported()(**filled(self.arguments), **self.given)


# Each step comes with the stage whose target asks for it, or None if it runs only for the sake of others.
Staged = Iterator[tuple[str | None, Step]]


def _results_in(value: Any) -> Iterator[Result]:
    if isinstance(value, Result):
        yield value
    elif isinstance(value, dict | list):
        for part in value.values() if isinstance(value, dict) else value:
            yield from _results_in(part)
