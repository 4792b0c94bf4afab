"""Each plan's map, beside the rank and the worth of all land and the species that any budget saves."""

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap, LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from driftlab.figures import layout, maps, settings, style
from driftlab.figures.amounts import when
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.names import counted, listing, number
from driftlab.study.plans import reference_names, without_references

MOST_PLANS = 4
WIDEST = 5  # budgets that the curve spans, so that a small one can still be seen
REFERENCE_WORDS = {"random": "random units", "cheapest": "the cheapest units", "one block": "one block"}
MARKS = {"o": style.PALETTE[2], "s": style.PALETTE[0], "^": style.PALETTE[3], "v": style.PALETTE[4]}
DASHES = ("--", ":", "-.")
KINDS = {
    "other habitat": maps.BARE,
    "not chosen": "#E9B98A",
    "locked out": "#777777",
    "chosen": style.PALETTE[2],
    "locked in": "#003D2C",
}


def at_horizon(plan: xr.Dataset) -> xr.Dataset:
    """One plan at one setting, at the simulated time that is nearest to its horizon."""
    distances = np.abs(np.log1p(plan["after"].values) - np.log1p(plan["horizon"].item()))
    return plan.isel(after=distances.argmin())


def references_of(plan: xr.Dataset) -> list[xr.Dataset]:
    return [plan.isel(reference=at) for at in range(plan.sizes["reference"])]


def area_unit(dataset: xr.Dataset) -> str:
    """On a map with no metres, hectares are cells."""
    return "ha" if dataset["in_hectares"].all() else "cells"


def is_by_area(plan: xr.Dataset) -> bool:
    """Whether its costs are simply areas."""
    return bool(np.allclose(plan["whole_cost"], plan["whole_hectares"]))


def units_in_words(plan: xr.Dataset) -> str:
    locked = plan["locked_in_units"].item()
    chosen = plan["units"].item() - locked
    return f"{chosen:,} chosen and {locked:,} locked-in units" if locked else counted(chosen, "unit")


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    """For the first setting."""
    dataset = results(name)
    (setting, first), (_, forecast) = (
        settings.split(each, most=1)[0] for each in (dataset, results("forecast"))
    )
    plans = [at_horizon(first.isel(plan=at)) for at in range(min(first.sizes["plan"], MOST_PLANS))]
    sheet = maps.Sheet(first, (first["habitat"].values > 0) | (first["at_stake"] > 0).any("plan").values)
    height = 3.8 * float(np.clip(sheet.ratio, 0.6, 1.2)) + 0.8
    drawn, grid = plt.subplots(2 * len(plans), 2, figsize=layout.inches(10.5, 2 * len(plans) * height + 0.5))
    for plan, (chosen, rank, worth, curve) in zip(plans, grid.reshape(-1, 4), strict=True):
        _chosen(drawn, chosen, sheet, plan)
        _rank(drawn, rank, sheet, plan)
        _worth(drawn, worth, sheet, plan)
        _curve(curve, plan, bars)
        _other_futures(curve, plan, forecast)
        curve.legend(fontsize="x-small", borderaxespad=2)  # clear of the line at 0
    left = first.sizes["plan"] - len(plans)
    layout.note(
        drawn,
        f"With {setting}." if setting else "",
        bars.meaning(dataset),
        f"{left} further plans are not shown." if left else "",
    )
    saved = (
        f"“{each['plan'].item()}” saves {bars.in_words(each['saved'])} species {when(each)}" for each in plans
    )
    layout.finding(drawn, f"{listing(saved)}, against “{dataset.attrs['baseline']}”.", setting)
    return drawn


def _chosen(drawn: Figure, axes: Axes, sheet: maps.Sheet, plan: xr.Dataset) -> None:
    at_stake, locked, chosen = plan["at_stake"].values > 0, plan["locked"].values, plan["chosen"].values > 0
    kinds = np.select([locked > 0, ~at_stake, chosen, locked < 0], [4, 0, 3, 2], 1)
    held = np.unique(kinds[sheet.shown])
    shares = np.array([sheet.pixels(kinds == kind) for kind in held])
    pixels = np.where(np.isnan(shares[0]), np.nan, np.nan_to_num(shares).argmax(axis=0))
    names = [list(KINDS)[kind] for kind in held]
    colours = ListedColormap([KINDS[each] for each in names])
    image = sheet.draw(axes, pixels, colours, Normalize(-0.5, len(held) - 0.5))
    bar = drawn.colorbar(image, ax=axes, shrink=0.1 * len(held), aspect=2 * len(held), pad=0.02)
    bar.set_ticks(range(len(held)), labels=names, fontsize="x-small")
    action = "restores" if plan["restores"] else "protects"
    area = f"{number(plan['hectares'].item(), 3)} {area_unit(plan)}"
    layout.title(axes, plan["plan"].item(), f"{action} {area} in {units_in_words(plan)}", width=50)


