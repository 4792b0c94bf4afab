"""The inputs of the rules, flagged so that Snakemake runs what the ledger finds due, whatever files' dates.

Every job has one input that is written anew at each start. It is `ancient` unless the job's sources have
changed, and so is each result that is not going to change. Only for a file that another rule makes do dates
count. So Snakemake may start a job that has nothing to do, but never leaves out one that has.
"""

import functools
import os
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from snakemake.io import ancient
from snakemake.ioflags import before_update

from driftlab.plan.ledger import digest, files_of
from driftlab.plan.status import Status
from driftlab.plan.step import Step, results_in
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import atomic


def stamp_of(results: str) -> str:
    return f".snakemake/driftlab/{digest(results)[:8]}/settings_or_inputs_changed"


def renew_stamp(results: str) -> None:
    """With other content too, since Snakemake overlooks a small file whose checksum is the same."""
    with atomic(stamp_of(results)) as temporary:
        temporary.write_text(secrets.token_hex(8))


class Inputs:
    """`made` gives the path under which another rule makes a file, or None if none does.

    `own` are the outputs of the user's rules that this run asks for.
    """

    def __init__(self, status: Status, made: Callable[[str], str | None], own: Sequence[str]) -> None:
        self.status, self.plan, self.ledger, self.made = status, status.plan, status.ledger, made
        self._own = {os.path.abspath(path): path for path in own}
        self.hangs_on_other_rules = functools.cache(self._hangs_on_other_rules)

    def of(self, step: Step, arguments: Sequence[str]) -> dict[str, Any]:
        """The results in these arguments of a step, what it watches, the user's files, and the stamp."""
        named = {key: self._results(step, key) for key in arguments}
        stamp = stamp_of(self.plan.results)
        # Snakemake knows by itself whether a result that is simply gone is needed.
        is_there = any(os.path.exists(self.ledger.path(result)) for result in step.outputs)
        due = self.status.is_due(step) and (is_there or self._changes(step))
        further = {"watched": self._watched(step), "user_files": self._files(step)}
        return named | further | {"stamp": stamp if due else ancient(stamp)}

    def result(self, result: str) -> str:
        path, maker = self.ledger.path(result), self.plan.maker[result]
        if self.status.plotting_only and maker not in self.status.wanted:
            return _as_it_is(path)
        return path if self._changes(maker) or self.hangs_on_other_rules(maker) else ancient(path)

    def _changes(self, step: Step) -> bool:
        return step in self.status.forced or self.status.is_outdated(step)

    def _hangs_on_other_rules(self, step: Step) -> bool:
        """Whether it follows from a file that another rule makes, which may yet change in this run."""
        files = [part for file in step.files for part in self.ledger.parts(file)]
        earlier = [*self.plan.before(step), *self.status.awaited(step)]
        return any(
            [*map(self.made, files), *self._own_watched(step), *map(self.hangs_on_other_rules, earlier)]
        )

    def _results(self, step: Step, argument: str) -> list[str]:
        named = dict.fromkeys(results_in(step.arguments.get(argument)))
        results = [each for each in named if each in self.plan.maker]
        if argument != "earlier" or self.status.is_due(step) or self.hangs_on_other_rules(step):
            return list(map(self.result, results))
        # It keeps the shards and pauses that it was made from, since others would give the same.
        kept = []
        for result in self.ledger.record(step.name).get("via", results):
            if os.path.exists(path := self.ledger.path(result)):
                stands = result in results and not self.status.is_due(self.plan.maker[result])
                kept.append(ancient(path) if stands else _as_it_is(path))
        return kept

    def _watched(self, step: Step) -> list[str]:
        """Those that are there count too, since Snakemake would rerun a job whose inputs vary by target."""
        awaited = set(self.status.awaited(step))
        results = step.watches
        if step.rule == "write_report":
            shown = [*self.plan.staged(), self.plan.steps["check_inputs"]]
            results = [*(each.outputs[0] for each in shown), *results]
        found = []
        for result in (result for result in dict.fromkeys(results) if result not in step.inputs):
            path = self.ledger.path(result)
            if self.plan.maker.get(result) in awaited:
                found.append(self.result(result))
            elif own := self._own.get(os.path.abspath(path)):
                found.append(own)
            elif not result.endswith(".json") and os.path.exists(path):
                found.append(_as_it_is(path))
        return found

    def _own_watched(self, step: Step) -> list[str]:
        watched = (os.path.abspath(self.ledger.path(result)) for result in step.watches)
        return [path for path in watched if path in self._own] if self._own else []

    def _files(self, step: Step) -> list[str]:
        """A file that is missing is left to the job, since Snakemake would then keep its stale result.

        So is one that is dated in the future, for which Snakemake would fail the job.
        """
        found = []
        for file in step.files:
            for part in [file] if self.made(file) else self.ledger.parts(file):
                if made := self.made(part):
                    found.append(made)
                elif os.path.exists(part) and os.path.getmtime(part) <= time.time() and "{" not in part:
                    found.append(ancient(part))
        return found

    def redate(self, step: Step) -> None:
        """Date its results before the stamp. A clock that was wrong could make them look newer for good."""
        before = os.path.getmtime(stamp_of(self.plan.results)) - 0.01
        for result in map(self.ledger.path, step.outputs):
            path = f"{result}/.snakemake_timestamp" if os.path.isdir(result) else result
            if os.path.exists(path) and os.path.getmtime(path) >= before:
                os.utime(path, (before - 2, before - 2))

    def refuse_to_delete(self, step: Step) -> None:
        """Snakemake deletes a folder with all that is in it."""
        if not any(word.startswith("--delete-a") for word in sys.argv):
            return
        for folder in (Path(path) for path in map(self.ledger.path, step.outputs) if os.path.isdir(path)):
            for file in sorted(set(folder.iterdir()) - {*files_of(folder), folder / ".snakemake_timestamp"}):
                raise InputError(f"{file} was not written by driftlab, and would go with its folder; move it")


def _as_it_is(path: str) -> str:
    """An input that no rule is to make anew."""
    return ancient(before_update(path))
