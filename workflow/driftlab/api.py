"""Experiments from Python."""

import warnings
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path, PurePosixPath
from typing import Any

import xarray as xr

from driftlab.plan import in_memory, stored
from driftlab.plan.ledger import outdated_results
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.study.base import expanded
from driftlab.study.sweep import Point, points

ON_THE_WAY = {
    "draws",
    "first-guess",
    "shards",
    "futures",
    "checkpoints",
    "groups",
    "machines",
}  # folders whose files a tree leaves out
ONLY_A_PART = "asks for a result that only `driftlab.run_experiment` returns"
LOADED_UP_TO = 1 << 26  # bytes; larger files are read on demand


def run_experiment(
    *, backend: str = "auto", memory_gb: float | None = None, results: PathLike | None = None, **keys: Any
) -> xr.DataTree:
    """Compute all that an experiment's keys ask for.

    Args:
        backend: 'auto', 'cuda' or 'cpu'.
        memory_gb: Memory for a simulation's lineages. Larger samples are streamed.
        results: A folder, without which no file is written. Results go under its `experiments/experiment`,
            with any `exports`, GeoTIFFs and tree sequences, and a second call runs only what has changed.
        keys: Those of an experiment in a study. Arrays may stand for maps.

    Returns:
        An `xarray.DataTree`, with a node for each result file.

    Example:
        >>> pond = {"kind": "non_spatial", "individuals": 100}
        >>> tree = run_experiment(scenario=pond, speciation=0.1, results="results")
        >>> tree["summary"]["individuals"].item()
        100
    """
    found, options = points(keys), in_memory.options(backend, memory_gb)
    plan = in_memory.plan_of(found, str(results or "results"))
    wanted = [step for step in plan.of_stages(plan.held) if step.rule != "plot_figure"]
    if results:
        stored.bring_up_to_date(plan, wanted, options)
        files = {each: Path(plan.results, each) for step in plan.leading_to(wanted) for each in step.outputs}
        datasets = _nodes((result, file) for result, file in files.items() if file.exists())
    else:
        _warn_of(found, ["exports"], "needs files, so give `results` a folder")
        # What can find a mistake comes before the simulations.
        first = [*(step for step in plan.steps.values() if step.rule == "generate_units"), *plan.checks]
        steps = plan.leading_to([*first, *(step for step in wanted if any(map(_is_node, step.outputs)))])
        datasets = _nodes((each.name, each) for each in in_memory.performed(steps, options))
    return _tree(
        {result.removeprefix(f"{in_memory.FOLDER}/"): dataset for result, dataset in datasets.items()}
    )


def open_results(folder: PathLike) -> xr.DataTree:
    """Open a folder of results, and warn of those whose sources have been made anew since.

    Args:
        folder: A study's `results`, or that of `run_experiment`.

    Returns:
        An `xarray.DataTree`, with a node for each netCDF file. An experiment is `experiments/NAME`.

    Example:
        >>> open_results("results")["experiments/experiment/summary"].sizes["replicate"]
        1
    """
    results = expanded(folder)
    files = {file.relative_to(results).as_posix(): file for file in sorted(results.rglob("*.nc"))}
    stages = ("experiments/", "validation/", "accuracy/", "benchmarks/summary", "tuning/summary")
    files = {result: file for result, file in files.items() if result.startswith(stages) and _is_node(result)}
    if not files:
        raise InputError(
            f"{folder} holds no results of driftlab; name the folder that has `experiments` in it"
        )
    files = _without_former_points(files)
    if outdated := [result for result in outdated_results(results) if result in files]:
        warnings.warn(
            f"out of date, until the study is run again: {', '.join(sorted(outdated)):.500}", stacklevel=2
        )
    return _tree(_nodes(files.items()))


