"""Running a point again for its events. All are pure functions of slot and time, so it is the same run."""

from collections.abc import Iterator

import numpy as np

from driftkernels.coalescence.diversity import diversity
from driftkernels.genealogy.tracer import Tracer
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike
from driftlab.scenario import scenario_file
from driftlab.simulation import running
from driftlab.simulation.progress import progress_bar
from driftlab.tracing import event_log, limits


def trace(scenario: PathLike, simulated: PathLike, holds: str, path: PathLike, backend: str) -> None:
    """Write a log, provided that its communities are those of the diversity file `simulated`."""
    setup, known = scenario_file.read_to_simulate(scenario), artefacts.read(simulated, "diversity")
    limits.check(setup, holds, scenario, known["richness"].values)
    runner = running.runner(setup, backend, community=True)

    def pieces() -> Iterator[np.ndarray]:
        with progress_bar(setup) as show:
            tracer = Tracer(
                setup.timeline,
                setup.sample,
                setup.start,
                moves=holds == "all",
                backend=runner.backend,
                settings=runner.settings,
                observer=show,
            )
            yield from tracer.pieces()
        found = diversity(np.concatenate(tracer.species), setup.runs, setup.sample.size)
        if not np.array_equal(found.fingerprint, known["fingerprint"].values.ravel()):
            raise InputError(
                f"{simulated} holds other communities than {scenario} gives; delete it and run again"
            )

    attributes = artefacts.derived(event_log.KIND, [scenario, simulated], backend=runner.backend)
    event_log.write(setup, holds, pieces(), path, attributes)
