"""The `benchmarks.engine` section of a study."""

from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field

from driftlab.study.base import Count, InputFile, Item, Number, Positive, Section, listed
from driftlab.study.benchmarks.base import Suite

CaseName = Literal[
    "infinite_small", "infinite", "infinite_rare", "infinite_replicates", "infinite_large",
    "madingley", "madingley_rare", "madingley_replicates", "madingley_quarter", "madingley_all",
    "andes", "andes_tiled", "andes_coarse", "andes_reproduction",
    "non_spatial", "full_normal", "full_clark", "full_noise", "full_map",
]  # fmt: skip
Rival = Literal["sequential", "pycoalescence", "reference"]


def _each_once(values: list[Any]) -> list[Any]:
    return list(dict.fromkeys(values))


Several = Annotated[list[Item], BeforeValidator(listed), AfterValidator(_each_once)]
Side = Annotated[Count, Field(le=100_000)]
Speciation = Annotated[Number, Field(ge=1e-12, le=1)]


class Scaling(Section):
    """Series that each vary one setting of a square sample of the infinite scenario, with normal dispersal
    of sigma 4. They time the simulation alone, on the study's back end. An empty list leaves a series out."""

    side: Side = 200
    """The sample's side in cells, where a series does not vary it."""
    speciation: Speciation = 1e-2
    """The speciation probability, where a series does not vary it."""
    by_side: Several[Side] = [100, 200, 400]
    """The sides of the series against sample size."""
    by_speciation: Several[Speciation] = [1e-1, 1e-2, 1e-3]
    """The speciation probabilities of their series."""
    by_engine: Several[Annotated[Number, Field(ge=1e-15, le=1)]] = []
    """Speciation probabilities at which to time whole calls on one core: with the multiscale engine, and down
    to 1e-6 with the exact one and, if it is among the `rivals`, pycoalescence."""
    by_replicates: Several[Annotated[Count, Field(le=10**6)]] = [1, 2, 4]
    """The numbers of replicates, which share their launches."""
    by_threads: Several[Count] = [1, 2]
    """The numbers of threads, always on the CPU. Those beyond the job's cores are not run."""
    by_shards: Several[Annotated[Count, Field(le=4096)]] = [1, 2, 4]
    """The numbers of shards, timed both one after another and as the slowest shard plus the join."""
    memory: bool = False
    """Whether to measure peak memory at each of `by_side`. Each takes a fresh process."""


class EngineSuite(Suite):
    """Timings of compiled, warm simulations, beside rivals and the random generator's ceiling.

    Cases are chosen by name. The `infinite` cases have normal dispersal of sigma 4 and sample 1000 x 1000
    cells: `infinite` at speciation 1e-3, `infinite_rare` at 1e-6, and `infinite_replicates` 256 times at
    1e-5. `infinite_small` samples 200 x 200 cells and `infinite_large` 10,000 x 10,000, both at 1e-3.
    The Madingley cases sample 2.5e-4 of that landscape: `madingley` at 1e-3, `madingley_rare` at 1e-6, and
    `madingley_replicates` 32 times at 1e-6. `madingley_quarter` samples 1.05e9 individuals and
    `madingley_all` 4.2e9, both at 1e-6. `andes` is pycoalescence's sample map with sigma 2, at 1e-4.
    `andes_tiled` repeats it, `andes_coarse` has it as the `outside` of a window, and `andes_reproduction` has
    it for `reproduction` too.
    `non_spatial` has a million individuals, at 1e-3. `full_normal`, `full_clark`, `full_noise` and `full_map`
    fill a GPU with 2048 replicates of a hundredth of 1000 x 1000 cells at 1e-4, to compare the throughput of
    the infinite scenario with each kernel, of `noise` at coverage 0.5, and of a closed map of that noise.
    """

    FIGURES = ("engine_rivals", "engine_throughput", "engine_scaling")
    TUNED = True

    gpu_cases: Several[CaseName] = ["infinite_small"]
    """Cases to time on the GPU, from a prepared scenario to the summary, abundances included."""
    cpu_cases: Several[CaseName] = ["infinite_small"]
    """Cases to time on one core (`madingley` also on two), as the whole call of `driftlab.simulate`."""
    auto_cases: Several[CaseName] = []
    """Cases whose whole call is timed with `backend` set to `auto`, `cuda` and `cpu`, on all cores."""
    community_cases: Several[CaseName] = []
    """Cases that also keep their community, on the study's back end. Writing its file is timed apart."""
    scaling: Scaling | None = Scaling()
    """The scaling series, or `null` for none."""
    seeds: Annotated[Count, Field(le=100)] = 3
    """Seeds to average where one replicate at speciation 1e-6 or less makes the time vary with the seed.
    Rivals, and `madingley_all`, run one seed."""
    repeat_seconds: Annotated[Positive, Field(le=3600)] = 0.1
    """A case is repeated up to `limits.repeats` times, but not after it has taken this long."""
    rivals: Several[Rival] = []
    """What to time beside `gpu_cases` and `cpu_cases`, where it can simulate them: driftlab's `sequential`
    engine, `pycoalescence`, and the `reference` engines. The last two are timed for their main loop alone."""
    maps: InputFile | None = None
    """The folder of real maps: `madingley/habitat.npy` and `madingley/dispersal.npz` (or both as `.tif`,
    whose reading then slows the whole calls), and `pycoalescence/SA_sample_coarse.tif`. A case whose map
    cannot be read is not run."""
    pycoalescence: InputFile | None = None
    """The Python program of an environment in which pycoalescence is installed."""
    reference_engines: InputFile | None = None
    """A folder with `coalescence_baseline.py` and `lookdown_baseline.py`, which are imported and run."""

    def bare_figures(self) -> list[str]:
        several = max(len(self.gpu_cases), len(self.cpu_cases)) > 1 or self.community_cases
        return [
            *["engine_rivals"] * (not (several or self.rivals or self.auto_cases)),
            *["engine_throughput"] * (not (several or self.rivals)),
            *["engine_scaling"] * (not self.scaling),
        ]


EngineSuite.IGNORED_BY_TUNING = set(EngineSuite.model_fields)  # tuning has cases of its own
