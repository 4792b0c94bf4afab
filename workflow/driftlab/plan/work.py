"""What a simulation costs, and what its job asks for, from the estimates in its scenario file."""

import contextlib
import functools
import math
import os
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, fields
from typing import Any

from driftkernels.threads import cores as usable_cores
from driftlab.plan.fits import GUESS
from driftlab.plan.step import Step
from driftlab.runtime.files import PathLike
from driftlab.runtime.machine import WORTH_A_GPU
from driftlab.runtime.terminal import duration, say
from driftlab.study.names import counted

WORTH_A_THREAD = 2.0  # seconds of work: about what it takes to start a job
SECONDS_PER_BIRTH, SETTING_OUT = 8e-8, 3  # of a forecast's lineage; seeding and tallying it cost three
SECONDS_PER_EVENT, SECONDS_PER_LOGGED_EVENT, BYTES_PER_TRACED = 3e-8, 1e-6, 600  # see docs/events.md
# What a future's maps and counts take on the host, whatever the back end; and a record on being counted.
SECONDS_PER_MAP_CELL, SECONDS_PER_CELL, SECONDS_PER_COUNTED_RECORD = 5e-8, 2e-7, 6e-8
SECONDS_PER_MAP = 0.02  # however small
SECONDS_PER_MAPPED_CELL, BYTES_PER_MAPPED_CELL, MOST_FOR_LANES = 8e-6, 2e4, 5e8  # for each expected map
BYTES_PER_ROW, BYTES_PER_COUNT = 250, 80  # of a tally, and of a result; both with their working copies
REPEATED_SPECIES, MOST_REPEATS = 1e4, 100  # the trials for `richness` take as long as runs with so many
CORES_OF_A_GPU = 300  # an H100 does the work of so many; see docs/performance.md
WORTH_MENTIONING = 5  # times quicker with a GPU
PYTHON_BYTES = 3e8
BASE_MB, BASE_MINUTES = 2000, 10  # for Python, its libraries and compiling
MEMORY_MARGIN, TIME_MARGIN = 2, 4  # the estimates hold to within a small factor


