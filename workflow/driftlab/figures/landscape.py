"""Habitat maps: of a scenario, before and after a loss, and in each future."""

import json
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap, ListedColormap, Normalize
from matplotlib.figure import Figure

from driftlab.figures import layout, maps, settings, style
from driftlab.figures.error_bars import ErrorBars
from driftlab.runtime.errors import InputError
from driftlab.study.forecast import UNCHANGED
from driftlab.study.names import capital, counted, listing, number
from driftlab.study.plans import without_references
from driftlab.study.scenario import GENERALISTS

Habitat = tuple[str, maps.Sheet, np.ndarray]  # a title, and the individuals in each cell

SHAPE_THE_MAP = r"scenario($|\.(?!dispersal|edges|.*turnover|.*generalists))|loss\.baseline"  # swept keys
MOST_MAPS, MOST_LOSSES, MOST_FUTURES = 6, 4, 8
HABITAT = LinearSegmentedColormap.from_list("habitat", [maps.BARE, "#7FBF9B", "#00553E"])
TYPES = [*style.PALETTE[:6], "#F0E442", "#332288", "#882255", "#999999"]


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    return {"landscape": _scenarios, "loss_habitat": _losses, "forecast_habitat": _futures}[name](results)


def _scenarios(results: layout.Results) -> Figure:
    habitats, scenarios = [], []
    for folder, name in _with_other_maps(results("summary"), MOST_MAPS).items():
        scenarios.append(scenario := results(f"{folder}scenario"))
        demes = _demes(scenario)
        habitats.append((name, maps.Sheet(scenario, demes > 0), demes))
    typed = [(habitat, each) for habitat, each in zip(habitats, scenarios, strict=True) if _types(each)][:1]
    drawn = _draw(habitats, [f"{demes.sum():,} individuals" for *_, demes in habitats], spare=len(typed))
    for (name, sheet, _), scenario in typed:
        _draw_types(drawn, drawn.axes[len(habitats)], sheet, scenario, name)
    name, sheet, demes = habitats[0]
    cells = counted(int(np.count_nonzero(demes)), "cell")
    if sheet.areas is not None:
        cells += f" of {number(sheet.sides.prod() / 1e4, 3)} ha"
    layout.finding(drawn, f"the habitat holds {demes.sum():,} individuals in {cells}.", name)
    return drawn


def _types(scenario: xr.Dataset) -> list[str]:
    """They are its first guilds."""
    return [name for name in json.loads(scenario.attrs.get("guilds", "[]")) if name != GENERALISTS]


def _draw_types(drawn: Figure, axes: Axes, sheet: maps.Sheet, scenario: xr.Dataset, setting: str) -> None:
    """The commonest type in each place. Beyond the palette, the rarest share one colour."""
    guild, cell, count = (scenario[f"epoch0_guilds_{end}"].values for end in ("from", "to", "weight"))
    names = _types(scenario)
    shares = np.bincount(guild, count)[: len(names)] / count[guild < len(names)].sum()
    largest = np.sort(np.argsort(-shares)[: len(TYPES) - (len(names) > len(TYPES))])
    groups = {f"{names[at]} ({shares[at]:.0%})".replace("(0%)", "(<1%)"): [at] for at in largest}
    if len(others := np.setdiff1d(range(len(names)), largest)):
        groups[f"{len(others)} others ({shares[others].sum():.0%})"] = list(others)
    layers = []
    for (label, members), colour in zip(groups.items(), TYPES, strict=False):
        own = np.isin(guild, members)
        layers.append(
            sheet.pixels(np.bincount(cell[own], count[own], sheet.shown.size).reshape(sheet.shown.shape))
        )
        axes.plot([], [], "s", color=colour, label=re.sub("^_", " _", label))  # a legend would skip `_a`
    image = np.where(np.max(layers, axis=0) > 0, np.argmax(layers, axis=0), np.nan)
    sheet.draw(axes, image, ListedColormap(TYPES), Normalize(-0.5, len(TYPES) - 0.5))
    generalists = count[guild >= len(names)].sum() / count.sum()
    shared = f", and {generalists:.0%} generalists" if generalists else ""
    layout.title(axes, setting, capital(counted(len(names), "type")) + shared)
    layout.legend(drawn, axes)


