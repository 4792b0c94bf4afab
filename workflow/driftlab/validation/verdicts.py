"""From comparisons to the verdicts of results/validation/summary.nc."""

import math
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr
from scipy import special

from driftlab.runtime import artefacts
from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike

PLANTED = "planted fault"
PUBLISHED = "published"
PUBLISHED_SDS = 4.0
MEANINGS = {
    "check": "what the engine is compared with",
    "case": "what was simulated",
    "quantity": "what was measured",
    "at": "position on a curve: abundance, offset, generations or, for published results, speciation",
    "replicates": "runs compared",
    "expected": "the exact, reference or published value",
    "observed": "the simulated value",
    "standard_error": "of observed - expected; for published results, their SD between runs",
    "z": "the difference as a standard normal score",
    "limit": "the largest |z| that passes; a planted fault passes by exceeding it",
    "verdict": "pass, fail or not run",
    "source": "who published the expected value",
}


def with_limit(rows: pd.DataFrame, false_alarm_rate: float) -> pd.DataFrame:
    """Share the false alarms among the rows that can raise one. Bonferroni's bound needs no independence."""
    chancy = (rows["standard_error"] > 0) & (rows["check"] != PLANTED)
    return rows.assign(limit=-special.ndtri(false_alarm_rate / (2 * max(1, chancy.sum()))), source="")


def judged(rows: pd.DataFrame) -> pd.DataFrame:
    passes = np.where(
        rows["check"] == PLANTED, rows["z"].abs() > rows["limit"], rows["z"].abs() <= rows["limit"]
    )
    return rows.assign(verdict=np.select([rows["expected"].isna(), passes], ["not run", "pass"], "fail"))


def published_rows(name: str, published: Mapping[str, Any], summary: xr.Dataset) -> Iterator[dict[str, Any]]:
    for result in published["richness"]:
        runs = summary["richness"].sel({"speciation": result["speciation"], **result["at"]})
        observed = float(runs.mean())
        yield {
            "check": PUBLISHED,
            "case": ", ".join([name, *(f"{key} = {_brief(value)}" for key, value in result["at"].items())]),
            "quantity": "richness",
            "at": result["speciation"],
            "replicates": runs.size,
            "expected": result["mean"],
            "observed": observed,
            "standard_error": result["sd"],
            "z": (observed - result["mean"]) / result["sd"],
            "limit": PUBLISHED_SDS,
            "source": published["source"],
        }


def _brief(value: float | str) -> str:
    return value if isinstance(value, str) else f"{value:.12g}"


def summarise(
    groups: Sequence[PathLike],
    settings: Mapping[str, Any],
    experiments: Sequence[PathLike],
    published: Mapping[str, Mapping[str, Any]],
    netcdf: PathLike,
    csv: PathLike,
) -> None:
    """Judge the suite's `groups`, and the summaries of the `experiments` that have `published` results."""
    datasets = [artefacts.read(path) for path in [*groups, *experiments]]
    tables = [
        pd.DataFrame(published_rows(name, results, summary))
        for (name, results), summary in zip(published.items(), datasets[len(groups) :], strict=True)
    ]
    if groups:
        suite = pd.concat(each.to_dataframe() for each in datasets[: len(groups)])
        tables.insert(0, with_limit(suite, settings["false_alarm_rate"]))
    rows = judged(pd.concat(tables, ignore_index=True))[list(MEANINGS)]
    _report(rows)
    origin = artefacts.provenance(
        "validation",
        {**settings, "published": published},
        inputs=[*groups, *experiments],
        seed=settings["seed"],
    )
    origin |= {key: datasets[0].attrs[key] for key in artefacts.WHERE_SIMULATED}
    artefacts.write(artefacts.of_table(rows, MEANINGS), netcdf, origin)
    artefacts.write_csv(rows, csv)


def _report(rows: pd.DataFrame) -> None:
    log.info(", ".join(f"{count} {verdict}" for verdict, count in rows["verdict"].value_counts().items()))
    for row in rows[rows["verdict"] == "fail"].itertuples():
        at = "" if math.isnan(row.at) else f" at {row.at:g}"
        log.warning(
            f"validation failed: {row.check}, {row.case}: {row.quantity}{at} is {row.observed:.6g}, "
            f"against {row.expected:.6g} (z = {row.z:.1f}, limit {row.limit:.1f})"
        )
