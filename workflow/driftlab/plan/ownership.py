"""Which files in a results folder are driftlab's. It replaces no others, and clears away its own old ones."""

import os
import re
from collections.abc import Iterable
from pathlib import Path

from driftlab.plan.ledger import Ledger, files_of
from driftlab.plan.step import Scratch, Step
from driftlab.plan.steps import Plan
from driftlab.runtime.errors import InputError

IN_A_POINT = re.compile(r"(?:figures/)?experiments/([^/]+(?:/sweep/\w+)?)/.*")


class Ownership:
    """A file is driftlab's if a record names it, or if it came along with results that have no records."""

    def __init__(self, plan: Plan, ledger: Ledger) -> None:
        self.plan, self.ledger, self._records = plan, ledger, ledger.records()
        self._recorded = {result for each in self._records.values() for result in each.get("outputs", {})}

    def refuse_to_replace(self, step: Step) -> None:
        """Stop if a file that somebody else wrote lies where this step would write."""
        stores = [each for each in step.results if isinstance(each, Scratch) and each.endswith(".nc")]
        if step.name in self._records or step.machine or step.watches:
            stores = []  # it has used them before, or they are other machines' and are only read
        for result in [*step.outputs, *stores]:
            if (files := self._files(result)) and not self._is_ours(result, step):
                raise InputError(
                    f"{files[0]} was not written by driftlab, and a result would replace it; "
                    "move it, or give the study another `results`"
                )

    def claim(self, steps: Iterable[Step]) -> None:
        """Record the files that are driftlab's by other signs, before a run removes those signs."""
        for step in (step for step in steps if step.name not in self._records):
            if ours := [each for each in step.outputs if self._files(each) and self._is_ours(each, step)]:
                self.ledger.write(step.name, {"outputs": dict.fromkeys(ours)})

    def leftovers(self) -> list[str]:
        """The names of steps that the study's experiments had before.

        Other experiments and other points of a sweep stay, so that they can come and go.
        """
        points = self.plan.loaded.points
        folders = {*points, *(name + point.subfolder for name in points for point in points[name])}
        steps = self.plan.steps.values()
        in_use = {each for step in steps for each in self._records.get(step.name, {}).get("via", [])}
        read = {file for step in steps for file in step.files}
        in_use |= {os.path.relpath(file, self.plan.results) for file in read}

        def is_left(result: str) -> bool:
            place = IN_A_POINT.fullmatch(result)
            return bool(place and place[1] in folders and result not in in_use)

        return [
            name
            for name, record in self._records.items()
            if name not in self.plan.steps and all(map(is_left, record.get("outputs") or [""]))
        ]

    def clear_leftovers(self) -> None:
        for name in self.leftovers():
            for result, size in self._records.pop(name)["outputs"].items():
                if result not in self.plan.maker:
                    self.ledger.remove(result, size)
            self.ledger.forget(name)

    def _files(self, result: str) -> list[Path]:
        return files_of(Path(self.ledger.path(result)))

    def _is_ours(self, result: str, step: Step) -> bool:
        if result in self._recorded or Path(result).name.startswith("."):
            return True
        if result.endswith(".nc"):
            return self._has_provenance(result)
        if result.endswith(".html") and b"driftlab" not in Path(self.ledger.path(result)).read_bytes():
            return False
        # A table, picture or page says too little of itself, so it goes with the results that it shows.
        shown = [each for each in [*step.outputs, *step.reads, *step.watches] if each.endswith(".nc")]
        return any(each not in self._recorded and self._has_provenance(each) for each in shown)

    def _has_provenance(self, result: str) -> bool:
        if not self._files(result):
            return False
        import netCDF4

        try:
            with netCDF4.Dataset(self.ledger.path(result)) as file:
                return {"kind", "format_version", "stream_version"} <= set(file.ncattrs())
        except OSError:
            return False