def _losses(results: layout.Results) -> Figure:
    habitats: list[Habitat] = []
    totals = []
    points = _with_other_maps(results("loss"), MOST_LOSSES)
    for folder, name in points.items():
        scenario = results(f"{folder}scenario")
        before, after = _demes(results(f"{folder}loss/baseline/scenario")), _demes(scenario)
        sheet, setting = maps.Sheet(scenario, (before > 0) | (after > 0)), f", {name}" if name else ""
        habitats += [(f"Before{setting}", sheet, before), (f"After{setting}", sheet, after)]
        totals += [f"{before.sum():,} individuals", f"{_share(after, before)} of those"]
    drawn = _draw(habitats, totals, columns=2)
    before, after = habitats[0][2], habitats[1][2]
    sentence = f"the habitat went from {before.sum():,} individuals to {after.sum():,}."
    layout.finding(drawn, sentence, next(iter(points.values())))
    return drawn


def _futures(results: layout.Results) -> Figure:
    """Of the first setting."""
    dataset = results("forecast_habitat")
    dataset = dataset.sel(future=without_references(dataset["future"].values.tolist()))
    setting, first = settings.split(dataset, settings.keys_of(dataset)[1:], 1)[0]
    names, layers = first["future"].values.tolist(), first["individuals"].values
    sheet = maps.Sheet(first, layers.max(axis=0) > 0, settings.cell_size(first))
    habitats = [
        ("Today" if name == UNCHANGED else name, sheet, layer)
        for name, layer in zip(names[: 1 + MOST_FUTURES], layers, strict=False)
    ]
    shares = [_share(layer, layers[0]) for *_, layer in habitats[1:]]
    drawn = _draw(habitats, [f"{layers[0].sum():,} individuals", *(f"{each} of today's" for each in shares)])
    left = len(names) - len(habitats)
    layout.note(
        drawn, f"With {setting}." if setting else "", f"{left} further futures are not shown." if left else ""
    )
    ends = listing(f"{share} in “{name}”" for share, name in zip(shares, names[1:], strict=False))
    layout.finding(
        drawn, f"the share of today's individuals that the habitat still holds is {ends}.", setting
    )
    return drawn


def _share(part: np.ndarray, whole: np.ndarray) -> str:
    return f"{number(100 * part.sum() / whole.sum(), 3)}%"


def _draw(habitats: Sequence[Habitat], totals: Sequence[str], columns: int = 3, spare: int = 0) -> Figure:
    """By the hectare if all can be, so that cells of different sizes look alike. `spare` panels follow."""
    on_ground = all(sheet.areas is not None for _, sheet, _ in habitats)
    images = [sheet.pixels(demes, 1e4 * on_ground) for _, sheet, demes in habitats]
    norm = Normalize(0, max(np.nanmax(image) for image in images))
    drawn, panels = maps.panels(len(habitats) + spare, habitats[0][1].ratio, columns)
    panels = panels[: len(habitats)]
    for axes, (name, sheet, _), image, total in zip(panels, habitats, images, totals, strict=True):
        shown = sheet.draw(axes, image, HABITAT, norm)
        layout.title(axes, name, capital(total))
    maps.colour_bar(drawn, shown, panels, f"Individuals per {'hectare' if on_ground else 'cell'}")
    return drawn


def _demes(scenario: xr.Dataset) -> np.ndarray:
    if "epoch0_demes" not in scenario:
        raise InputError("only a `map` scenario has a landscape to draw")
    return scenario["epoch0_demes"].values


def _with_other_maps(dataset: xr.Dataset, most: int) -> dict[str, str]:
    """The first points of a sweep whose habitats differ: the folder of each, and what tells it apart."""
    keys = [key for key in settings.varied(dataset) if re.match(SHAPE_THE_MAP, key)]
    first: dict[Any, str] = {}
    for place, folder in settings.points(dataset):
        first.setdefault(tuple(dataset[key].values.tolist().index(place[key]) for key in keys), folder)
    return {
        folder: settings.label(dataset, dict(zip(keys, at, strict=True)))
        for at, folder in list(first.items())[:most]
    }
