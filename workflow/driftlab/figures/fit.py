"""A fit: its joint posterior, the census beside its predictions, and its held-out simulations."""

import itertools

import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.figures import layout, style
from driftlab.figures.error_bars import ErrorBars
from driftlab.fit.checks import FAR_OFF, coverage
from driftlab.fit.wording import in_metres, in_words, label
from driftlab.study.names import name_of, number

MODEL, CENSUS = style.PALETTE[:2]
RUNS_SHOWN = 30
NARROW = 0.25  # of a prior's logarithmic range; a posterior that spans less is shown enlarged


def figure(name: str, results: layout.Results, bars: ErrorBars) -> Figure:
    fit = in_metres(results("fit"))
    return {"fit": _posterior, "fit_checks": _checks, "fit_coverage": _coverage}[name](fit)


def _axis(axes: Axes, along: str, one: xr.Dataset, ends: tuple[float, float]) -> None:
    axes.set(**{f"{along}scale": "log", f"{along}lim": ends, f"{along}label": style.literal(label(one))})
    layout.plain_numbers(getattr(axes, f"{along}axis"))


def _range(one: xr.Dataset) -> tuple[float, float]:
    low, high = float(one["prior_low"]), float(one["prior_high"])
    least, most = float(one["draws"].min()), float(one["draws"].max())
    if np.log(most / least) > NARROW * np.log(high / low):
        return low, high
    return max(low, least / 1.3), min(high, most * 1.3)


def _posterior(fit: xr.Dataset) -> Figure:
    keys = [fit.isel(key=at) for at in range(fit.sizes["key"])]
    pairs = list(itertools.combinations(keys, 2))
    figure, panels = layout.grid(len(keys) + len(pairs))
    for axes, one in zip(panels, keys, strict=False):
        low, median, high = (float(one[name]) for name in ("low", "median", "high"))
        axes.axvspan(low, high, color=MODEL, alpha=0.15, linewidth=0)
        axes.hist(one["draws"], np.geomspace(*_range(one), 41).tolist(), color=MODEL)
        axes.axvline(median, color="black", linewidth=1)
        axes.set_ylabel("Draws of the posterior")
        _axis(axes, "x", one, _range(one))
        layout.title(axes, number(median, 3), f"({number(low, 2)} to {number(high, 2)})")
    for axes, (across, up) in zip(panels[len(keys) :], pairs, strict=True):
        axes.plot(across["draws"], up["draws"], ".", color=MODEL, alpha=0.3, markersize=3, rasterized=True)
        _axis(axes, "x", across, _range(across))
        _axis(axes, "y", up, _range(up))
    layout.note(figure, f"Lines are medians, and shading their {fit.attrs['level']:.0%} credible intervals.")
    layout.finding(figure, in_words(fit)[0])
    return figure


def _checks(fit: xr.Dataset) -> Figure:
    runs, spatial = fit.isel(prediction=slice(RUNS_SHOWN)), bool(fit.sizes["distance"])
    figure, (octaves, *space, scores) = layout.panels(2 + spatial, 3, 4.2, 3.3)
    curves = [
        (octaves, 2.0 ** fit["octave"], "species"),
        *((axes, fit["distance"], "similarity") for axes in space),
    ]
    for axes, x, variable in curves:
        lines = axes.plot(x, runs[f"predicted_{variable}"].T, color=MODEL, linewidth=0.7, alpha=0.4)
        lines[0].set_label(f"{len(lines)} simulations from the posterior")
        axes.plot(x, fit[f"observed_{variable}"], "o", color=CENSUS, label="Census")
    octaves.set(xscale="log", xlabel="Abundance, by octave", ylabel="Species")
    layout.plain_numbers(octaves.xaxis)
    for axes in space:
        units = fit["distance"].attrs["units"]
        axes.set_xscale("symlog", linthresh=float(fit["distance"][fit["distance"] > 0].min()), linscale=0.3)
        axes.set_xticks(fit["distance"].values, [number(each, 2) for each in fit["distance"].values])
        axes.set(
            xlabel="Distance between sites" + f" ({units})" * bool(units), ylabel="Chance of one species"
        )
    names = [name.replace("fall in kinship from", "kinship,") for name in fit["statistic"].values]
    scores.axvspan(-FAR_OFF, FAR_OFF, color=MODEL, alpha=0.15, linewidth=0)
    scores.barh(names, fit["z"].clip(-50, 50), color=CENSUS, height=0.5)
    scores.set_xlabel("Census above simulations (SD)")
    scores.tick_params(axis="y", labelsize="small")
    scores.invert_yaxis()
    layout.legend(figure, octaves)
    layout.note(
        figure, f"The shading reaches {FAR_OFF:g} standard deviations (SD) from the simulations' mean."
    )
    far = int((np.abs(fit["z"]) > FAR_OFF).sum())
    layout.finding(
        figure, f"the fitted model misses {far or 'none'} of the census's {len(names)} statistics."
    )
    return figure


def _coverage(fit: xr.Dataset) -> Figure:
    figure, (*panels, levels) = layout.grid(fit.sizes["key"] + 1)
    stated = np.linspace(0, 1, 51)
    chance = 2 * np.sqrt(stated * (1 - stated) / fit.sizes["held_out"])
    levels.fill_between(stated, stated - chance, stated + chance, color="0.88", linewidth=0)
    for at, axes in enumerate(panels):
        one = fit.isel(key=at)
        ends, colour = (float(one["prior_low"]), float(one["prior_high"])), style.PALETTE[at]
        axes.vlines(one["held_out_truth"], one["held_out_low"], one["held_out_high"], color=colour, alpha=0.2)
        axes.plot(one["held_out_truth"], one["held_out_median"], ".", color=colour, markersize=3)
        axes.plot(ends, ends, color="black", linewidth=0.8)
        for along in "xy":
            _axis(axes, along, one, ends)
        axes.set(xlabel=f"{axes.get_xlabel()}, true", ylabel="Estimate")
        layout.title(axes, f"{float(one['coverage']):.0%} hold the truth")
        covered = [coverage(one["held_out_rank"].values, level) for level in stated]
        levels.plot(
            stated, covered, color=colour, label=style.literal(name_of(one["key"].item(), brief=True))
        )
    levels.set(xlabel="Level of the interval", ylabel="Share that holds the truth")
    levels.legend(fontsize="small")
    layout.note(figure, f"Points are medians, and bars their {fit.attrs['level']:.0%} credible intervals.")
    layout.finding(figure, in_words(fit)[1])
    return figure
