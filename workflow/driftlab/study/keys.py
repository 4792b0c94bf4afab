"""The keys of an experiment, and which results each of them decides."""

import functools
from collections.abc import Sequence
from typing import Annotated, Any, Final, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, ValidationInfo, field_validator, model_validator

from driftlab.study.analyses import WITHOUT_SPACE, Analyses, RichnessMap, Survey
from driftlab.study.base import (
    Count,
    Generations,
    InputFile,
    Number,
    OneOrMore,
    Positive,
    Section,
    Seed,
    distinct,
    listed,
    switch,
)
from driftlab.study.census import Observed
from driftlab.study.exports import EXPORTS, ExportName
from driftlab.study.fit import Fit, Posterior
from driftlab.study.forecast import Forecast
from driftlab.study.history import Changes, Epoch, FixUps, Speciation
from driftlab.study.maps import Effort, MapSource
from driftlab.study.origins import Protracted, SpeciesPool
from driftlab.study.scenario import Scenario, input_files
from driftlab.study.validation import Published

# Marks on an experiment's keys. A key with neither decides what is simulated.
ARRANGES = "arranges the work"
ASKS = "asks for further results"
BASELINE: Final = "baseline"
LossCase = float | Literal["baseline"]  # generations since the loss, or the landscape before it


def label(time: LossCase) -> str:
    """A time as part of a file's name."""
    return str(time).removesuffix(".0")


def _equilibrium(value: Any) -> Any:
    return None if value == "equilibrium" else value


def _switched_off(value: Any) -> Any:
    return None if switch(value) is False or value == "none" else value


LossTime = Annotated[
    Generations | None, BeforeValidator(_equilibrium, json_schema_input_type=float | Literal["equilibrium"])
]


class Sample(FixUps):
    """Which individuals are traced. The fix-up keys and `after` go with `lineages`."""

    fraction: Effort = 1.0
    """The share of the candidates that is sampled, evenly and the same for every seed: a number or a map."""
    mask: MapSource | None = None
    """A map whose positive cells hold the candidates."""
    lineages: InputFile | None = None
    """Start from the lineages of a pause file, or of a CSV with the columns `x`, `y` and `slot`."""
    after: Generations | None = None
    """The time at which listed lineages start. A pause file carries its own; a CSV's default is 0."""
    shared_slot: Literal["abort", "merge"] = "abort"
    """For two listed lineages in one slot: stop with an error, or merge them."""

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        keys = ["fraction", "mask"] if self.lineages else ["after", "shared_slot", *FixUps.model_fields]
        for key in keys:
            if getattr(self, key) != Sample.model_fields[key].default:
                problem = "cannot be combined with" if self.lineages else "applies only with"
                raise ValueError(f"`{key}` {problem} `lineages`; remove it")
        return self


class Loss(FixUps):
    """How many species the change from `baseline` to the scenario's habitat costs."""

    baseline: MapSource
    """The habitat map before the loss."""
    after: Annotated[OneOrMore[LossTime], AfterValidator(distinct)] = [0.0, None]
    """Generations since the loss at which to count species, and `equilibrium` for the long run."""
    generation_years: Positive | None = None
    """The length of a generation, to give times in years too."""
    out_of_deme: Literal["abort", "disperse"] = "disperse"
    """Where a cell has gained individuals: stop with an error, or trace the newcomers by dispersal."""
    out_of_habitat: Literal["abort", "uniform", "nearest"] = "nearest"
    """Where a cell has become habitat: stop, or trace its settlers to anywhere or the nearest habitat."""

    def cases(self) -> list[LossCase]:
        """What must be simulated besides the experiment itself, which is the new equilibrium."""
        return [BASELINE, *(time for time in self.after if time is not None)]


