"""The steps that simulate: shards, legs that end in a pause, and the last leg."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from time import perf_counter
from typing import Any

from driftkernels import threads
from driftkernels.backend import Backend, device_name, resolve
from driftkernels.coalescence.pool import known_in
from driftlab.runtime import artefacts
from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike
from driftlab.scenario import lineage_file, scenario_file
from driftlab.simulation import community, guilds, ladders, running, summary
from driftlab.simulation.checkpoints import Checkpoints


@dataclass(frozen=True)
class Leg:
    scenario: PathLike
    earlier: Sequence[PathLike]  # lineage files to go on from: a pause, or the shards of this leg
    before: float | None  # the pause that ends it
    checkpoint: PathLike | None
    community: bool
    engine: str
    shard: tuple[int, int, str] | None = None
    ladder: PathLike | None = None


def simulate(leg: Leg, outputs: Mapping[str, PathLike], backend: str, memory_gb: float | None) -> None:
    """Write `lineages` at a shard's end or a pause; at the very end, `diversity` and perhaps `community`."""
    setup = scenario_file.read_to_simulate(leg.scenario)
    saved: list[Checkpoints] = []
    used: Backend = "cpu"
    chosen: dict[str, str] = {}
    began = perf_counter()
    if leg.engine == "sequential":
        resolve(backend)  # `cuda` with no GPU is an error whatever the engine
        _announce(setup, used)
        state = running.sequentially(setup)
    else:
        rungs = ladders.read(leg.ladder) if leg.ladder else []
        runners = guilds.runners(setup, rungs, backend, leg.community, memory_gb)
        earlier, used = [lineage_file.read(setup, path) for path in leg.earlier], runners[0].backend
        _announce(setup, used)
        shard, states = leg.shard and running.Shard(*leg.shard), []
        for guild, runner in enumerate(runners):
            if leg.checkpoint:
                saved.append(_checkpoints(leg, setup, guild))
                runner = replace(runner, checkpoints=saved[-1])
            states.append(
                runner.shard(shard, earlier, leg.before) if shard else runner.leg(earlier, leg.before)
            )
        state = guilds.joined(setup, states)
        del states
        if rungs:
            chosen["method"] = "; ".join(dict.fromkeys(runner.method.name for runner in runners))
    log.info("simulated in %.2f s, with any compiling", perf_counter() - began)

    def provenance(kind: str) -> dict[str, Any]:
        sources = [leg.scenario, *leg.earlier, *filter(None, [leg.ladder])]
        return artefacts.derived(kind, sources, backend=used) | chosen

    if "lineages" in outputs:
        lineage_file.write(setup, state, outputs["lineages"], provenance("lineages"))
    if "community" in outputs:
        dataset = community.to_dataset(*summary.community(setup, state), setup.speciation)
        if setup.pool:
            dataset = community.with_pool(dataset, known_in(setup.species_of(state)))
        artefacts.write(community.located(dataset, setup.grid), outputs["community"], provenance("community"))
    if "diversity" in outputs:
        artefacts.write(summary.diversity(setup, state), outputs["diversity"], provenance("diversity"))
    for checkpoints in saved:
        checkpoints.discard()


def _checkpoints(leg: Leg, setup: scenario_file.Setup, guild: int) -> Checkpoints:
    assert leg.checkpoint
    path = Path(leg.checkpoint)
    # Which lineages a shard has depends on the pause that it starts from.
    start = [Path(each).name for each in leg.earlier]
    method = [ladders.VERSION] if leg.ladder else []
    identity = json.dumps([setup.identity, start, leg.before, leg.community, leg.shard, *method])
    return Checkpoints(path.with_stem(f"{path.stem}-guild-{guild}") if guild else path, identity)


def simulate_leg(outputs: Mapping[str, PathLike], backend: str, memory_gb: float | None, **leg: Any) -> None:
    simulate(Leg(**leg), outputs, backend, memory_gb)


def _announce(setup: scenario_file.Setup, backend: Backend) -> None:
    log.info(
        "simulating on %s (%s); individuals: %d, runs: %d, CPU threads: %d",
        backend, device_name(backend), setup.sample.size, setup.runs, threads.count(),
    )  # fmt: skip
