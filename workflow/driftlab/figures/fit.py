"""A fit: its joint posterior, the census beside its predictions, and its held-out simulations."""

import itertools

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from driftlab.figures import series, style
from driftlab.fit.checks import FAR_OFF, coverage
from driftlab.fit.wording import in_metres, label

MODEL, CENSUS = style.PALETTE[:2]
NARROW = 0.25  # of a prior's logarithmic range; a posterior that spans less is shown enlarged


def figure(name: str, results: series.Results, interval: float) -> Figure:
    fit = in_metres(results("fit"))
    if name == "fit_checks":
        return _checks(fit, interval)
    return _posterior(fit) if name == "fit" else _coverage(fit)


def _axis(axes: Axes, along: str, one: xr.Dataset, ends: tuple[float, float]) -> None:
    axes.set(**{f"{along}scale": "log", f"{along}lim": ends, f"{along}label": style.literal(label(one))})
    axis, ratio = getattr(axes, f"{along}axis"), ends[1] / ends[0]
    axis.set_minor_formatter(NullFormatter())
    if ratio < 100:
        axis.set_major_locator(LogLocator(subs=(1, 2, 5) if ratio > 4 else "all"))
        axis.set_major_formatter("{x:.3g}")


def _range(one: xr.Dataset) -> tuple[float, float]:
    low, high = float(one["prior_low"]), float(one["prior_high"])
    least, most = float(one["draws"].min()), float(one["draws"].max())
    if np.log(most / least) > NARROW * np.log(high / low):
        return low, high
    return max(low, least / 1.3), min(high, most * 1.3)


def _posterior(fit: xr.Dataset) -> Figure:
    keys = [fit.isel(key=at) for at in range(fit.sizes["key"])]
    pairs = list(itertools.combinations(keys, 2))
    figure, panels = series.grid(len(keys) + len(pairs))
    for axes, one in zip(panels, keys, strict=False):
        low, median, high = (float(one[name]) for name in ("low", "median", "high"))
        axes.axvspan(low, high, color=MODEL, alpha=0.15, linewidth=0)
        axes.hist(one["draws"], np.geomspace(*_range(one), 41).tolist(), color=MODEL)
        axes.axvline(median, color="black", linewidth=1)
        axes.set_ylabel("Draws")
        _axis(axes, "x", one, _range(one))
        series.title(axes, f"{median:.3g} ({low:.3g} to {high:.3g})")
    for axes, (across, up) in zip(panels[len(keys) :], pairs, strict=True):
        axes.plot(across["draws"], up["draws"], ".", color=MODEL, alpha=0.3, markersize=3, rasterized=True)
        _axis(axes, "x", across, _range(across))
        _axis(axes, "y", up, _range(up))
    return figure


def _checks(fit: xr.Dataset, interval: float) -> Figure:
    runs, spatial = fit.rename(prediction="replicate"), bool(fit.sizes["distance"])
    figure, (octaves, *space, scores) = plt.subplots(1, 2 + spatial, figsize=(4.6 * (2 + spatial), 4.2))
    curves = [
        (octaves, 2.0 ** fit["octave"], "species"),
        *((axes, fit["distance"], "similarity") for axes in space),
    ]
    for axes, x, variable in curves:
        series.band(axes, x, runs[f"predicted_{variable}"], interval, MODEL, "Posterior's simulations")
        axes.plot(x, fit[f"observed_{variable}"], "o", color=CENSUS, label="Census")
    octaves.set(xscale="log", xlabel="Abundance, by octave", ylabel="Species")
    for axes in space:
        units = fit["distance"].attrs["units"]
        axes.set_xscale("symlog", linthresh=float(fit["distance"][fit["distance"] > 0].min()), linscale=0.3)
        axes.set_xticks(
            fit["distance"].values, [f"{float(f'{each:.3g}'):g}" for each in fit["distance"].values]
        )
        axes.set(
            xlabel="Distance between sites" + f" ({units})" * bool(units), ylabel="Chance of one species"
        )
    names = [name.replace("fall in kinship from", "kinship,") for name in fit["statistic"].values]
    scores.axvspan(-FAR_OFF, FAR_OFF, color=MODEL, alpha=0.15, linewidth=0)
    scores.barh(names, fit["z"].clip(-50, 50), color=CENSUS, height=0.5)
    scores.set_xlabel("Census above simulations (SD)")
    scores.tick_params(axis="y", labelsize="small")
    scores.invert_yaxis()
    series.legend(figure, octaves)
    return figure


def _coverage(fit: xr.Dataset) -> Figure:
    figure, (*panels, levels) = series.grid(fit.sizes["key"] + 1)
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
        axes.set(xlabel=f"True {axes.get_xlabel()}", ylabel="Estimate")
        series.title(axes, f"{float(one['coverage']):.0%} of intervals hold the truth")
        covered = [coverage(one["held_out_rank"].values, level) for level in stated]
        levels.plot(stated, covered, color=colour, label=style.literal(label(one)))
    levels.set(xlabel="Level of the interval", ylabel="Share that holds the truth")
    levels.legend(fontsize="small")
    return figure
