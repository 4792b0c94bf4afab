"""A forecast in a sentence and in tables."""

import math

import pandas as pd
import xarray as xr

from driftlab.figures import settings
from driftlab.figures.amounts import amount, may_be_chance, telling_time, when
from driftlab.figures.error_bars import ErrorBars
from driftlab.forecast.summary import baseline_of
from driftlab.report import tables
from driftlab.report.tables import Table
from driftlab.simulation.replicates import drawn_keys
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import capital

MOST_SETTINGS, MOST_FUTURES = 3, 8  # in the answer
CHANCE = "may be chance"
HALVED = 0.5


def in_words(dataset: xr.Dataset, bars: ErrorBars) -> list[str]:
    """The answer: one sentence for each setting, or for a few."""
    then = dataset.isel(after=telling_time(dataset))
    return [
        f"With {setting}, {_sentence(one, bars)}" if setting else capital(_sentence(one, bars))
        for setting, one in settings.split(then, most=MOST_SETTINGS)
    ]


def _sentence(then: xr.Dataset, bars: ErrorBars) -> str:
    """Of one setting at one time: what the baseline loses, and how the other futures differ from it."""
    baseline, today = baseline_of(then), amount(then["starting_richness_mean"].item())
    gone = "gone from the area (local extinctions)" if then.attrs["scope"] == "local" else "extinct"
    runs = then["extinctions"].sel(future=baseline)
    lost, more = (bars.in_words(runs), " more") if runs.any() else ("none", "")
    words = f"of today's {today} species, {lost} are {gone} {when(then)}"
    if baseline == UNCHANGED:
        words += " if nothing changes"
    else:
        anyway = amount(then["extinctions_mean"].sel(future=UNCHANGED).item())
        words += f" in “{baseline}”, against {anyway} if nothing changes"
    others = then.drop_sel(future=[UNCHANGED, baseline]).sel(against=baseline)
    if not others.sizes["future"]:
        return f"{words}."
    least, most = others["saved_mean"].min().item(), others["saved_mean"].max().item()
    if others.sizes["future"] == 1:
        one = others.isel(future=0)
        saved = _saved(then, one["future"].item(), baseline)
        effect = (
            f"saves {bars.in_words(saved)} of them" if most > 0 else f"loses {bars.in_words(-saved)}{more}"
        )
        doubt = f", which {CHANCE}" if saved.any() and may_be_chance(one, "saved") else ""
        return f"{words}; “{one['future'].item()}” {effect}{doubt}."
    if least == most == 0:
        return f"{words}; the other futures make no difference."
    if least >= 0:
        return f"{words}; the other futures save {_span(least, most)} of them."
    if most <= 0:
        return f"{words}; the other futures lose {_span(-most, -least)}{more}."
    return f"{words}; the other futures range from saving {amount(most)} to losing {amount(-least)}{more}."


def _span(least: float, most: float) -> str:
    return " to ".join(dict.fromkeys([amount(least), amount(most)]))


def _saved(dataset: xr.Dataset, future: str, against: str) -> xr.DataArray:
    kept = dataset["original_species"]
    return kept.sel(future=future, drop=True) - kept.sel(future=against, drop=True)


def exhaustion(clearings: xr.Dataset | None) -> list[str]:
    """A sentence for each future whose clearing runs out of habitat."""
    years = {} if clearings is None else clearings["exhausted"].to_series().dropna().to_dict()
    return [
        f"In “{future}”, all the habitat that clearing may take is gone by {math.ceil(year)}, so it stops."
        for future, year in years.items()
    ]


def answer(dataset: xr.Dataset, bars: ErrorBars) -> Table | None:
    """Each future beside the baseline. The first losses and the last show how many come late."""
    if dataset.sizes["future"] == 1:
        return None
    if "years" in dataset.coords and dataset["years"].ndim > 1:  # settings then share only the generations
        dataset = dataset.drop_vars(["years", "year"], errors="ignore")
    baseline, time = baseline_of(dataset), telling_time(dataset)
    futures = list(dict.fromkeys([baseline, *dataset["future"].values.tolist()[1:], UNCHANGED]))
    differs = dataset["excess_extinctions"].transpose("after", ...)
    first = next((at for at in range(time) if differs[at].any()), time)
    gone = "Locally extinct" if dataset.attrs["scope"] == "local" else "Extinct"
    rows = []
    for setting, one in settings.split(dataset, most=MOST_SETTINGS):
        then = one.isel(after=time)
        for future in futures[:MOST_FUTURES]:
            row = {"Setting": setting} if setting else {}
            row["Future"] = future
            for at in dict.fromkeys([first, time, dataset.sizes["after"] - 1]):
                moment = one.sel(future=future).isel(after=at)
                row[f"{gone} {when(moment)}"] = bars.in_words(moment["extinctions"])
            row[f"Saved against “{baseline}” {when(then)}"] = (
                "baseline" if future == baseline else _difference(then, future, baseline, bars)
            )
            if "declined" in then:  # results of 0.1 have none
                halved = then["declined"].sel(future=future, decline=HALVED)
                row[f"Halved or gone {when(then)}"] = bars.in_words(halved)
            rows.append(row)
    return Table("Today's species in each future", pd.DataFrame(rows))


def _difference(then: xr.Dataset, future: str, against: str, bars: ErrorBars) -> str:
    saved = _saved(then, future, against)
    doubtful = saved.any() and may_be_chance(then.sel(future=future, against=against), "saved")
    return f"{bars.in_words(saved)}, which {CHANCE}" if doubtful else bars.in_words(saved)


def remarks(dataset: xr.Dataset, bars: ErrorBars) -> list[str]:
    """How to read the answer, and whether the best future is clearly the best."""
    then, found = dataset.isel(after=telling_time(dataset)), []
    choices = then.drop_sel(future=[UNCHANGED, baseline_of(dataset)])
    if choices.sizes["future"] > 1 and settings.count(dataset) == 1:
        ((_, one),) = settings.split(then)
        means = one["original_species_mean"].sel(future=choices["future"])
        best, second = means["future"].sortby(-means).values.tolist()[:2]
        lead = _difference(one, best, second, bars)
        found.append(f"The lead of “{best}” over the next best, “{second}”, is {lead}.")
    table = answer(dataset, bars)
    if any(CHANCE in text for text in [*found, *(table.rows.values.ravel() if table else [])]):
        found.append(
            "More `replicates` would tell these means from 0."
            if drawn_keys(dataset)
            else "More `replicates` would tell differences from chance."
        )
    if dataset.sizes["future"] > MOST_FUTURES or settings.count(dataset) > MOST_SETTINGS:
        found.append("The result files have the other futures and settings.")
    return found


def table(dataset: xr.Dataset, bars: ErrorBars) -> Table:
    zones, local = "zone" in dataset.dims, "local " if dataset.attrs["scope"] == "local" else ""
    columns = {
        "individuals": dataset["individuals_mean"].round().astype(int),
        "today's species left": dataset["original_species"],
        f"{local}extinctions": dataset["extinctions"],
        f"excess over “{UNCHANGED}”": dataset["excess_extinctions"],
    }
    if "declined" in dataset:
        columns["halved or gone"] = dataset["declined"].sel(decline=HALVED, drop=True)
    if (dataset["richness"] != dataset["original_species"]).any():
        columns["all species, with new ones"] = dataset["richness"]
    rows = tables.by_setting(dataset, [*(["zone"] if zones else []), "future", "after"], columns, bars)
    return Table(f"Species in each {'zone' if zones else 'future'}", rows, zones, bars.meaning(dataset))
