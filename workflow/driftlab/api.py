"""Experiments from Python, with no files."""

import json
from collections.abc import Iterator
from typing import Any

import numpy as np
import xarray as xr

from driftkernels.backend import Backend, resolve
from driftkernels.coalescence.state import State
from driftlab.runtime import artefacts
from driftlab.scenario import estimates
from driftlab.scenario.preparation import prepare
from driftlab.scenario.scenario_file import Setup
from driftlab.simulation import running, summary
from driftlab.simulation.community import Community
from driftlab.study.experiment import Experiment
from driftlab.study.mistakes import validated
from driftlab.study.scenario import input_files
from driftlab.study.sweep import points


def simulate(*, backend: str = "auto", memory_gb: float | None = None, **experiment: Any) -> xr.Dataset:
    """The summary of an experiment, given by a study's keys. Arrays may stand for maps and matrices.

    Keys that only ask for further files, such as `analyses` and `loss`, are checked and have no effect.
    """
    found, datasets, backends = points(experiment), [], []
    for point in found:
        setup, state, used = _finished(point.experiment, backend, memory_gb, community=False)
        datasets.append(summary.diversity(setup, state))
        backends.append(used)
    dataset = summary.across_sweep(datasets, [p.coordinates for p in found], [p.subfolder for p in found])
    first = found[0].experiment
    settings = first.simulated() | {
        "sweep": {key: dataset[key].values.tolist() for key in found[0].coordinates}
    }
    attributes = artefacts.provenance(
        "summary",
        json.loads(json.dumps(settings, default=_array_in_words)),
        inputs=dict.fromkeys(path for point in found for path in input_files(point.experiment)),
        seed=first.seed,
        backend="cuda" if "cuda" in backends else "cpu",
    )
    return dataset.assign_attrs(attributes, swept=json.dumps(list(found[0].coordinates)))


def simulate_communities(
    *, backend: str = "auto", memory_gb: float | None = None, **experiment: Any
) -> list[tuple[int, float, Community]]:
    """The replicate, speciation probability and community of each run of an experiment with no sweep."""
    if experiment.get("sweep"):
        raise ValueError("simulate_communities takes no `sweep`; call it once for each value")
    setup, state, _ = _finished(validated(Experiment, experiment), backend, memory_gb, community=True)
    records, lengths = summary.community(setup, state)
    columns: Iterator[list[np.ndarray]] = (
        np.split(c.astype(np.int64), np.cumsum(lengths)[:-1]) for c in records
    )
    runs = zip(np.ndindex(lengths.shape), zip(*columns, strict=True), strict=True)
    return [(replicate, setup.speciation[column], Community(*run)) for (replicate, column), run in runs]


def _finished(
    experiment: Experiment, backend: str, memory_gb: float | None, community: bool
) -> tuple[Setup, State, Backend]:
    if backend != "auto":
        resolve(backend)
    setup = prepare(experiment.model_copy(update={"community": community}))
    estimates.check(setup, community, experiment.engine)
    if experiment.engine == "sequential":
        return setup, running.sequentially(setup), "cpu"
    runner, earlier = running.runner(setup, backend, community, memory_gb), list[State]()
    for before in [*sorted(experiment.pause_before), None]:
        if experiment.shards > 1:
            shards = [
                running.Shard(at, experiment.shards, experiment.shard_by) for at in range(experiment.shards)
            ]
            earlier = [runner.shard(shard, earlier, before) for shard in shards]
        earlier = [runner.leg(earlier, before)]
    return setup, earlier[0], runner.backend


def _array_in_words(array: Any) -> str:
    return f"an array of shape {array.shape}"
