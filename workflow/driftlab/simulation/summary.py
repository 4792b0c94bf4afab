"""Finished runs as datasets: a point's diversity and its community."""

import numpy as np
import xarray as xr

from driftkernels.coalescence import diversity as measures
from driftkernels.coalescence.state import State
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation.community import RUNS, Community

MEANINGS = {
    "individuals": "sample size",
    "richness": "species",
    "singletons": "species with one individual",
    "simpson": "chance that two distinct sampled individuals are one species",
    "shannon": "entropy of the abundances, in nats",
    "fingerprint": "digest of the community",
}


def diversity(setup: Setup, finished: State) -> xr.Dataset:
    found = measures.diversity(setup.species_of(finished).lineages, setup.runs, setup.sample.size)._asdict()
    return xr.Dataset(
        {
            name: (RUNS, found[name].reshape(setup.replicates, -1), {"long_name": meaning})
            for name, meaning in MEANINGS.items()
        },
        coords={
            "replicate": np.arange(setup.replicates),
            "speciation": ("speciation", setup.speciation, {"long_name": "speciation probability"}),
        },
    )


def community(setup: Setup, finished: State) -> tuple[Community, np.ndarray]:
    """The records of all runs end to end, and their numbers by replicate and speciation."""
    finished = setup.species_of(finished)
    assert finished.members
    *records, lengths = measures.community(finished.lineages, finished.members, setup.sample, setup.runs)
    return Community(*records), lengths.reshape(setup.replicates, -1)
