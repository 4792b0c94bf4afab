"""The tuner: it times a kernel under each candidate's settings, and stores the winners."""

import json
import multiprocessing
from collections.abc import Callable, Iterable, Mapping, Sequence
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any, NamedTuple

from driftkernels import threads, tuning
from driftkernels.backend import Backend
from driftkernels.tuning import Settings
from driftlab.benchmarking import results
from driftlab.benchmarking.harness import Bench, describe
from driftlab.benchmarking.timing import Clock
from driftlab.runtime import artefacts
from driftlab.runtime.errors import InputError, log
from driftlab.runtime.files import PathLike, atomic
from driftlab.study.benchmarks.base import Limits

KIND = "tuning"
BRIEF = Limits(seconds=0.002, repeats=3)


class Trial(NamedTuple):
    """One of the workloads that candidates are scored on. `call` and `check` are as for `Bench.time`."""

    name: str
    call: Callable[[], Any]
    check: Callable[[Any], Any]


class Tuner:
    """Finds the winners of one kernel family, for the back end that the study uses."""

    def __init__(self, family: str, backend: str = "auto") -> None:
        self.family = family
        self._bench = Bench(family, backend)
        self.backend: Backend = self._bench.backend
        self.winners: dict[str, Settings] = {}

    def tune(
        self,
        key: str,
        candidates: Sequence[Settings],
        trials: Iterable[Trial],
        *,
        clock: Clock | None = None,
        limits: Limits = BRIEF,
    ) -> Settings:
        """The candidate with the least time over all trials. `trials` may make each one's data in turn."""
        totals = [0.0] * len(candidates)
        for name, call, check in trials:
            for at, candidate in enumerate(candidates):
                case: dict[str, str | int] = {"trial": name, **candidate}
                with tuning.trying(self.family, candidate):
                    totals[at] += self._bench.time(key, case, call, check, clock=clock, limits=limits).seconds
        self.winners[key] = winner = candidates[totals.index(min(totals))]
        log.info("%s: the winner is %s", key, describe(winner))
        return winner

    def write(self, path: PathLike, study_store: PathLike, settings: Mapping[str, Any]) -> None:
        """Write all times to `path`, and add the winners to the study's store and the user's."""
        found = results.table(self._bench.rows.values())
        attributes = artefacts.provenance(KIND, settings, backend=self.backend)
        artefacts.write(results.dataset(found), path, {**attributes, "winners": json.dumps(self.winners)})
        self._store(Path(study_store))
        try:
            self._store(tuning.user_store())
        except (OSError, InputError) as error:  # `atomic` gives the second
            cause = error.__cause__ or error
            log.warning("only this study will use the winners, as the cache cannot be written: %s", cause)
        tuning.reload()

    def _store(self, store: Path) -> None:
        file = tuning.file_in(store, self.family, self.backend)
        with atomic(file) as temporary:
            temporary.write_text(
                json.dumps(tuning.read(file) | self.winners, indent=1, sort_keys=True) + "\n"
            )


def compile_ahead(work: Callable[[Any], Any], tasks: Sequence[Any]) -> None:
    """Run a module's function on each task in other processes, so that the kernels it compiles are cached."""
    spawn = multiprocessing.get_context("spawn")  # a fork cannot use CUDA
    with ProcessPoolExecutor(threads.count(), spawn) as pool:
        for done in [pool.submit(work, task) for task in tasks]:
            if error := done.exception():
                log.info("compiling ahead failed, and is left to the job itself: %s", error)
