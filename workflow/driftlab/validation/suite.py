"""Running one job's share of a suite."""

import time
from collections.abc import Iterator, Mapping
from typing import Any

import pandas as pd

from driftkernels.backend import Backend, resolve
from driftlab.runtime import artefacts
from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike
from driftlab.validation.cases import CASES
from driftlab.validation.faults import FAULTS
from driftlab.validation.trial import Trial
from driftlab.validation.verdicts import MEANINGS, PLANTED


def run_group(group: str, replicates: int, seed: int, backend: Backend) -> pd.DataFrame:
    """A row for each comparison of a group's cases, and one for each fault that is planted in them."""
    return pd.DataFrame(_rows(group, replicates, seed, backend))


def _rows(group: str, replicates: int, seed: int, backend: Backend) -> Iterator[dict[str, Any]]:
    for case in CASES[group]:
        started = time.perf_counter()
        trial = Trial(case, replicates, seed, backend)
        for check in case.checks:
            for comparison in check(trial):
                yield {"case": case.name, **comparison._asdict()}
        for fault in FAULTS:
            if fault.case.name == case.name:
                found = fault.check(Trial(case, replicates, seed, backend, fault.simulated))
                clearest = max(found, key=lambda comparison: abs(comparison.z))._replace(check=PLANTED)
                yield {"case": fault.simulated.name, **clearest._asdict()}
        log.info("%s: %.1f s", case.name, time.perf_counter() - started)


def write_group(group: str, settings: Mapping[str, Any], backend: str, path: PathLike) -> None:
    used = resolve(backend)
    rows = run_group(group, settings["replicates"], settings["seed"], used)
    origin = artefacts.provenance(
        "comparisons", {"group": group, **settings}, seed=settings["seed"], backend=used
    )
    artefacts.write(artefacts.of_table(rows, MEANINGS), path, origin)
