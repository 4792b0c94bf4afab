"""The report's tables, with every value as text."""

import json
import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import pandas as pd
import xarray as xr

from driftlab.benchmarking.results import OURS

NET_LOSS = (
    "Net loss compares the richness of separate simulations, so new species offset extinct ones. In the long "
    "run it can be a gain, as the model lets every fragment breed species of its own. It is no count of "
    "extinctions: `forecast` gives those."
)
MOST_ROWS = 60
MOST_ANSWERS = 6
VERDICTS = ["pass", "fail", "not run"]


@dataclass(frozen=True)
class Table:
    caption: str
    rows: pd.DataFrame
    folded: bool = False

    @property
    def cells(self) -> list[list[str]]:
        return [[text(value) for value in row] for row in self.rows.head(MOST_ROWS).itertuples(index=False)]


def text(value: Any) -> str:
    if not isinstance(value, float):
        return f"{value:,}" if type(value) is int else str(value)
    if math.isnan(value):
        return ""
    return f"{value:,.0f}" if 1000 <= abs(value) < 1e15 else f"{value:.4g}"


def settings_of(dataset: xr.Dataset) -> list[str]:
    return ["speciation", *json.loads(dataset.attrs["swept"])]


def diversity(summary: xr.Dataset) -> Table:
    keys, count = settings_of(summary), summary.sizes["replicate"]
    means = summary[["richness", "singletons", "shannon", "simpson"]].mean("replicate")
    means["individuals"] = summary["individuals"].isel(replicate=0, drop=True)
    means["SD"] = summary["richness"].std("replicate", ddof=1) if count > 1 else math.nan
    rows = means.to_dataframe(keys).reset_index()
    names = {"richness": "species", "shannon": "Shannon (nats)", "simpson": "Simpson"}
    columns = [*keys, "individuals", "richness", *["SD"] * (count > 1), "singletons", "shannon", "simpson"]
    over = f"means over {count:,} replicates" if count > 1 else "one replicate"
    return Table(f"Diversity at equilibrium: {over}", rows[columns].rename(columns=names))


def estimates(rows: pd.DataFrame, name: str, form: str) -> list[str]:
    return [
        format(mean, form) + f" ({low:{form}} to {high:{form}})" * bool(low < high)
        for mean, low, high in rows[[f"{name}_mean", f"{name}_low", f"{name}_high"]].to_numpy()
    ]


def loss(dataset: xr.Dataset) -> Table:
    keys = settings_of(dataset)
    found = dataset.drop_dims("replicate").to_dataframe([*keys, "after"]).reset_index()

    times = {"generations": found["after"]} | ({"years": found["years"]} if "years" in found else {})
    columns = {name: values.replace(math.inf, "equilibrium") for name, values in times.items()} | {
        "species before": found["baseline_richness_mean"],
        "species left": found["richness_mean"],
        "net share lost": estimates(found, "fraction_lost", ".1%"),
        "extinction debt": estimates(found, "extinction_debt", ",.1f"),
    }
    caption = "Species after the loss: means over replicates, with their 95% confidence intervals"
    return Table(caption, found[keys].assign(**columns))


def loss_in_words(dataset: xr.Dataset) -> list[str]:
    """A sentence for each setting, if there are few."""
    keys = settings_of(dataset)
    varied = [key for key in keys if dataset.sizes[key] > 1]
    found = dataset.drop_dims("replicate").to_dataframe([*keys, "after"]).reset_index()
    sentences = []
    for _, rows in found.groupby(keys, sort=False):
        first = rows.astype(object).iloc[0]
        setting = ", ".join(f"{key} = {text(first[key])}" for key in varied)
        change = first["individuals"] / first["baseline_individuals"] - 1
        ends = rows.iloc[sorted({0, len(rows) - 1})]
        shares = [
            f"{abs(share):.0%} {'fewer' if share >= 0 else 'more'} species {_when(after)}"
            for share, after in ends[["fraction_lost_mean", "after"]].to_numpy()
        ]
        sentence = (
            f"with {abs(change):.0%} {'fewer' if change <= 0 else 'more'} individuals, the net change is "
        )
        sentence = f"At {setting}, {sentence}" if setting else sentence.capitalize()
        sentences.append(f"{sentence}{' and '.join(shares)}.")
    return sentences if len(sentences) <= MOST_ANSWERS else []


def _when(after: float) -> str:
    return {0: "at once", math.inf: "in the long run"}.get(after, f"after {text(float(after))} generations")


def verdicts(summary: xr.Dataset, by: list[str], details: list[str]) -> list[Table]:
    """The verdicts counted `by` some columns, and the `details` of each row that failed."""
    rows = summary[list(dict.fromkeys([*by, *details, "verdict"]))].to_dataframe()
    counts = pd.crosstab([rows[name] for name in by], rows["verdict"]).reindex(columns=VERDICTS, fill_value=0)
    failed = rows.loc[rows["verdict"] == "fail", [*details, "verdict"]]
    return [Table("Failed checks", failed)] * bool(len(failed)) + [Table("Verdicts", counts.reset_index())]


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
        Table("Software", pd.DataFrame(gathered("package_versions"), columns=["package", "version"]), True),
    ]
    return [table for table in tables if len(table.rows)]
