"""Running a study's accuracy checks on this machine."""

import os
from collections.abc import Mapping
from dataclasses import fields
from typing import Any

import numpy as np
import pandas as pd

from driftkernels.backend import cuda_obstacle, device_name, driver_version, resolve
from driftkernels.mathfn.row import Row
from driftkernels.mathfn.screen import BIN_EDGES
from driftlab.accuracy import results, tasks, worst_cases
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import PathLike
from driftlab.study.accuracy import Accuracy


def qualify(given: Mapping[str, Any], asked: str, files: Mapping[str, str], output: PathLike) -> None:
    """Write this machine's file. `files` has the path under each key that names one."""
    for key, path in files.items():
        if not os.path.isfile(path):
            raise InputError(f"accuracy.{key}: there is no file {path}; check the path")
    settings, backend = Accuracy.model_validate(given), resolve(asked)
    no_gpu = "the study's backend is cpu" if asked == "cpu" else cuda_obstacle()
    cases = worst_cases.read(files.get("worst_cases")).assign(measured_ulp=np.nan)
    planned = tasks.planned(settings, worst_cases.by_function(cases))
    if not planned:
        raise InputError("accuracy: these `functions` and `types` leave nothing to check; name some")

    rows: list[Row] = []
    for task, outcome in zip(planned, tasks.outcomes(planned, no_gpu), strict=True):
        rows += outcome.rows
        _report(outcome)
        if isinstance(task, tasks.MeasureFunction) and task.backend == "cuda" and outcome.known_errors:
            chosen = (cases.function == task.name) & (cases["dtype"] == task.dtype)
            cases.loc[chosen, "measured_ulp"] = outcome.known_errors

    table = pd.DataFrame({field.name: [getattr(row, field.name) for row in rows] for field in fields(Row)})
    ran = {"cpu", backend}
    table["device"] = [device_name(row.backend) if row.backend in ran else "none" for row in rows]
    table["driver"] = [driver_version(row.backend) if row.backend in ran else "none" for row in rows]
    stored = artefacts.of_table(table, results.ROWS)
    published = artefacts.of_table(cases, results.CASES, "case")
    stored.update({f"{results.CASE_PREFIX}{name}": column for name, column in published.items()})
    stored["histogram"] = ("row", "ulp"), np.stack(list(table.histogram)), {"long_name": "results by error"}
    stored["ulp"] = "ulp", BIN_EDGES, {"long_name": "upper edge of the bin, in units of the last place"}
    made = artefacts.provenance(
        results.KIND, given, inputs=files.values(), seed=settings.seed, backend=backend
    )
    artefacts.write(stored, output, made)


def _report(outcome: tasks.Outcome) -> None:
    for row in outcome.rows:
        name = f"{row.function} in {row.dtype} on {row.backend}"
        if row.verdict == "fail":
            log.warning("%s fails its bound of %d steps: %s", name, row.bound, row.note or row.worst_input)
        else:
            log.info("%s: %s, %.4f ULP, %.1f s", name, row.verdict, row.max_ulp, outcome.seconds)
