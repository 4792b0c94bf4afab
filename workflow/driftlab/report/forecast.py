"""A forecast in words and as a table."""

import itertools
import math

import xarray as xr

from driftlab.report.tables import MOST_ANSWERS, Table, estimates, settings_of, text
from driftlab.simulation.replicates import drawn_keys
from driftlab.study.forecast import UNCHANGED

INTERVAL, CHANCE = "95% interval ", ", which may be chance"


def in_words(dataset: xr.Dataset) -> list[str]:
    """The answer for each setting, or for the first few."""
    keys = settings_of(dataset)
    places = list(itertools.product(*(range(dataset.sizes[key]) for key in keys)))
    shown = max(1, MOST_ANSWERS // max(1, dataset.sizes["future"] - 1))
    answers = []
    for place in places[:shown]:
        one = dataset.isel(dict(zip(keys, place, strict=True)))
        setting = ", ".join(f"{key} = {text(one[key].item())}" for key in keys if dataset.sizes[key] > 1)
        answers += [f"At {setting}: {each}" if setting else each for each in _answers(one)]
    if any(CHANCE in each for each in answers):
        answers.append(
            "More `replicates` would tell these means from 0."
            if drawn_keys(dataset)
            else "More `replicates` would narrow these intervals."
            if dataset.sizes["replicate"] > 1
            else "One replicate gives no interval; raise `replicates`."
        )
    return answers + [f"The tables have all {len(places)} settings."] * (len(places) > shown)


def _answers(one: xr.Dataset) -> list[str]:
    """Each future's own toll comes first, since most extinctions happen whatever is done."""
    futures = [name for name in one["future"].values.tolist() if name != UNCHANGED][:MOST_ANSWERS]
    last, when = one.isel(after=-1), _time(one, one["after"].values[-1])
    gone = (
        "are gone from the sampled area (local extinctions)"
        if one.attrs["scope"] == "local"
        else "go extinct"
    )
    today = f"of today's {_number(one['starting_richness_mean'].item())} species {gone}"
    control = last.sel(future=UNCHANGED)
    answers = [f"If nothing changes, {_estimate(control, 'extinctions', INTERVAL)} {today} {when}."] * (
        not futures
    )
    for future in futures:
        at = last.sel(future=future)
        verb, sign = ("saves", -1) if at["excess_extinctions_mean"] < 0 else ("costs", 1)
        toll = f"{_estimate(at, 'excess_extinctions', INTERVAL, sign)} species {when}"
        lost, anyway = (_number(each["extinctions_mean"].item()) for each in (at, control))
        answers.append(
            f"The future “{future}” {verb} {toll}{_doubt(at, 'excess_extinctions')}: {lost} {today}, "
            f"against {anyway} if nothing changes.{_timing(one.sel(future=future))}"
        )
    if len(futures) > 1:
        worst = min(futures, key=lambda name: one["original_species_mean"].sel(future=name).sum())
        for future in (name for name in futures if name != worst):
            pair = last.sel(future=future, against=worst)
            verb, sign = ("costs", -1) if pair["saved_mean"] < 0 else ("saves", 1)
            saved = f"{verb} {_estimate(pair, 'saved', sign=sign)} species {when}{_doubt(pair, 'saved')}"
            answers.append(f"Against “{worst}”, “{future}” {saved}.")
    return answers


def _doubt(at: xr.Dataset, name: str) -> str:
    return "" if at[f"{name}_low"] * at[f"{name}_high"] > 0 else CHANCE


def _timing(line: xr.Dataset) -> str:
    if math.isnan(half := line["half_excess_after"].item()):
        return ""
    peak = line.isel(after=int(line["excess_extinctions_mean"].values.argmax()))
    paid = f"paid {_time(line, half, digits=2)}"
    if peak["after"] == line["after"][-1]:
        return f" Half of that cost is {paid}, and more may follow the last time."
    highest = f"{_estimate(peak, 'excess_extinctions')} {_time(line, peak['after'].item())}"
    return f" The cost peaks at {highest}, and half of that is {paid}."


def _time(one: xr.Dataset, generations: float, digits: int = 6) -> str:
    if not generations:
        return "at once"
    years = "years" in one.coords
    length = (one["years"][-1] / one["after"][-1]).item() if years else 1
    rounded = float(f"{generations * length:.{digits}g}")
    return f"within {rounded:,.15g} {'years' if years else 'generations'}"


def _number(value: float) -> str:
    return f"{value + 0:,.{0 if abs(value) >= 100 else 1}f}".replace("-", "−")


def _estimate(at: xr.Dataset, name: str, called: str = "", sign: int = 1) -> str:
    mean, *ends = (sign * at[f"{name}_{end}"].item() for end in ("mean", "low", "high"))
    if f"{name}_least" in at and not math.isnan(ends[0]):  # the mean's interval would hide the fit's doubt
        ends = [sign * at[f"{name}_{end}"].item() for end in ("least", "most")]
        called = called and f"95% of {at.sizes['replicate']} draws of the posterior give "
    return _number(mean) + f" ({called}{_number(min(ends))} to {_number(max(ends))})" * (
        not math.isnan(ends[0])
    )


def table(dataset: xr.Dataset) -> Table:
    keys = [*settings_of(dataset), *["zone"] * ("zone" in dataset.dims), "future"]
    found = dataset.drop_dims(["replicate", "against"]).to_dataframe([*keys, "after"]).reset_index()
    local = "local " * (dataset.attrs["scope"] == "local")
    columns = {
        **{"generations": found["after"]} | ({"years": found["years"]} if "years" in found else {}),
        "individuals": found["individuals_mean"].round().astype(int),
        "today's species left": found["original_species_mean"],
        f"{local}extinctions": estimates(found, "extinctions", ",.1f"),
        "excess": estimates(found, "excess_extinctions", ",.1f"),
        "all species": found["richness_mean"],
    }
    where = "each zone" if "zone" in keys else "each future"
    caption = f"Species in {where}: means over replicates, with their 95% confidence intervals"
    return Table(caption, found[keys].assign(**columns), folded="zone" in keys)
