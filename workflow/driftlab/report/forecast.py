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
        line = one.sel(future=future)
        lost, anyway = (_number(each["extinctions_mean"].item()) for each in (line.isel(after=-1), control))
        toll = _course(line, "excess_extinctions", ("costs", "saves"), INTERVAL)
        answers.append(
            f"The future “{future}” {toll}. By then {lost} {today}, against {anyway} if nothing changes."
            + _half_paid(line)
        )
    if len(futures) > 1:
        worst = min(futures, key=lambda name: one["original_species_mean"].sel(future=name).sum())
        for future in (name for name in futures if name != worst):
            saved = _course(one.sel(future=future, against=worst), "saved", ("saves", "costs"))
            answers.append(f"Against “{worst}”, “{future}” {saved}.")
    return answers


def _course(line: xr.Dataset, name: str, verbs: tuple[str, str], called: str = "") -> str:
    """A difference at the last time, and before that at its peak: in the end, all species go anyway."""

    def at(time: int, called: str) -> str:
        then = line.isel(after=time)
        negative = bool(then[f"{name}_mean"] < 0)
        doubt = "" if then[f"{name}_low"] * then[f"{name}_high"] > 0 else CHANCE
        amount = _estimate(then, name, called, -1 if negative else 1)
        return f"{verbs[negative]} {amount} species {_time(line, then['after'].item())}{doubt}"

    peak = int(line[f"{name}_mean"].values.argmax())
    if peak == line.sizes["after"] - 1 or not line[f"{name}_low"][peak] > 0:
        return at(-1, called)
    return f"{at(peak, called)}, and {at(-1, '')}"


def _half_paid(line: xr.Dataset) -> str:
    if (
        math.isnan(half := line["half_excess_after"].item())
        or not line["excess_extinctions_mean"].values.argmax()
    ):
        return ""
    rising = line["excess_extinctions_mean"].values.argmax() == line.sizes["after"] - 1
    more = ", and more may follow the last time" * bool(rising)
    return f" Half of the highest cost is paid {_time(line, half, digits=2)}{more}."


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