def tree_sequences(point: xr.DataTree) -> Iterator[Any]:
    """Build the genealogy of each run.

    Args:
        point: The tree of an experiment with `genealogy: true`, or of a point of its sweep.

    Returns:
        An iterator over tskit tree sequences, each with a root for each species.

    Example:
        >>> traced = run_experiment(scenario=pond, speciation=0.1, genealogy=True)
        >>> next(tree_sequences(traced)).num_samples
        100
    """
    from driftlab.tracing import trees

    if "ancestry" not in point.children:
        raise InputError(
            "these results have no node `ancestry`; set `genealogy: true`, and choose a sweep's point"
        )
    log = point["ancestry"].to_dataset()
    return (each.tree_sequence() for each in trees.tables(log, log.attrs))


def simulate(*, backend: str = "auto", memory_gb: float | None = None, **experiment: Any) -> xr.Dataset:
    """Compute an experiment's summary alone, in less memory, and warn of keys that ask for more.

    Args:
        backend: 'auto', 'cuda' or 'cpu'.
        memory_gb: Memory for a simulation's lineages. Larger samples are streamed.
        experiment: The keys, as for `run_experiment`.

    Returns:
        The dataset of summary.nc.

    Example:
        >>> simulate(scenario=pond, speciation=1, replicates=2)["richness"].values.tolist()
        [[100], [100]]
    """
    found = points(experiment)
    further = [key for point in found for key in point.experiment.further_results()]
    if "community" in experiment:
        further.append("community")
    _warn_of(found, further, ONLY_A_PART)
    return in_memory.summary(found, backend, memory_gb)


def _warn_of(found: list[Point], keys: list[str], reason: str) -> None:
    for key in dict.fromkeys(keys):
        if any(getattr(point.experiment, key) for point in found):
            warnings.warn(f"`{key}` has no effect here: it {reason}", stacklevel=3)


def _is_node(result: str) -> bool:
    path = PurePosixPath(result)
    within = path.parts[2:] if path.parts[0] == "experiments" else path.parts
    return path.suffix == ".nc" and not any(part in ON_THE_WAY or part.startswith(".") for part in within)


def _without_former_points(files: dict[str, Path]) -> dict[str, Path]:
    """A point that has left a sweep keeps its files, but the experiment's summary no longer names it."""
    former: set[str] = set()
    for experiment in {result.partition("/sweep/")[0] for result in files if "/sweep/" in result}:
        if summary := files.get(f"{experiment}/summary.nc"):
            with artefacts.open_lazily(summary) as dataset:
                named: Any = dataset["folder"].values.ravel() if "folder" in dataset.coords else []
            points = {f"sweep/{each.name}" for each in summary.parent.glob("sweep/*")}
            former |= {f"{experiment}/{point}" for point in points.difference(named)}
    return {result: file for result, file in files.items() if "/".join(result.split("/")[:4]) not in former}


def _nodes(files: Iterable[tuple[str, PathLike]]) -> dict[str, xr.Dataset]:
    """The dataset of each result that a tree shows, and those of its groups."""
    nodes = {}
    for result, file in (each for each in files if _is_node(each[0])):
        large = isinstance(file, Path) and file.stat().st_size > LOADED_UP_TO
        nodes[result] = artefacts.open_lazily(file) if large else artefacts.read(file)
        for name, group in artefacts.groups_in(file, nodes[result]).items():
            nodes[f"{result.removesuffix('.nc')}/{name}"] = group
    return nodes


def _tree(datasets: Mapping[str, xr.Dataset]) -> xr.DataTree:
    """A node shares its coordinates with those below it, so leftovers of other settings are left out."""
    nodes = {result.removesuffix(".nc"): dataset for result, dataset in sorted(datasets.items())}
    for name in list(nodes):
        above = [nodes[str(parent)] for parent in PurePosixPath(name).parents if str(parent) in nodes]
        try:
            xr.align(nodes[name], *above, join="exact", copy=False)
        except ValueError:
            warnings.warn(
                f"{name}.nc is from other settings than the results beside it, and is left out", stacklevel=3
            )
            del nodes[name]
    return xr.DataTree.from_dict(nodes)
