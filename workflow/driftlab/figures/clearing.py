"""Where each future's clearing is likely to fall, and where it falls in one replicate."""

import math

import numpy as np
from matplotlib.colors import LinearSegmentedColormap, Normalize
from matplotlib.figure import Figure

from driftlab.figures import layout, maps
from driftlab.figures.error_bars import ErrorBars
from driftlab.study.names import listing, number

MOST_FUTURES = 4
STANDING = "#A9CDB9"
CHANCE = LinearSegmentedColormap.from_list("chance", [STANDING, "#F2D16B", "#D55E00", "#5A1000"])
YEARS = LinearSegmentedColormap.from_list("years", ["#2D004B", "#B5367A", "#F9A25B"]).with_extremes(
    over=STANDING
)


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    whole = results("forecast_clearing")
    dataset = whole.isel(future=slice(MOST_FUTURES))
    sheet = maps.Sheet(dataset, dataset["hectares"].values.max(axis=0) > 0)
    drawn, panels = maps.panels(2 * dataset.sizes["future"], sheet.ratio, columns=2)
    years, findings = Normalize(float(dataset["start"].min()), float(dataset["end"].max())), []
    for at, future in enumerate(dataset["future"].values.tolist()):
        own = dataset.isel(future=at)
        hectares, year = own["hectares"].values, own["year"].values
        habitat = sheet.pixels(hectares > 0)
        habitat[habitat == 0] = np.nan
        chance = sheet.draw(
            panels[2 * at], 100 * sheet.pixels(own["chance"].values) / habitat, CHANCE, Normalize(0, 100)
        )
        draw = sheet.draw(panels[2 * at + 1], _one_cell_each(sheet, hectares > 0, year, years), YEARS, years)
        for image in chance, draw:  # so that a pixel with a speck of habitat does not look full
            image.set_alpha(np.sqrt(np.nan_to_num(habitat)).clip(0, 1))
        cleared = float(hectares[np.isfinite(year)].sum(dtype=float))
        amount = f"{number(cleared, 3)} {'cells' if sheet.areas is None else 'ha'}"
        amount += f" ({number(100 * cleared / hectares.sum(dtype=float), 2)}%)"
        end = f"{float(own['end']):.10g}"
        if np.isfinite(exhausted := float(own["exhausted"])):
            end += f", with none left to clear in {math.ceil(exhausted)}"
        layout.title(panels[2 * at], future, f"Risk by {end}")
        layout.title(panels[2 * at + 1], future, f"One draw: {amount}")
        findings.append(f"“{future}” clears {amount} by {end}")
    maps.colour_bar(drawn, chance, panels, "Chance of being cleared (%)", location="left")
    maps.colour_bar(drawn, draw, panels, "Year cleared (green: never)", extend="max")
    drawn.axes[-1].yaxis.set_major_formatter("{x:.10g}")
    left = whole.sizes["future"] - dataset.sizes["future"]
    layout.note(
        drawn, "Each replicate has its own draw.", f"{left} further futures are not shown." if left else ""
    )
    layout.finding(drawn, f"{listing(findings)}.")
    return drawn


def _one_cell_each(sheet: maps.Sheet, habitat: np.ndarray, year: np.ndarray, years: Normalize) -> np.ndarray:
    """Each pixel shows one of its cells of habitat, since a mean of years and of "never" would be no year."""
    rows, columns = np.nonzero(habitat[sheet.window])
    pixels = np.full([-(-side // sheet.block) for side in habitat[sheet.window].shape], np.nan)
    latest = float(years.vmax or 0)
    values = np.nan_to_num(np.minimum(year[sheet.window][rows, columns], latest), nan=latest + 1)
    pixels[rows // sheet.block, columns // sheet.block] = values
    return pixels
