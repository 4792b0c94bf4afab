"""Results that came without a record: those of the first release, and copies made without hidden files.

Each netCDF file states its settings and the checksums of its inputs, so it is judged by those.
"""

import contextlib
import json
import math
import os
from pathlib import PurePath
from typing import Any

from driftlab.plan.fits import DRAWS
from driftlab.plan.ledger import Ledger
from driftlab.plan.step import Step
from driftlab.plan.versions import FIRST
from driftlab.runtime import machine
from driftlab.runtime.errors import InputError

# The files of these steps do not state all of their settings, so they are made again.
UNTOLD = (
    "draw/",
    "write_report",
    "generate_future",
    "generate_zones",
    "simulate_future",
    "count_species",
    "fit_model",
    "join_draws",
)


def adopt(step: Step, ledger: Ledger) -> None:
    """Record the step as done if its files are those that it would write."""
    paths = [ledger.path(result) for result in step.outputs]
    if not paths or step.name.startswith(UNTOLD) or DRAWS in step.name or not all(map(os.path.exists, paths)):
        return
    sources: dict[str, Any] = {**ledger.sources(step), "version": FIRST}
    if None in sources["reads"].values():
        return
    identity = None
    if netcdf := [path for path in paths if path.endswith(".nc")]:
        import netCDF4

        try:
            for path in netcdf:
                with netCDF4.Dataset(path) as file:
                    if not (_same_inputs(step, file, ledger) and _same_settings(step, file)):
                        return
                    identity = file.identity if file.kind == "scenario" else None
        except (OSError, AttributeError, KeyError, IndexError):
            return
    elif any(_date(ledger.path(each)) > min(map(_date, paths)) for each in step.reads):
        return  # an export has only its date to show
    with contextlib.suppress(InputError):  # where the folder is read-only, they count for this run
        ledger.note(step, sources, identity)


def _date(path: str) -> float:
    return os.path.getmtime(path) if os.path.exists(path) else math.inf


def _same_inputs(step: Step, file: Any, ledger: Ledger) -> bool:
    stored: dict[str, str] = json.loads(file.input_checksums)
    inputs = {"statistics": step.reads[:1], "lineages": step.inputs}.get(file.kind, step.reads)
    paths = [*step.files, *map(ledger.path, inputs)]
    # A user's file that is gone may be back by the time that it is needed.
    expected = [ledger.checksum(path) for path in paths if path not in step.files or os.path.exists(path)]
    if step.rule != "summarise_results":
        return set(expected) <= set(stored.values())
    # A summary must have no further points either.
    paths += [path for path in map(ledger.path, step.watches) if path not in paths]
    names = {PurePath(path).name for path in paths}
    gathered = [checksum for path, checksum in stored.items() if PurePath(path).name in names]
    return gathered == [ledger.checksum(path) for path in dict.fromkeys(paths)]


def _same_settings(step: Step, file: Any) -> bool:
    if step.machine and machine.slug([file.device]) not in step.machine:
        return False
    if step.stated:
        stored = json.loads(file.settings)
        brief, whole = json.loads(json.dumps([step.settings, step.stated()], default=repr))
        # Keys that a later release added are not stored, and must be at their defaults.
        return _within(brief, stored) and _within(
            {key: stored[key] for key in stored if key != "group"}, whole
        )
    if file.kind == "events":
        return bool(file.holds == step.settings)
    if file.kind == "loss":
        after = sorted(math.inf if time == "equilibrium" else float(time) for time in step.settings["times"])
        lengths = set(step.settings["years"])
        years = [length * time for length in lengths if length for time in after]
        return list(file["after"][:]) == after and years == list(
            file["years"][:].ravel() if "years" in file.variables else []
        )
    return True


def _within(part: Any, whole: Any) -> bool:
    if isinstance(part, dict) and isinstance(whole, dict):
        return all(key in whole and _within(value, whole[key]) for key, value in part.items())
    if isinstance(part, list) and isinstance(whole, list):
        return len(part) == len(whole) and all(map(_within, part, whole))
    return bool(part == whole)