@dataclass(frozen=True)
class Work:
    lineages: float = 0
    bytes: float = 0
    core_seconds: float = 0
    serial_seconds: float = 0
    stepped_generations: float = 0  # a future no longer than this is stepped forward...
    seconds_per_generation: float = 0  # ...at this cost
    host_seconds: float = 0  # those of `core_seconds` that a GPU leaves to the CPU
    stepping_bytes: float = 0  # of one run, on the back end that steps it
    species: float = 0  # in all runs
    records: float = 0  # in the community of one
    cells: float = 0
    map_cells: float = 0
    runs: float = 1
    values: float = 1  # of the speciation probability
    last_lives: float = 0  # events from each run's last lineage to its speciation, all together

    @staticmethod
    def stated(attributes: Mapping[str, Any], replicates: int, speciation: Sequence[float]) -> "Work":
        """From the attributes of a scenario file."""
        runs, lives = replicates * len(speciation), replicates * sum(1 / each for each in speciation if each)
        estimates = {each.name: float(attributes.get(f"estimated_{each.name}", 0)) for each in fields(Work)}
        lineages = float(attributes["individuals"]) * runs
        return Work(
            **estimates | {"lineages": lineages, "runs": runs, "values": len(speciation), "last_lives": lives}
        )

    @staticmethod
    def of_all(works: Sequence["Work"]) -> "Work":
        """One after another."""
        return Work(
            max(work.lineages for work in works),
            max(work.bytes for work in works),
            sum(work.core_seconds for work in works),
            sum(work.serial_seconds for work in works),
            host_seconds=sum(work.host_seconds for work in works),
            stepping_bytes=max(work.stepping_bytes for work in works),
        )

    def seconds(self, threads: int, with_gpu: bool = False) -> float:
        if not with_gpu:
            return self.core_seconds / threads + self.serial_seconds
        on_device = (self.core_seconds - self.host_seconds) / max(CORES_OF_A_GPU, threads)
        return on_device + self.host_seconds / threads + self.serial_seconds

    def in_words(self) -> str:
        cores = usable_cores()
        memory = (PYTHON_BYTES + self.bytes) / 1e9
        words = f"{_time(self.seconds(cores))} on {counted(cores, 'CPU core')}, in {memory:,.1f} GB of memory"
        if self.seconds(cores) > WORTH_MENTIONING * max(self.seconds(cores, with_gpu=True), 1):
            words += f"; {_time(self.seconds(cores, with_gpu=True))} with a GPU like the H100"
            if self.stepping_bytes > 1e9:
                words += f", which needs {self.stepping_bytes / 1e9:,.1f} GB"
        return words

    def future(self, after: Sequence[float], may_step: bool, maps: int = 1) -> "Work":
        """Its times are stepped as far as they can be, and the individuals of the others are traced."""
        until = self.stepped_generations if may_step else 0
        # Lineages thin out as 1 / generations, so each has about a logarithm's worth of births.
        births = sum(SETTING_OUT + math.log1p(time - until) for time in after if time >= until)
        seconds = (
            min(max(after), until) * self.seconds_per_generation + self.lineages * births * SECONDS_PER_BIRTH
        )
        serial = self.map_cells * SECONDS_PER_MAP_CELL + self.cells * SECONDS_PER_CELL
        serial = maps * (serial + SECONDS_PER_MAP)
        return Work(self.lineages, self.bytes, seconds, serial, stepping_bytes=self.stepping_bytes)

    def counting(self, futures: int, times: int, zones: int, by_cell: bool) -> "Work":
        """Of a forecast's species, maps and summaries. Futures' tallies are read one at a time."""
        moments, records = futures * times, self.runs * self.records
        rows = moments * records if by_cell else times * min(self.species * zones, self.lineages)
        counts = moments * zones * (self.runs + self.values * futures) + moments * self.species
        maps = self.values * (1 + moments) * (24 * self.cells + 16 * self.map_cells)
        memory = BYTES_PER_ROW * rows + BYTES_PER_COUNT * counts + maps + 24 * self.records
        memory += min(self.cells * BYTES_PER_MAPPED_CELL, MOST_FOR_LANES)
        serial = self.map_cells * SECONDS_PER_MAP_CELL + self.cells * SECONDS_PER_CELL
        mapping = self.values * (1 + moments) * self.cells * SECONDS_PER_MAPPED_CELL
        return Work(self.lineages, memory, records * SECONDS_PER_COUNTED_RECORD + mapping, serial)

    def solving(self, on_a_ladder: bool) -> "Work":
        """Trials for `richness` repeat only the last lineages, which cost little on a ladder."""
        repeats = min(REPEATED_SPECIES * self.runs / max(self.species, 1), MOST_REPEATS)
        share = (3 if on_a_ladder else 1 + repeats) / self.runs
        return Work(self.lineages / self.runs, self.bytes, self.core_seconds * share, 3 * self.serial_seconds)

    def shard(self, shards: int) -> "Work":
        """A shard stops before the last lineages, but may meet as many species as the whole sample has."""
        return Work(
            self.lineages / shards,
            self.bytes,
            self.core_seconds / shards,
            host_seconds=self.host_seconds / shards,
        )

    def traced(self, moves: bool) -> "Work":
        """Tracing holds one run's whole sample, follows merging lineages again, and logs on one core."""
        events = self.core_seconds / SECONDS_PER_EVENT + self.last_lives
        logging = (self.lineages + events * moves) * SECONDS_PER_LOGGED_EVENT
        serial = self.serial_seconds + self.last_lives * SECONDS_PER_EVENT + logging
        memory = self.bytes + self.lineages / self.runs * BYTES_PER_TRACED
        return Work(self.lineages, memory, 2 * self.core_seconds, serial)

    def threads(self, cores: int) -> int:
        """As many as it can keep busy, so that small jobs run side by side."""
        each = max(WORTH_A_THREAD, self.serial_seconds / 10)  # less would hardly shorten the job
        return max(1, min(cores, math.ceil(self.core_seconds / each)))

    def suits_a_gpu(self, cores: int) -> bool:
        return self.lineages > WORTH_A_GPU * cores

    def memory_mb(self, attempt: int) -> int:
        return math.ceil((BASE_MB + MEMORY_MARGIN * self.bytes / 1e6) * attempt)

    def minutes(self, threads: int, attempt: int) -> int:
        return math.ceil((BASE_MINUTES + TIME_MARGIN * self.seconds(threads) / 60) * 2 ** (attempt - 1))


