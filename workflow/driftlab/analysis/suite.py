"""All analyses of the runs on one site."""

from collections.abc import Iterable, Mapping

import numpy as np
import xarray as xr

from driftlab.analysis.overlay import Overlay
from driftlab.analysis.site import Site
from driftlab.analysis.statistic import Statistic, in_metres
from driftlab.analysis.statistics.nearest_conspecific import NearestConspecific
from driftlab.analysis.statistics.octaves import Octaves
from driftlab.analysis.statistics.patches import Patches
from driftlab.analysis.statistics.plots import Plots
from driftlab.analysis.statistics.rank_abundance import RankAbundance
from driftlab.analysis.statistics.richness_map import RichnessMap
from driftlab.analysis.statistics.similarity import Similarity
from driftlab.analysis.statistics.species_area import SpeciesArea
from driftlab.simulation.community import Community
from driftlab.study.analyses import Analyses, Analysis
from driftlab.study.census import Observed

STATISTICS: dict[str, type[Statistic]] = {
    "rank_abundance": RankAbundance,
    "octaves": Octaves,
    "species_area": SpeciesArea,
    "similarity": Similarity,
    "nearest_conspecific": NearestConspecific,
    "patches": Patches,
    "plots": Plots,
    "richness_map": RichnessMap,
}
COMPARED = ("rank_abundance", "octaves", "species_area", "similarity", "nearest_conspecific")


def analyse(
    site: Site,
    runs: Iterable[tuple[int, float, Community]],
    analyses: Mapping[str, Analysis],
    observed: Observed | None = None,
    seed: int = 0,
) -> dict[str, xr.Dataset]:
    """Each analysis by name, and `census` for the comparison. Runs come by replicate and then speciation."""
    statistics = prepared(site, analyses)
    census = Overlay(observed, site) if observed else None
    curves = {name: analyses.get(name) or Analyses.section(name)() for name in COMPARED}
    matched = prepared(census.site, curves) if census else {}
    values: dict[float, None] = {}  # of speciation, in order
    for replicate, speciation, community in runs:
        values[speciation] = None
        if statistics:
            tally = site.tally(community)
            for statistic in statistics.values():
                statistic.add(tally, speciation)
        if census:
            tally = census.matched(community, np.random.default_rng([seed, replicate]))
            for statistic in matched.values():
                statistic.add(tally, speciation)
    found = {name: in_metres(statistic.dataset(list(values)), site) for name, statistic in statistics.items()}
    if census:
        parts = []
        for name, statistic in prepared(census.site, curves).items():
            statistic.add(census.tally, 0)
            field = statistic.dataset([0])[list(statistic.VARIABLES)].isel(
                replicate=0, speciation=0, drop=True
            )
            field = field.rename({variable: f"observed_{variable}" for variable in field})
            both = [matched[name].dataset(list(values)), field]
            parts.append(xr.merge(both, join="outer", fill_value=statistic.PADDING, combine_attrs="override"))
        found["census"] = xr.merge(parts, join="exact", compat="equals").assign(cell_size=census.cell_size)
    return found


def prepared(site: Site, analyses: Mapping[str, Analysis]) -> dict[str, Statistic]:
    return {name: STATISTICS[name](site, settings) for name, settings in analyses.items()}
