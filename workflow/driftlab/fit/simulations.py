"""Many simulations of a census, on all cores, stored as they come."""

import os
from collections.abc import Iterator, Sequence
from time import monotonic, process_time

import joblib
import numpy as np
import xarray as xr

from driftkernels import threads
from driftkernels.backend import resolve
from driftlab.fit.likelihood import spread_over
from driftlab.fit.model import PRIOR, Model
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import PathLike
from driftlab.simulation.progress import steady_bar

KIND = "simulations of a fit"
BATCH = 8
WORTH_WORKERS = 8  # seconds of work; starting them takes about half that
WORTH_A_GPU = 1 << 20  # individuals in the census; smaller ones go faster side by side on the cores


def measured(model: Model, shares: np.ndarray, stream: int, first: int, backend: str) -> Iterator[np.ndarray]:
    """For each simulation from the number `first` on, its statistics. Other streams add their curves."""
    numbers = range(first, len(shares))
    if model.design.sample.size >= WORTH_A_GPU and resolve(backend) == "cuda":
        for number in numbers:
            yield from _batch(model, shares[[number]], stream, [number], "cuda")
        return
    # The first one leaves the kernels compiled for all, and the next say how long the rest would take.
    here, clock = 0, process_time()
    for number in numbers:
        left = (len(numbers) - here) * (process_time() - clock) / max(1, here - 1)
        if here > 2 and threads.count() > 1 and left > WORTH_WORKERS:
            break
        yield from _batch(model, shares[[number]], stream, [number], "cpu")
        here, clock = here + 1, clock if here else process_time()
    # Processes, since a small simulation spends much of its time in Python.
    size = int(np.clip((len(numbers) - here) // (4 * threads.count()), 1, BATCH))
    batches = [numbers[at : at + size] for at in range(here, len(numbers), size)]
    work = (joblib.delayed(_batch)(model, shares[batch], stream, batch, "cpu") for batch in batches)
    if batches:
        with joblib.parallel_config("loky", inner_max_num_threads=1, idle_worker_timeout=30):
            for rows in joblib.Parallel(threads.count(), return_as="generator", max_nbytes=None)(work):
                yield from rows


def _batch(
    model: Model, shares: np.ndarray, stream: int, numbers: Sequence[int], backend: str
) -> list[np.ndarray]:
    rows = []
    with threads.limit(1 if backend == "cpu" else threads.count()):
        for each, number in zip(shares, numbers, strict=True):
            counts = model.simulate(each, stream, number, backend)
            curves = () if stream == PRIOR else model.statistics.curves(counts)
            rows.append(np.concatenate([model.statistics.of(counts), *curves]))
    return rows


def across_the_prior(
    model: Model, count: int, store: PathLike | None, backend: str
) -> tuple[np.ndarray, np.ndarray]:
    """Each simulation's shares of the priors, and its statistics. Those in the `store` are not run again."""
    rows = _stored(model, store)
    shares = spread_over(len(model.keys), max(count, len(rows)), model.experiment.seed)
    log.info("%d simulations are stored, and %d are to run", len(rows), max(0, count - len(rows)))
    interval = float(os.environ.get("DRIFTLAB_CHECKPOINT_SECONDS", 10))
    due, saved = monotonic() + interval, len(rows)
    try:
        with steady_bar() as show:
            for row in measured(model, shares[:count], PRIOR, len(rows), backend):
                rows.append(row)
                show(len(rows) / count)
                if store and monotonic() >= due:
                    _store(model, shares, rows, store)
                    due, saved = monotonic() + interval, len(rows)
    finally:
        if store and len(rows) > saved:
            _store(model, shares, rows, store)
    return shares[:count], np.array(rows[:count])


def _stored(model: Model, store: PathLike | None) -> list[np.ndarray]:
    if not store or not os.path.exists(store):
        return []
    try:
        dataset = artefacts.read(store, KIND)
    except InputError as flaw:
        log.warning("not using the stored simulations: %s", flaw)
        return []
    return list(dataset["statistics"].values) if dataset.attrs["identity"] == model.identity else []


def _store(model: Model, shares: np.ndarray, rows: list[np.ndarray], store: PathLike) -> None:
    dataset = xr.Dataset(
        {
            "value": (("simulation", "key"), model.values(shares[: len(rows)])),
            "statistics": (("simulation", "statistic"), np.array(rows)),
        },
        {"key": np.array(model.keys, object), "statistic": np.array(model.statistics.names, object)},
    )
    attributes = artefacts.provenance(KIND, model.experiment.simulated(), seed=model.experiment.seed)
    artefacts.write(dataset, store, attributes | {"identity": model.identity})
