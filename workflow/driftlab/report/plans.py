"""What each plan takes and saves, and whether plain ways of spending its budget do as well."""

from collections.abc import Iterator

import pandas as pd
import xarray as xr

from driftlab.figures import settings
from driftlab.figures.amounts import amount, may_be_chance, when
from driftlab.figures.error_bars import ErrorBars
from driftlab.figures.plans import (
    REFERENCE_WORDS,
    area_unit,
    at_horizon,
    is_by_area,
    references_of,
    units_in_words,
)
from driftlab.report.tables import Table
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import capital, counted, listing, number

MOST_SETTINGS, MOST_PLANS = 3, 6  # in the answer
SPENT = 0.99  # of a budget; less is worth saying
AGREEING = 0.1  # an expectation may lie so far beyond the simulations' interval
NOTABLE, MANY_PIECES = 0.01, 20
FILES = "The folder `plans` has each plan as a GeoTIFF and a GeoPackage."
LIMITS = (
    "A plan is scored on simulations that took no part in choosing it. Its references have its budget and "
    "its locks, and the random one is a single draw."
)
NO_LEAKAGE = "Protection is taken to stop the loss on its land, and to move none of it elsewhere."
AT_ONCE = "Restored land is taken to be full habitat at once, and is settled from the habitat that is there."


def _each(dataset: xr.Dataset) -> list[tuple[str, xr.Dataset]]:
    """Each plan at each setting, at its horizon."""
    return [
        (setting, at_horizon(one.isel(plan=at)))
        for setting, one in settings.split(dataset, most=MOST_SETTINGS)
        for at in range(min(dataset.sizes["plan"], MOST_PLANS))
    ]


def in_words(dataset: xr.Dataset, bars: ErrorBars) -> list[str]:
    found = []
    for setting, plan in _each(dataset):
        words = f"{_land(plan)} {_saving(plan, bars)} {_verdict(plan)}"
        found.append(f"With {setting}, {words}" if setting else capital(words))
    return found


def _percent(part: xr.DataArray, whole: xr.DataArray) -> str:
    return f"{number(100 * part.item() / whole.item(), 2)}%"


def _land(plan: xr.Dataset) -> str:
    """A `share` is one of the cost, so the share of the land is stated too."""
    unit, area, today = area_unit(plan), plan["hectares"], plan["habitat_hectares"]
    whole = plan["whole_hectares"] + plan["outside_hectares"]
    action = "restores" if plan["restores"] else "protects"
    words = (
        f"the plan “{plan['plan'].item()}” {action} {number(area.item(), 4)} {unit} in {units_in_words(plan)}"
    )
    if not is_by_area(plan) or plan["cost"] < SPENT * plan["budget"]:
        words += f", for {number(plan['cost'].item(), 4)} of its budget of {number(plan['budget'].item(), 4)}"
    fate = "could be restored" if plan["restores"] else f"could be lost in “{plan.attrs['baseline']}”"
    words += f". That is {_percent(area, whole)} of the {number(whole.item(), 4)} {unit} that {fate}"
    if plan["restores"]:
        words += f", and adds {_percent(area, today)} to today's habitat"
    elif _percent(area, today) != _percent(area, whole):
        words += f", and {_percent(area, today)} of today's habitat"
    if plan["locked_in_cost"]:
        words += f"; locked-in units take {_percent(plan['locked_in_cost'], plan['budget'])} of the budget"
    return f"{words}."


def _saving(plan: xr.Dataset, bars: ErrorBars) -> str:
    words = f"It saves {bars.in_words(plan['saved'])} of today's species {when(plan)}"
    if plan["saved"].any() and may_be_chance(plan, "saved"):
        words += ", which may be chance"
    if (baseline := plan.attrs["baseline"]) != UNCHANGED:
        words += f"; “{baseline}” loses {bars.in_words(plan['threatened'])} more than if nothing changes"
    return f"{words}."


