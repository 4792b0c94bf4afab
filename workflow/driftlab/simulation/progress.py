"""How far a simulation has come, and how long it has to go."""

import bisect
import contextlib
import functools
import math
import sys
from collections.abc import Callable, Iterator
from time import perf_counter

from tqdm import tqdm

from driftkernels.coalescence.engine import Progress
from driftlab.runtime.terminal import duration
from driftlab.scenario import estimates
from driftlab.scenario.scenario_file import Setup

QUIET_SECONDS = 5


class Tracker:
    """Counts work in generations that lineages have lived, for a run that stops `before` generations ago."""

    def __init__(self, setup: Setup | None, before: float = math.inf) -> None:
        self.setup, self.before = setup, before
        self.seconds, self.done = [0.0], [0.0]
        self.latest: Progress | None = None
        self.from_start, self.share = True, 0.0
        self.pooled = 0.0  # the generations for which the pieces of a stream run before they are joined

    def note(self, now: Progress, seconds: float) -> None:
        if not self.latest:  # a first slice is a few generations, unless the run goes on from stored lineages
            self.from_start = now.generations < 100
        since = self.latest.generations if self.latest else 0 if self.from_start else now.generations
        # Time starts again with each piece of a stream.
        lived = now.generations - since if now.generations >= since else now.generations
        self.seconds.append(seconds)
        self.done.append(self.done[-1] + now.live * lived)
        self.latest = now
        if now.seeded < 1:
            self.pooled = max(self.pooled, now.generations)

    def outlook(self) -> tuple[float, float]:
        """The share that is done, which never falls, and the seconds that are left."""
        recent = bisect.bisect(self.seconds, 0.75 * self.seconds[-1]) - 1
        pace = (self.seconds[-1] - self.seconds[recent]) / max(self.done[-1] - self.done[recent], 1)
        left = pace * self._ahead()
        self.share = max(self.share, self.seconds[-1] / (self.seconds[-1] + left))
        return self.share, left

    def _ahead(self) -> float:
        assert self.latest
        age, live, seeded, done = self.latest.generations, self.latest.live, self.latest.seeded, self.done[-1]
        lifetime = min(self._lifetime or age, max(0, self.before - age))
        # Lineages thin out as 1 / age, but for those in isolated patches, which only the estimate knows of.
        thinning = live * age * math.log1p(lifetime / max(age, 1e-9))
        ahead = max(thinning, self._expected - done)
        if age <= self.pooled:  # other pieces are waiting, or yet to come
            return max(ahead, done * (1 - seeded) / max(seeded, 1e-9))
        return min(ahead, live * lifetime)

    @functools.cached_property
    def _lifetime(self) -> float | None:
        if not self.setup:
            return None
        return float(estimates.lifetimes(self.setup).max()) / self.setup.timeline.epochs[-1].scenario.turnover

    @functools.cached_property
    def _expected(self) -> float:
        if not (self.setup and self.from_start and self.before == math.inf):
            return 0
        turnover = self.setup.timeline.epochs[-1].scenario.turnover
        return self.setup.replicates * sum(run.turnovers for run in estimates.runs(self.setup)) / turnover


@contextlib.contextmanager
def progress_bar(
    setup: Setup | None = None, before: float = math.inf
) -> Iterator[Callable[[Progress], None]]:
    """Shown once a run has taken a few seconds. Without the setup, it foresees no slow last lineages."""
    tracker, began = Tracker(setup, before), None
    with _bar() as draw:

        def show(progress: Progress) -> None:
            nonlocal began
            began = began or perf_counter()  # after the first slice, which includes any compiling
            tracker.note(progress, seconds := perf_counter() - began)
            if seconds > QUIET_SECONDS:
                draw(*tracker.outlook(), f", {progress.live:,} lineages")

        yield show


@contextlib.contextmanager
def steady_bar(doing: str = "simulating") -> Iterator[Callable[[float], None]]:
    """For work that goes at an even pace. It takes the share that is done."""
    first: list[tuple[float, float]] = []
    with _bar(doing) as draw:

        def show(share: float) -> None:
            first[:] = first or [(perf_counter(), share)]
            began, before = first[0]
            if share > before:
                draw(share, (perf_counter() - began) * (1 - share) / (share - before), "")

        yield show


@contextlib.contextmanager
def _bar(doing: str = "simulating") -> Iterator[Callable[[float, float, str], None]]:
    layout = doing + " {percentage:3.0f}%|{bar:20}| {elapsed}{postfix}"
    interval = 0.5 if sys.stderr.isatty() else 30
    with tqdm(
        total=1, delay=QUIET_SECONDS, mininterval=interval, miniters=0, bar_format=layout, leave=False
    ) as bar:

        def draw(share: float, left: float, more: str) -> None:
            bar.set_postfix_str(f"about {duration(left)} left{more}", False)
            bar.update(share - bar.n)

        yield draw