class ExperimentKeys(Section):
    """Each is checked alone. `Experiment` checks them together."""

    scenario: Scenario
    """The landscape."""
    speciation: Annotated[list[Speciation], BeforeValidator(listed), AfterValidator(distinct)] = []
    """The chance that a birth starts a new species: one value or a list. Give this or `richness`."""
    richness: Annotated[Number, Field(ge=1)] | None = None
    """The mean number of species in the sample, and so at the start of a forecast. `speciation` is solved
    for."""
    sample: Sample = Sample()
    """Which individuals are traced. By default, all."""
    replicates: Annotated[Count, Field(le=10**7)] = 1
    """Independent runs. Replicate r is the same whatever their number."""
    seed: Seed = 0
    """Chooses the random stream."""
    sweep: Annotated[dict[str, Annotated[OneOrMore[Any], AfterValidator(distinct)]], ARRANGES] = {}
    """Dotted keys with lists of values. Every combination is simulated."""
    engine: Literal["independent", "multiscale", "sequential"] = "independent"
    """`multiscale` is approximate, and as quick at any speciation probability. `sequential` is a slower,
    classical algorithm that serves as a cross-check."""
    shards: Annotated[Count, Field(le=4096), ARRANGES] = 1
    """Independent jobs to split each sweep point into. The result is the same for any number."""
    shard_by: Annotated[Literal["individuals", "landscape"], ARRANGES] = "individuals"
    """Deal individuals to the shards in turn, or give each shard a band of the landscape."""
    pause_before: Annotated[
        list[Generations], BeforeValidator(listed), AfterValidator(distinct), ARRANGES
    ] = []
    """Generations at which to store the lineages."""
    history: list[Epoch] = []
    """Earlier states of the scenario, going back in time."""
    protracted: Protracted | None = None
    """The least and the largest age of a species."""
    pool: SpeciesPool | None = None
    """Immigrants from a fixed pool of species take the place of new species."""
    community: bool = True
    """Whether to store the count of each species in each sampled cell."""
    forecast: Annotated[Forecast | None, ASKS] = None
    """Follow the community into one or more futures, and count which of its species are lost."""
    loss: Annotated[Loss | None, ASKS] = None
    """The net change in richness that a past loss of habitat brings."""
    events: Annotated[Literal["speciations", "all"] | None, BeforeValidator(_switched_off), ASKS] = None
    """Store a log of the speciations alone, or of `all` moves, merges and speciations."""
    genealogy: Annotated[bool, ASKS] = False
    """Whether to store each run's genealogy for tskit, and the ages of its species."""
    exports: Annotated[list[ExportName], BeforeValidator(listed), AfterValidator(distinct), ASKS] = []
    """Files for other programs: `individuals` (SQLite), `locations` (Feather), `events` (CSV), `sites` (CSV
    for vegan) and `richness_map` (GeoTIFF)."""
    analyses: Annotated[
        Analyses | None, BeforeValidator(_switched_off), Field(validate_default=True), ASKS
    ] = None
    """Statistics and figures of the simulated communities."""
    observed: Annotated[Observed | None, ASKS] = None
    """A field census to compare them with."""
    fit: Annotated[Fit | None, ASKS] = None
    """Estimate keys from that census, with their uncertainty."""
    posterior: Annotated[Posterior | None, ARRANGES] = None
    """The name of an experiment with a `fit`, or a list of draws for each key. Replicate r takes those keys
    from draw r, in place of the values that stand here."""
    accept_misfit: Annotated[bool, ARRANGES] = False
    """Whether to forecast from a `posterior` although its model cannot make the census."""
    assumed: Annotated[dict[str, Number], ARRANGES] = {}
    """Dotted keys, each with a value that is only a guess, as `driftlab init` writes them. The report lists
    those that still have that value. It changes no result."""
    published: Annotated[Published | None, ASKS] = None
    """Richness reported elsewhere, which validation compares with this experiment's."""

    def simulated(self, loss: LossCase | None = None, **dumping: Any) -> dict[str, Any]:
        """The settings that decide what is simulated, in the experiment itself or in a case of its loss."""
        settings = self.model_dump(exclude=self._marked(ARRANGES, ASKS), **dumping)
        if loss is not None and self.loss:  # the times are left out, so that one can be added
            settings["loss"] = self.loss.model_dump(exclude={"after", "generation_years"}, **dumping)
        if self.forecast and self.sample.mask:
            settings["whole_cells"] = True  # a forecast's mask cuts no cell
        return settings

    def simulated_files(self, loss: LossCase | None = None) -> list[str]:
        """The users' files among those settings."""
        others = self._marked(ARRANGES, ASKS) - ({"loss"} if loss is not None else set())
        files = input_files([value for key, value in self if key not in others])
        return files + [path for path in (self.sample.lineages, self.pool and self.pool.file) if path]

    def fitted(self, **dumping: Any) -> dict[str, Any]:
        """The settings that decide its fit."""
        return self.plain().simulated(**dumping) | self.model_dump(include={"observed", "fit"}, **dumping)

    def plain(self) -> Self:
        """One run in one piece, with its community."""
        return self.alone(True).model_copy(update={"replicates": 1, "shards": 1, "pause_before": []})

    def further_results(self) -> list[str]:
        """The keys that ask for more than the summary."""
        return sorted(key for key in self._marked(ASKS) if getattr(self, key))

    def alone(self, community: bool) -> Self:
        """Without those keys."""
        defaults = {key: ExperimentKeys.model_fields[key].default for key in self._marked(ASKS)}
        kept = {"forecast": self.forecast} if self.sample.mask else {}  # there it decides the sample too
        return self.model_copy(update=defaults | kept | {"community": community})

    @classmethod
    @functools.cache
    def _marked(cls, *marks: str) -> set[str]:
        return {
            key for key, field in cls.model_fields.items() if any(mark in marks for mark in field.metadata)
        }

    def has_ladder(self) -> bool:
        """A scenario with no space is simulated exactly, whatever the engine."""
        return self.engine == "multiscale" and self.scenario.kind not in WITHOUT_SPACE

    def engine_used(self) -> str:
        return "independent" if self.engine == "multiscale" and not self.has_ladder() else self.engine

    def samples_a_part(self) -> bool:
        """Whether species may live on outside the sample."""
        closed = self.scenario.kind == "non_spatial" or getattr(self.scenario, "edges", "") in (
            "closed",
            "wrap",
        )
        return self.sample.fraction != 1 or bool(self.sample.mask) or not closed

    def survey(self) -> Survey:
        kind, observed = self.scenario.kind, self.observed
        only_fitted = self.fit and (self.replicates == 1 or not self.community)
        if observed and (only_fitted or observed.overlay_obstacle(kind not in WITHOUT_SPACE)):
            observed = None
        return Survey(self.analyses.chosen(kind) if self.analyses else {}, observed, self.seed)

    def idle_keys(self) -> list[str]:
        """What is said of each key that is set and has nothing to act on."""
        idle = []
        if self.shard_by != "individuals" and self.shards == 1:
            idle.append("`shard_by` has no effect without `shards`")
        for where, entries in self._changes().items():
            for at, entry in enumerate(entries):
                starts_steps = any(following.steps for following in entries[at + 1 : at + 2])
                clears = getattr(entry, "clearing", None)
                if not (entry.changes() or starts_steps or clears) and entry.speciation is None:
                    idle.append(f"`{where}.{at}` changes nothing")
        if self.observed and self.observed.sites and self.scenario.kind in WITHOUT_SPACE:
            idle.append(f"`observed.sites` has no effect: a {self.scenario.kind} scenario pools the sites")
        return idle

    def _changes(self) -> dict[str, Sequence[Changes]]:
        """The history, and the stages of each future, by their keys."""
        futures = self.forecast.stages() if self.forecast else {}
        return {
            "history": self.history,
            **{f"forecast.futures.{name}": each for name, each in futures.items()},
        }

    def _entries(self) -> list[tuple[str, int, Changes]]:
        return [(where, *entry) for where, entries in self._changes().items() for entry in enumerate(entries)]

    def loss_case(self, case: LossCase) -> Self:
        """The experiment with its baseline as the habitat from some time back."""
        assert self.loss
        fix_ups = {key: getattr(self.loss, key) for key in FixUps.model_fields}
        epoch = Epoch(before=0 if case == BASELINE else case, habitat=self.loss.baseline, **fix_ups)
        return self.model_copy(update={"history": [epoch], "loss": None})

    def traced_for(self) -> list[str]:
        """The keys that need the time of each event."""
        exports = [f"exports: {name}" for name in self.exports if EXPORTS[name].reads == "ancestry"]
        return [key for key in ("events", "genealogy") if getattr(self, key)] + exports

    @field_validator("analyses")
    @classmethod
    def _with_exported_map(cls, analyses: Analyses | None, info: ValidationInfo) -> Analyses | None:
        if "richness_map" not in info.data.get("exports", []):
            return analyses
        analyses = analyses or Analyses.model_validate([])
        return analyses.model_copy(update={"richness_map": analyses.richness_map or RichnessMap()})
