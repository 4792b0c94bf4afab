"""The report's tables, with every value as text."""

import itertools
import json
import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from driftlab.benchmarking.results import OURS
from driftlab.figures import layout, settings
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.names import capital, number

MOST_ROWS = 60
MOST_ANSWERS = 6
VERDICTS = ["pass", "fail", "not run"]


@dataclass(frozen=True)
class Table:
    caption: str
    rows: pd.DataFrame
    folded: bool = False
    note: str = ""

    @property
    def cells(self) -> list[list[str]]:
        return [[text(value) for value in row] for row in self.rows.head(MOST_ROWS).itertuples(index=False)]


def text(value: Any) -> str:
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def by_setting(
    dataset: xr.Dataset, dims: Sequence[str], columns: Mapping[str, xr.DataArray], bars: ErrorBars
) -> pd.DataFrame:
    """A row for each setting and each place along these `dims`. Columns with replicates get intervals."""
    keys = [*settings.keys_of(dataset), *dims]
    names = {settings.heading(dataset, key): (key, _names(dataset, key)) for key in settings.varied(dataset)}
    for dim in dims:
        names[dim] = dim, dataset[dim].values.tolist()
    if "after" in names and (years := layout.calendar_of(dataset)):
        names["year"] = names.pop("after")[0], years
    elif names.pop("after", None):
        times, unit = layout.times_of(dataset)
        names[f"{unit}s"] = (
            "after",
            [number(each) if each < math.inf else "long run" for each in times.tolist()],
        )
    rows = []
    for at in itertools.islice(np.ndindex(*(dataset.sizes[key] for key in keys)), MOST_ROWS + 1):
        place = dict(zip(keys, at, strict=True))
        cells = {name: column.isel(place, missing_dims="ignore") for name, column in columns.items()}
        rows.append(
            {name: texts[place[key]] for name, (key, texts) in names.items()}
            | {name: bars.in_words(cell) if cell.ndim else cell.item() for name, cell in cells.items()}
        )
    return pd.DataFrame(rows).rename(columns=capital)


def _names(dataset: xr.Dataset, key: str) -> list[str]:
    """Without units, which the heading has."""
    if dataset[key].dtype.kind in "iuf":
        return [number(each) for each in settings.values(dataset, key).tolist()]
    return settings.texts(dataset, key)


def verdicts(summary: xr.Dataset, by: list[str], details: list[str]) -> list[Table]:
    """The verdicts counted `by` some columns, and the `details` of each row that failed."""
    rows = summary[list(dict.fromkeys([*by, *details, "verdict"]))].to_dataframe()
    counts = pd.crosstab([rows[name] for name in by], rows["verdict"]).reindex(columns=VERDICTS, fill_value=0)
    failed = rows.loc[rows["verdict"] == "fail", [*details, "verdict"]]
    verdicts = Table("Verdicts", counts.reset_index())
    return [Table("Failed checks", failed), verdicts] if len(failed) else [verdicts]


def benchmarks(summary: xr.Dataset) -> list[Table]:
    rows = summary.drop_dims("sample").to_dataframe()
    timed = rows[rows["status"] == "timed"]
    where = ["suite", "kernel", "backend", "device"]
    rivals = timed[(timed["implementation"] != OURS) & timed["relative_time"].notna()]
    ratios = rivals.groupby([*where, "implementation"], sort=False)["relative_time"]
    ratios = ratios.agg(cases="size", least="min", median="median", most="max").reset_index()
    ours = timed[timed["implementation"] == OURS].assign(
        rate=lambda found: [
            "" if math.isnan(rate) else f"{rate:.3g} {unit}"
            for rate, unit in zip(found["items_per_second"], found["unit"], strict=True)
        ]
    )
    names = {"rate": "each second", "ceiling_share": "share of ceiling", "implementation": "rival"}
    absent = rows.loc[rows["status"] == "not run", ["suite", "implementation", "backend", "note"]]
    tables = [
        Table("A rival's time as a multiple of driftlab's", ratios.rename(columns=names)),
        Table(
            "Times", ours[[*where, "case", "seconds", "rate", "ceiling_share"]].rename(columns=names), True
        ),
        Table("Not run", absent.drop_duplicates(), True),
    ]
    return [table for table in tables if len(table.rows)]


def provenance(files: Mapping[str, Mapping[str, Any]], results: str) -> list[Table]:
    """From the attributes of each file."""
    keys = ["backend", "device", "driver", "seed", "stream_version", "format_version"]
    origins = [{"file": name} | {key: str(each[key]) for key in keys} for name, each in files.items()]

    def gathered(attribute: str) -> list[tuple[str, str]]:
        return sorted({pair for each in files.values() for pair in json.loads(each[attribute]).items()})

    inputs = [pair for pair in gathered("input_checksums") if not pair[0].startswith(f"{results}/")]
    tables = [
        Table("Where each result was computed", pd.DataFrame(origins)),
        Table("Input files", pd.DataFrame(inputs, columns=["file", "SHA-256"])),
        Table("Software", pd.DataFrame(gathered("package_versions"), columns=["package", "version"])),
    ]
    return [table for table in tables if len(table.rows)]
