"""The loss among the specialists of each type of habitat."""

import pandas as pd
import xarray as xr

from driftlab.figures import settings
from driftlab.figures.amounts import amount, telling_time, when
from driftlab.figures.error_bars import ErrorBars
from driftlab.forecast.summary import baseline_of
from driftlab.report.tables import Table
from driftlab.scenario.scenery import GENERALISTS
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import capital, listing

MOST_NAMED, MOST_OTHERS = 3, 3  # types in the sentence, and other futures in the table


def _shown(dataset: xr.Dataset) -> tuple[str, xr.Dataset, str]:
    """The first setting, its types by their loss, and the future of that loss: the baseline, or the worst."""
    ((setting, then),) = settings.split(dataset.isel(after=telling_time(dataset)), most=1)
    future = baseline_of(dataset)
    if future == UNCHANGED:
        future = then["future"].values[then["extinctions_mean"].values.argmax()]
    loss = then["type_extinctions_mean" if future == UNCHANGED else "type_excess_extinctions_mean"]
    return setting, then.sortby(-loss.sel(future=future, drop=True)), future


def in_words(dataset: xr.Dataset, bars: ErrorBars) -> list[str]:
    """The types that clearly lose species to the future, if any do."""
    setting, then, future = _shown(dataset)
    types = [then.sel(future=future).isel(type=at) for at in range(then.sizes["type"])]
    named = [
        f"“{one['type'].item()}” ({amount(one['type_excess_extinctions_mean'].item())} of "
        f"{amount(one['type_starting_richness_mean'].item())} species)"
        for one in types
        if one["type_excess_extinctions_low"] > 0 and one["type"] != GENERALISTS
    ]
    if not named:
        return []
    worst = listing(named[:MOST_NAMED])
    words = f"among the types of habitat, “{future}” costs the most {when(then)} in {worst}."
    for one in types:
        if one["type"] == GENERALISTS and one["type_excess_extinctions_low"] > 0:
            words += f" It also costs {amount(one['type_excess_extinctions_mean'].item())} generalists."
    return [f"With {setting}, {words}" if setting else capital(words)]


def table(dataset: xr.Dataset, bars: ErrorBars) -> Table:
    setting, then, future = _shown(dataset)
    others = [each for each in then["future"].values.tolist() if each not in (UNCHANGED, future)]
    rows = []
    for one in (then.isel(type=at) for at in range(then.sizes["type"])):
        own, left = one.sel(future=future), one["type_original_species"]
        today = one["type_individuals_mean"].sel(future=UNCHANGED).item()
        row = {
            "Type": one["type"].item(),
            "Species today": amount(one["type_starting_richness_mean"].item()),
            "Individuals left": f"{own['type_individuals_mean'].item() / today:.0%}" if today else "",
            "Extinct": bars.in_words(own["type_extinctions"]),
        }
        if future != UNCHANGED:
            row[f"Excess over “{UNCHANGED}”"] = bars.in_words(own["type_excess_extinctions"])
        for other in others[:MOST_OTHERS]:
            saved = left.sel(future=other, drop=True) - left.sel(future=future, drop=True)
            row[f"Saved by “{other}”"] = bars.in_words(saved)
        rows.append(row)
    caption = f"Each type's own species in “{future}” {when(then)}" + (f", with {setting}" if setting else "")
    return Table(caption, pd.DataFrame(rows), note=bars.meaning(dataset))