def _draw(
    drawn: Figure,
    axes: Axes,
    sheet: maps.Sheet,
    pixels: np.ndarray,
    colours: str,
    norm: Normalize,
    label: str,
) -> None:
    """Over the habitat that is not at stake."""
    bare = sheet.draw(
        axes, sheet.pixels(np.zeros(sheet.shown.shape)), ListedColormap([maps.BARE]), Normalize()
    )
    image = axes.imshow(
        pixels, colours, norm, aspect=axes.get_aspect(), extent=bare.get_extent(), interpolation="nearest"
    )
    bar = drawn.colorbar(image, ax=axes, shrink=0.8, aspect=25, pad=0.02)
    bar.set_label(label, fontsize="small")
    bar.ax.tick_params(labelsize="x-small")
    if isinstance(norm, LogNorm):
        layout.plain_numbers(bar.ax.yaxis)


def _at_stake(sheet: maps.Sheet, plan: xr.Dataset, name: str) -> np.ndarray:
    with np.errstate(invalid="ignore"):  # where a pixel has no such cell
        return sheet.pixels(plan[name].where((plan["at_stake"] > 0) | (plan["locked"] > 0)).values)


def _rank(drawn: Figure, axes: Axes, sheet: maps.Sheet, plan: xr.Dataset) -> None:
    pixels, label = 100 * _at_stake(sheet, plan, "rank"), "Spent before it is taken (%)"
    _draw(drawn, axes, sheet, pixels, "viridis", Normalize(0, 100), label)
    layout.title(axes, "Rank", "dark land is taken first")


def _worth(drawn: Figure, axes: Axes, sheet: maps.Sheet, plan: xr.Dataset) -> None:
    pixels, unit = _at_stake(sheet, plan, "worth"), "hectare" if area_unit(plan) == "ha" else "cell"
    positive = pixels[pixels > 0]
    low, high = np.quantile(positive, [0.02, 0.98]) if len(positive) else (0, 1)
    # A narrow range would make small differences look large, and a very wide one those of worthless land.
    norm = LogNorm(max(low, high / 100), high, clip=True) if 0 < 10 * low < high else Normalize(0, high)
    pixels = np.maximum(pixels, norm.vmin or 0)
    _draw(drawn, axes, sheet, pixels, "magma_r", norm, f"Species per {unit}")
    layout.title(axes, f"Worth of a {unit}", "to add to the plan, or to take from it", width=50)


def _curve(axes: Axes, plan: xr.Dataset, bars: ErrorBars) -> None:
    whole, horizon = plan["whole_cost"].item() or 1, plan["horizon"].item()
    widest = WIDEST * plan["budget"].item() / whole
    widest = widest if 0 < widest < 0.5 else 1
    shown = plan.isel(spent=slice(0, 1 + int(np.searchsorted(plan["spent"].values, widest))))
    # The curve is of the horizon, which need not be one of the simulated times.
    other_time = f", after {counted(horizon, 'generation')}" if horizon != plan["after"] else ""
    axes.plot(shown["spent"], shown["curve"], color="0.4", label=f"best land, expected{other_time}")
    if locked := plan["locked_in_cost"].item() / whole:
        axes.axvspan(0, locked, color="0.92", linewidth=0, label="spent on locked-in units")
    points = [("the plan, simulated", plan["cost"], plan["saved"])]
    for one in references_of(plan):
        points.append(
            (REFERENCE_WORDS[one["reference"].item()], one["reference_cost"], one["reference_saved"])
        )
    for (label, cost, runs), (marker, colour) in zip(points, MARKS.items(), strict=True):
        mean, low, high = bars.spread(runs)
        reach = np.abs([[mean - low], [high - mean]])
        axes.errorbar(
            cost.item() / whole, mean, reach, fmt=marker, color=colour, label=label, capsize=3, lw=1
        )
    axes.axhline(0, color="0.4", linewidth=0.6, zorder=0)
    axes.xaxis.set_major_formatter(PercentFormatter(1))
    unit = f" {area_unit(plan)}" if is_by_area(plan) else ""
    axes.set(xlabel=f"Budget (100% is {number(whole, 3)}{unit})", ylabel=f"Species saved {when(plan)}")
    axes.set_xlim(0, 1.03 * widest)
    layout.title(axes, "What each budget saves")


def _other_futures(axes: Axes, plan: xr.Dataset, forecast: xr.Dataset) -> None:
    """The study's own alternatives, which have no cost."""
    names = without_references(forecast["future"].values.tolist())
    baseline = plan.attrs["baseline"]
    others = [
        name for name in names[1:] if name != baseline and reference_names(name)[0] not in forecast["future"]
    ]
    for name, dashes in zip(others, DASHES, strict=False) if len(others) <= len(DASHES) else ():
        saved = forecast["saved_mean"].sel(future=name, against=baseline, after=plan["after"]).item()
        axes.axhline(
            saved, color="0.2", linewidth=0.8, linestyle=dashes, label=layout.wrapped(name), zorder=1
        )