def _verdict(plan: xr.Dataset) -> str:
    """A wide lead over a poor reference means little, so only that over the best is stated."""
    references = sorted(references_of(plan), key=lambda one: one["lead_mean"].item())
    worse, level = [], []
    for one in references:
        name, lead = REFERENCE_WORDS[one["reference"].item()], one["lead_mean"].item()
        if may_be_chance(one, "lead"):
            level.append(name)
        elif lead < 0:
            worse.append(f"{name} (by {amount(-lead)})")
    clauses = [f"does worse than {listing(worse)}"] if worse else []
    if level:
        replicates = counted(plan.sizes["replicate"], "replicate")
        clauses.append(f"does no better than {listing(level, 'or')}, as far as {replicates} can tell")
    if not clauses:
        name, lead = REFERENCE_WORDS[references[0]["reference"].item()], references[0]["lead_mean"].item()
        clauses.append(f"saves {amount(lead)} more than the best of its references, {name}")
    return f"For the same budget, it {', and '.join(clauses)}."


def answer(dataset: xr.Dataset, bars: ErrorBars) -> Table:
    """Each plan above its references."""
    rows, area = [], f"Area ({area_unit(dataset)})"
    for setting, plan in _each(dataset):
        own = {
            "Land": plan["plan"].item(),
            area: plan["hectares"].item(),
            "Cost": plan["cost"].item(),
            "Species saved": f"{bars.in_words(plan['saved'])} {when(plan)}",
            "The plan's lead": "",
        }
        rows.append({"Setting": setting} | own if setting else own)
        for one in references_of(plan):
            doubt = ", which may be chance" if one["lead"].any() and may_be_chance(one, "lead") else ""
            other = {
                "Land": f"… or {REFERENCE_WORDS[one['reference'].item()]}",
                area: one["reference_hectares"].item(),
                "Cost": one["reference_cost"].item(),
                "Species saved": bars.in_words(one["reference_saved"]),
                "The plan's lead": bars.in_words(one["lead"]) + doubt,
            }
            rows.append({"Setting": ""} | other if setting else other)
    table = pd.DataFrame(rows)
    if is_by_area(dataset):
        table = table.drop(columns="Cost")
    return Table(f"Each plan and its references, against “{dataset.attrs['baseline']}”", table)


def remarks(dataset: xr.Dataset) -> list[str]:
    """How far to trust the plans, and where their files are."""
    found = [LIMITS]
    if not dataset["restores"].all():
        found.append(NO_LEAKAGE)
    if dataset["restores"].any():
        found.append(AT_ONCE)
    # Only the first setting's, since the others' would say much the same.
    for _, plan in _each(dataset)[: min(dataset.sizes["plan"], MOST_PLANS)]:
        found += _cautions(plan)
    if dataset.sizes["plan"] > MOST_PLANS or settings.count(dataset) > MOST_SETTINGS:
        found.append("plans.csv has the other plans and settings.")
    return [*found, FILES]


def _cautions(plan: xr.Dataset) -> Iterator[str]:
    name, expected = f"“{plan['plan'].item()}”", plan["expected"].item()
    if plan["horizon"] != plan["after"]:
        horizon = counted(plan["horizon"].item(), "generation")
        yield f"{name} was chosen for {horizon}, and scored at the nearest time."
    elif expected < (1 - AGREEING) * plan["saved_low"] or expected > (1 + AGREEING) * plan["saved_high"]:
        yield f"The curve of {name} expects {amount(expected)} species saved; trust the simulations more."
    if any(one["lead"].any() and may_be_chance(one, "lead") for one in references_of(plan)):
        yield "More `replicates` would tell differences from chance."
    outside = plan["outside_hectares"]
    if outside > NOTABLE * (whole := outside + plan["whole_hectares"]):
        yield f"{_percent(outside, whole)} of the land at stake lies in none of the units of {name}."
    if plan["pieces"] > MANY_PIECES:
        yield f"{name} has {plan['pieces'].item():,} separate pieces; a higher `compactness` gives fewer."
