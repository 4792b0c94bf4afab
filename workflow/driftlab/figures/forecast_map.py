"""The maps of a forecast: where today's species live, and where each future loses or saves them."""

from collections.abc import Sequence

import numpy as np
import xarray as xr
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from driftlab.figures import layout, maps, settings, style
from driftlab.figures.amounts import amount, telling_time, when
from driftlab.figures.error_bars import ErrorBars
from driftlab.forecast.summary import baseline_of
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import capital, listing
from driftlab.study.plans import without_references

MOST_MAPS = 8
HARD_TO_SEE = 0.003  # of a map's pixels, in strong colour
SPECIES = LinearSegmentedColormap.from_list("species", [maps.BARE, "#9ECAE1", "#6A51A3", "#2D004B"])
LOST = LinearSegmentedColormap.from_list("lost", [maps.BARE, "#F2B56B", style.PALETTE[1], "#5A1000"])
EXCESS = LinearSegmentedColormap.from_list(
    "excess", ["#00304D", style.PALETTE[0], "#9ECAE1", *LOST(np.linspace(0, 1, 4))]
)
ONLY_WHAT_STANDS_OUT = (
    "No expected map can be worked out for this landscape, so losses are spread evenly over the individuals "
    "that are lost, but for blocks in which the replicates clearly differ."
)


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    """For the first setting. The baseline is set against the unchanged future, and the others against it."""
    dataset, forecast = results(name), results("forecast")
    (setting, chosen), (_, counts) = (settings.split(each, most=1)[0] for each in (dataset, forecast))
    then, counts = (each.isel(after=telling_time(counts)) for each in (chosen, counts))
    today, baseline = then["endemism"].values, baseline_of(forecast)
    futures = sorted(
        without_references(then["future"].values.tolist()[1:]), key=lambda each: each != baseline
    )
    against = {future: UNCHANGED if future == baseline else baseline for future in futures[:MOST_MAPS]}
    sheet = maps.Sheet(then, today > 0, settings.cell_size(then))
    per, unit = (None, "per cell") if sheet.areas is None else (1e6, "per km²")
    drawn, (first, *panels) = maps.panels(1 + max(1, len(against)), sheet.ratio)
    is_noisy = "expected" not in then  # the maps of 0.1 are the replicates' own

    def image_of(values: np.ndarray) -> np.ndarray:
        return sheet.smoothed(sheet.pixels(values, per)) if is_noisy else sheet.pixels(values, per)

    def difference(runs: xr.DataArray, future: str) -> xr.DataArray:
        own = runs.sel(future=future, drop=True)
        return own - runs.sel(future=against[future], drop=True) if against else own

    shown = sheet.draw(first, image := image_of(today), SPECIES, Normalize(0, _most([image])))
    layout.title(first, "Today", f"{bars.in_words(counts['starting_richness'])} species")
    label = f"Weighted endemism today (a)\n(species {unit})"
    maps.colour_bar(drawn, shown, [first, *panels], label, extend="max", location="left")

    names, what = (
        list(against) or [UNCHANGED],
        "local extinctions" if then.attrs["scope"] == "local" else "extinctions",
    )
    # Each map of all extinctions has the chance of its own total, which a difference would show as a pattern.
    layer = "excess_extinctions" if against and not is_noisy else "extinctions"
    images = [image_of(difference(then[layer], each).values) for each in names]
    most = _most(images)
    signed = bool(np.nanmin(images) < -most / 50)
    colours, norm = (EXCESS, Normalize(-most, most)) if signed else (LOST, Normalize(0, most))
    specks = 0 < np.mean(np.abs(images) > most / 5, axis=(1, 2)).max() < HARD_TO_SEE
    findings = []
    for axes, future, image in zip(panels, names, images, strict=True):
        shown = sheet.draw(axes, image, colours, norm)
        if specks:
            sheet.ring_peaks(axes, image, style.PALETTE[1])
        runs = difference(counts["extinctions"], future)
        mean, low, high = bars.spread(runs)
        words = f"{'fewer' if mean < 0 else 'more'} {what} than “{against[future]}”" if against else what
        chance = "may be chance" if against and runs.any() and not low * high > 0 else ""
        total = bars.in_words(-runs if mean < 0 else runs)
        layout.title(axes, future, f"{total} {words}", chance)
        findings.append(f"“{future}” has {amount(abs(float(mean)))} {words}")
    label = f"{capital(f'further {what}' if against else what)} {when(then)}\n(species {unit})"
    maps.colour_bar(drawn, shown, [first, *panels], label, extend="both" if signed else "max")
    left = len(futures) - len(against)
    layout.note(
        drawn,
        f"With {setting}." if setting else "",
        f"Smoothed over {sheet.distance(sheet.reach)}; single spots may be chance." if is_noisy else "",
        "" if is_noisy or then["expected"] else ONLY_WHAT_STANDS_OUT,
        "Blue marks the homes of species that are saved." if signed else "",
        "Rings mark the largest losses." if specks else "",
        bars.meaning(counts),
        f"{left} further futures are not shown." if left else "",
    )
    layout.finding(drawn, f"{when(then)}, {listing(findings)}.", setting)
    return drawn


def _most(images: Sequence[np.ndarray]) -> float:
    """The end of a colour scale. A few cells, such as specks, would leave all others pale."""
    sizes = np.abs(images)
    return float(np.quantile(sizes[sizes > 0], 0.995)) if (sizes > 0).any() else 1.0
