"""Diversity, and its net change after a loss of habitat, in words and as tables."""

import xarray as xr

from driftlab.analysis.loss import with_net_changes
from driftlab.figures import settings
from driftlab.figures.amounts import when
from driftlab.figures.error_bars import ErrorBars
from driftlab.report import tables
from driftlab.report.tables import MOST_ANSWERS, Table

NET_LOSS = (
    "Net change compares the richness of separate simulations, so new species offset extinct ones. In the "
    "long run it can be a gain, as the model lets every fragment breed species of its own. It is no count of "
    "extinctions: `forecast` gives those."
)


def in_words(summary: xr.Dataset, bars: ErrorBars) -> list[str]:
    """Of the poorest and the richest setting."""
    ends = [
        f"{bars.in_words(summary['richness'][place])} species" + (f" with {setting}" if setting else "")
        for setting, place in settings.extremes(summary, summary["richness"].mean("replicate"))
    ]
    return [f"The sample holds {'from ' if len(ends) > 1 else ''}{', to '.join(ends)}."]


def table(summary: xr.Dataset, bars: ErrorBars) -> Table:
    means = summary[["shannon", "simpson"]].mean("replicate")
    columns = {
        "individuals": summary["individuals"].isel(replicate=0, drop=True),
        "species": summary["richness"],
        "with one individual": summary["singletons"],
        "mean Shannon (nats)": means["shannon"],
        "mean Simpson": means["simpson"],
    }
    rows = tables.by_setting(summary, [], columns, bars)
    return Table("Diversity of the sample", rows, note=bars.meaning(summary))


def _per_cent_change(loss: xr.Dataset, bars: ErrorBars) -> xr.DataArray:
    return 100 * with_net_changes(loss, for_means=bars.of_mean(loss))["net_change_fraction"]


def loss_in_words(loss: xr.Dataset, bars: ErrorBars) -> list[str]:
    """A sentence for each setting, or for a few."""
    sentences = []
    for setting, one in settings.split(loss, most=MOST_ANSWERS):
        change = (one["individuals"] / one["baseline_individuals"]).values.flat[0] - 1
        shares = []
        for at in sorted({0, one.sizes["after"] - 1}):
            then = one.isel(after=at)
            lost = -_per_cent_change(then, bars)
            sign, which = (1, "fewer") if lost.mean() >= 0 else (-1, "more")
            shares.append(f"{bars.in_words(sign * lost)} per cent {which} species {when(then)}")
        individuals = f"{abs(change):.0%} {'fewer' if change <= 0 else 'more'} individuals"
        given = f"{setting} and " if setting else ""
        sentences.append(f"With {given}{individuals}, the net change is {' and '.join(shares)}.")
    return sentences


def loss_table(loss: xr.Dataset, bars: ErrorBars) -> Table:
    columns = {
        "species before": loss["baseline_richness"],
        "species left": loss["richness"],
        "net change (%)": _per_cent_change(loss, bars),
        "net change still to come": with_net_changes(loss)["net_change_to_come"],
    }
    rows = tables.by_setting(loss, ["after"], columns, bars)
    return Table("Species after the loss", rows, note=bars.meaning(loss))
