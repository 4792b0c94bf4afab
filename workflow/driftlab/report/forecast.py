"""A forecast in words and as a table."""

import math

import xarray as xr

from driftlab.figures import layout, settings
from driftlab.figures.amounts import amount, may_be_chance, when
from driftlab.figures.error_bars import ErrorBars
from driftlab.report import tables
from driftlab.report.tables import MOST_ANSWERS, Table
from driftlab.simulation.replicates import drawn_keys
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import capital, counted

CHANCE = ", which may be chance"
EXCESS = (
    "A future's cost is its extinctions beyond those of the unchanged landscape. Species drift to extinction "
    "there too, so a cost can shrink with time without any species coming back."
)


def in_words(dataset: xr.Dataset, bars: ErrorBars) -> list[str]:
    """The answer for each setting, or for a few."""
    chosen = settings.split(dataset, most=max(1, MOST_ANSWERS // max(1, dataset.sizes["future"] - 1)))
    return [
        f"With {setting}, {each}" if setting else capital(each)
        for setting, one in chosen
        for each in _answers(one, bars)
    ]


def remarks(dataset: xr.Dataset, answers: list[str]) -> list[str]:
    """How to read these answers."""
    futures = dataset.sizes["future"] - 1
    found = [EXCESS] if futures else []
    if futures > MOST_ANSWERS or settings.count(dataset) > MOST_ANSWERS // max(1, futures):
        found.append("The result files have the other futures and settings.")
    if any(CHANCE in each for each in answers):
        found.append(
            "More `replicates` would tell these means from 0."
            if drawn_keys(dataset)
            else "More `replicates` would tell differences from chance."
        )
    return found


def _answers(one: xr.Dataset, bars: ErrorBars) -> list[str]:
    """Each future's own toll comes first, since many extinctions happen whatever is done."""
    futures = [name for name in one["future"].values.tolist() if name != UNCHANGED][:MOST_ANSWERS]
    today, local = amount(one["starting_richness_mean"].item()), one.attrs["scope"] == "local"
    species = f"of today's {today} species" + (" in the sampled area" if local else "")
    answers = []
    for future in futures:
        line = one.sel(future=future)
        toll = _course(
            line, "excess_extinctions", line["excess_extinctions"], ("costs", "saves"), species, bars
        )
        answers.append(f"the future “{future}” {toll}.{_half_paid(line)}")
    kept = one["original_species"]
    ranked = sorted(futures, key=lambda name: kept.sel(future=name).sum().item())
    pairs = [(ranked[0], better) for better in ranked[1:]] + ([tuple(ranked[-2:])] if len(ranked) > 2 else [])
    for worse, better in pairs:
        runs = kept.sel(future=better, drop=True) - kept.sel(future=worse, drop=True)
        pair = one.sel(future=better, against=worse)
        clear = bool(_clear_times(pair, "saved"))
        saved = _course(
            pair, "saved", runs, ("saves", "costs") if clear else ("differs by",) * 2, "species", bars
        )
        answers.append(f"against “{worse}”, “{better}” {saved}.")
    control = one.sel(future=UNCHANGED).isel(after=-1)
    gone = "are gone from the sampled area (local extinctions)" if local else "are extinct"
    lost = bars.in_words(control["extinctions"])
    return [*answers, f"if nothing changes, {lost} of today's {today} species {gone} {when(control)}."]


def _clear_times(line: xr.Dataset, name: str) -> list[int]:
    """Those at which a difference is beyond chance."""
    return [at for at in range(line.sizes["after"]) if not may_be_chance(line.isel(after=at), name)]


def _course(
    line: xr.Dataset, name: str, runs: xr.DataArray, verbs: tuple[str, ...], what: str, bars: ErrorBars
) -> str:
    """A difference at the last time, and before that at its clear peak: in the end, all species go anyway."""
    means, last, clear = line[f"{name}_mean"].values, line.sizes["after"] - 1, _clear_times(line, name)
    peak = max(clear[::-1], key=lambda at: abs(means[at]), default=last)
    clauses = []
    for at in sorted({peak, last}):
        then, differences, negative = line.isel(after=at), runs.isel(after=at), bool(means[at] < 0)
        if not differences.any():
            clauses.append(f"made no difference in any replicate {when(then)}")
            continue
        size = bars.in_words(-differences if negative else differences)
        said = at != peak and negative == (means[peak] < 0)
        words = size if said else f"{verbs[negative]} {size} {what}"
        clauses.append(f"{words} {when(then)}{CHANCE * (at not in clear)}")
    return ", and ".join(clauses)


def _half_paid(line: xr.Dataset) -> str:
    half, peak = line["half_excess_after"].item(), line["excess_extinctions_mean"].values.argmax()
    if math.isnan(half) or not peak:
        return ""
    times, unit = layout.times_of(line)
    time = float(f"{half * times[-1] / line['after'].values[-1]:.2g}")
    more = ", and more may follow the last time" if peak == len(times) - 1 else ""
    return (
        f" Half of the highest cost is paid {f'within {counted(time, unit)}' if time else 'at once'}{more}."
    )


def table(dataset: xr.Dataset, bars: ErrorBars) -> Table:
    zones, local = "zone" in dataset.dims, "local " if dataset.attrs["scope"] == "local" else ""
    columns = {
        "individuals": dataset["individuals_mean"].round().astype(int),
        "today's species left": dataset["original_species"],
        f"{local}extinctions": dataset["extinctions"],
        "excess": dataset["excess_extinctions"],
        "all species, with new ones": dataset["richness"],
    }
    rows = tables.by_setting(dataset, [*(["zone"] if zones else []), "future", "after"], columns, bars)
    return Table(f"Species in each {'zone' if zones else 'future'}", rows, zones, bars.meaning(dataset))