def _time(seconds: float) -> str:
    return "under a second" if seconds < 1 else f"about {duration(seconds)}"


def work_in(scenario: PathLike) -> Work:
    """No work while the file is not there: Snakemake asks again when the job is ready to run."""
    return _stored_work(str(scenario), os.path.getmtime(scenario)) if os.path.exists(scenario) else Work()


@functools.cache
def _stored_work(scenario: str, modified: float) -> Work:
    import netCDF4  # xarray would add a second to every start of Snakemake

    try:
        with netCDF4.Dataset(scenario) as file:
            attributes = {name: file.getncattr(name) for name in file.ncattrs()}
            return Work.stated(attributes, file["replicate"].size, file["speciation"][:].tolist())
    except OSError:
        return Work()  # the job says what is wrong with the file


def work_at(results: PathLike, step: Step) -> Work:
    """What a step that simulates costs, by the files that it reads in a folder of results."""
    import netCDF4

    zoning, zones = f"{results}/{step.arguments.get('zones')}", 1
    if step.rule == "count_species" and os.path.exists(zoning):
        with contextlib.suppress(OSError), netCDF4.Dataset(zoning) as file:
            zones = file["zone"].size
    return work_of(step, work_in(_scenario_of(results, step)), zones)


def _scenario_of(results: PathLike, step: Step) -> str:
    """Until `richness` is solved for, it is the first guess."""
    scenario = f"{results}/{step.reads[0]}"
    return scenario if os.path.exists(scenario) else f"{os.path.dirname(scenario)}{GUESS}/scenario.nc"


def work_of(step: Step, scenario: Work, zones: int = 1) -> Work:
    """What a step that simulates costs, given the estimate for its scenario and the forecast's zones."""
    given = step.arguments
    if step.rule == "simulate_future":
        scenario = scenario.future(given["after"], given["may_step"], step.maps)
    if step.rule == "count_species":
        counting = scenario.counting(
            len(given["futures"]), len(given["after"]), zones, "community" in given["outputs"]
        )
        return Work.of_all([counting, scenario]) if given["is_open"] else counting
    if step.rule == "solve_speciation":
        return scenario.solving(bool(given["ladder"]))
    if step.rule == "trace_lineages":
        return scenario.traced(moves=step.arguments["holds"] == "all")
    shard = step.arguments.get("shard")
    return scenario.shard(shard[1]) if shard else scenario


def announce(results: str, steps: Iterable[Step]) -> None:
    """Say what these steps will cost, as far as their scenarios are in that folder of results."""
    experiments = defaultdict(list)
    for step in costly(steps):
        if os.path.exists(_scenario_of(results, step)):
            experiments[step.experiment].append(work_at(results, step))
    for name, works in experiments.items():
        say(f"estimate for {name}: {Work.of_all(works).in_words()}")


def costly(steps: Iterable[Step]) -> list[Step]:
    """Shards and pauses are parts of what the last leg's estimate covers."""
    return [
        step for step in steps if step.simulates and step.rule not in ("simulate_shard", "simulate_pause")
    ]
