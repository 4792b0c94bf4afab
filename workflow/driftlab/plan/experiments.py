"""The steps of an experiment, from its scenarios to its figures."""

import functools
import os
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from driftlab.plan import fits, forecasts
from driftlab.plan.drawing import figure
from driftlab.plan.step import BACKEND, MEMORY_GB, Reads, Scratch, Staged, Step, Via, Writes
from driftlab.runtime.errors import log
from driftlab.study.experiment import Experiment
from driftlab.study.exports import EXPORTS
from driftlab.study.keys import BASELINE, LossCase, label
from driftlab.study.model import Figures
from driftlab.study.sweep import Point

SECONDS_PER_LIFETIME = 6e-7  # of the last lineages, for each generation that one lives
SEQUENTIAL_SECONDS = 10
ON_THE_GROUND = r"(?i)'(per_hectare|units|resample|nodata_value)'|\.(nc4?|cdf|netcdf|asc|txt)'"


@dataclass(frozen=True)
class ExperimentSteps:
    name: str
    points: Sequence[Point]
    figures: Figures
    pauses: Mapping[str, str]  # the study's own pause files, by their real paths
    others: Mapping[str, Experiment]  # the study's experiments

    def __iter__(self) -> Staged:
        for point in self.points:
            case, experiment = self.name + point.subfolder, point.experiment
            yield from fits.steps(case, experiment, self.figures)
            yield from fits.over_the_posterior(case, experiment, self.others, self._simulations)
            yield from _analysis(case, experiment)
            yield from _tracing(case, experiment)
            yield from _exports(case, experiment)
        yield from self._summary()
        yield from forecasts.steps(self.name, self.points, self.figures, self.others)
        yield from self._loss()
        yield from self._analyses()
        yield from self._genealogy_figures()

    @property
    def _folder(self) -> str:
        return f"experiments/{self.name}"

    @property
    def _places(self) -> list[dict[str, Any]]:
        return [point.coordinates for point in self.points]

    def _each(self, stem: str) -> list[str]:
        """A result of every point, within the experiment's folder."""
        return [f"{point.subfolder}/{stem}".lstrip("/") for point in self.points]

    def _reads(self, stem: str) -> list[Reads]:
        return [Reads(f"{self._folder}/{each}.nc") for each in self._each(stem)]

    def _tables(self, stem: str) -> dict[str, Writes]:
        return {"netcdf": Writes(f"{self._folder}/{stem}.nc"), "csv": Writes(f"{self._folder}/{stem}.csv")}

    @property
    def _has_several_settings(self) -> bool:
        return len(self.points) * len(self.points[0].experiment.speciation) > 1

    @property
    def _years(self) -> dict[str, Any]:
        """For figures that count generations."""
        lengths = {
            (point.experiment.forecast and point.experiment.forecast.generation_years)
            or (point.experiment.loss and point.experiment.loss.generation_years)
            for point in self.points
        }
        return {"generation_years": lengths.pop() if len(lengths) == 1 else None}

    def _figure(
        self, stem: str, *sources: str, shown: bool = True, **options: Any
    ) -> tuple[str | None, Step]:
        """One that is not `shown` would have a single point, and is drawn only if it is asked for by name."""
        stage = "loss" if "loss" in sources else "drawn"
        step = figure(f"{self._folder}/{stem}", self._folder, sources, self.figures, **options)
        return stage if shown else None, step

    def _simulations(self, case: str, experiment: Experiment) -> Staged:
        yield from self._simulation(case, experiment)
        for loss in experiment.loss.cases() if experiment.loss else []:
            plain = experiment.alone(community=False).model_copy(
                update={"loss": experiment.loss, "pause_before": []}
            )
            yield from self._simulation(f"{case}/loss/{label(loss)}", plain, loss)

    def _simulation(self, case: str, experiment: Experiment, loss: LossCase | None = None) -> Staged:
        folder, lineages = f"experiments/{case}", experiment.sample.lineages
        pause = lineages and self.pauses.get(os.path.realpath(lineages))
        settings = experiment.simulated(loss, exclude_defaults=True)
        yield (
            None,
            Step(
                f"generate_scenario/{case}",
                "generate_scenario",
                "scenario.preparation:generate_scenario",
                {
                    "settings": experiment,
                    "loss": loss,
                    "name": self.name,
                    "path": Writes(f"{folder}/scenario.nc"),
                }
                | ({"pause": Reads(pause)} if pause else {}),
                settings,
                variant="ground_areas_and_masks" * bool(re.search(ON_THE_GROUND, repr(settings))),
                files=[path for path in experiment.simulated_files(loss) if not (pause and path == lineages)],
                stated=functools.partial(experiment.simulated, loss),
            ),
        )
        ladder = None
        if experiment.has_ladder():
            # Every case of a loss ends on the baseline's landscape.
            ladder = f"{folder.rpartition('/')[0] + '/' + BASELINE if loss is not None else folder}/ladder.nc"
            if loss in (None, BASELINE):
                arguments = {"scenario": Reads(f"{folder}/scenario.nc"), "path": Writes(ladder)}
                yield (
                    None,
                    Step(
                        f"build_ladder/{case}", "build_ladder", "simulation.ladders:build_ladder", arguments
                    ),
                )
        earlier: list[Via] = []
        for leg, before in legs(experiment).items():
            if experiment.shards > 1:
                shards = [f"{number}-of-{experiment.shards}" for number in range(1, experiment.shards + 1)]
                for at, shard in enumerate(shards):
                    lineage_file = {"lineages": Writes(f"{folder}/shards/{leg}/{shard}.nc")}
                    part = at, experiment.shards, experiment.shard_by
                    name = f"{leg}-{shard}"
                    yield None, _leg(case, name, experiment, earlier, before, lineage_file, part, ladder)
                earlier = [Via(f"{folder}/shards/{leg}/{shard}.nc") for shard in shards]
            if before is None:
                stems = ["diversity", *["community"] * experiment.community]
                outputs = {stem: Writes(f"{folder}/{stem}.nc") for stem in stems}
                yield (
                    "communities" if experiment.community else None,
                    _leg(case, leg, experiment, earlier, None, outputs, ladder=ladder),
                )
            else:
                paused = f"{folder}/pauses/{leg}.nc"
                yield "pauses", _leg(case, leg, experiment, earlier, before, {"lineages": Writes(paused)})
                earlier = [Via(paused)]

    def _summary(self) -> Staged:
        arguments = {"points": self._reads("diversity"), "places": self._places, **self._tables("summary")}
        name, swept = f"summarise_experiment/{self.name}", list(self._places[0])
        yield "experiments", Step(name, "summarise_results", "simulation.sweeps:summarise", arguments, swept)
        experiments = [point.experiment for point in self.points]
        if all(each.scenario.kind == "map" and not each.loss for each in experiments):
            yield self._figure("landscape", "summary", *self._each("scenario"))
        if experiments[0].has_ladder() and not experiments[0].posterior:
            yield self._figure(
                "ladder", "summary", self._each("ladder")[0], self._each("scenario")[0], **self._years
            )
        yield self._figure("diversity", "summary", shown=self._has_several_settings)

    def _loss(self) -> Staged:
        if not (loss := self.points[0].experiment.loss):
            return
        times = ["equilibrium" if time is None else label(time) for time in loss.after]
        files = {case: self._reads(f"loss/{case}/diversity") for case in [BASELINE, *times]}
        points = [
            {
                "coordinates": point.coordinates,
                "generation_years": point.experiment.loss and point.experiment.loss.generation_years,
                "sampled": point.experiment.samples_a_part(),
            }
            for point in self.points
        ]
        arguments = {
            "files": files | {"equilibrium": self._reads("diversity")},  # the experiment itself
            "times": times,
            "points": points,
            **self._tables("loss"),
        }
        settings = {"times": times, "years": [point["generation_years"] for point in points]}
        name = f"summarise_loss/{self.name}"
        yield "loss", Step(name, "summarise_results", "analysis.loss:summarise", arguments, settings)
        yield self._figure("loss", "loss", shown=self._has_several_settings or len(times) > 1)
        yield self._figure(
            "loss_habitat", "loss", *self._each("loss/baseline/scenario"), *self._each("scenario")
        )

    def _analyses(self) -> Staged:
        surveys = [point.experiment.survey() for point in self.points]
        asked = dict.fromkeys(name for survey in surveys for name in survey.results())
        shared = [name for name in asked if all(name in survey.results() for survey in surveys)]
        for name in (name for name in asked if name not in shared):
            log.warning(
                "experiment %s: only some points of the sweep have `%s`; it is in their statistics.nc",
                self.name, name,
            )  # fmt: skip
        if not shared:
            return
        tabled = [name for name in shared if name != "census" and surveys[0].analyses[name].TABLE]
        arguments = {
            "statistics": self._reads("statistics"),
            "coordinates": self._places,
            "netcdf_files": [self._tables(f"analyses/{name}")["netcdf"] for name in shared],
            "csv_files": [self._tables(f"analyses/{name}")["csv"] for name in tabled],
        }
        step = f"gather_analyses/{self.name}"
        yield (
            "analyses",
            Step(step, "summarise_results", "analysis.gather:gather", arguments, list(self._places[0])),
        )
        for name in shared:
            yield self._figure(name, f"analyses/{name}", "summary")

    def _genealogy_figures(self) -> Staged:
        experiments = [point.experiment for point in self.points]
        if all(each.events or each.genealogy for each in experiments):
            yield self._figure("species_ages", "summary", *self._each("replay"), **self._years)
            if all("ancestry" in _logs(each) or each.events == "all" for each in experiments):
                yield self._figure("lineages_through_time", "summary", *self._each("replay"), **self._years)


def legs(experiment: Experiment) -> dict[str, float | None]:
    """The pause that ends each leg, by the leg's name."""
    return {**{f"before-{label(time)}": time for time in sorted(experiment.pause_before)}, "end": None}


def _leg(
    case: str,
    leg: str,
    experiment: Experiment,
    earlier: list[Via],
    before: float | None,
    outputs: dict[str, Writes],
    shard: tuple[int, int, str] | None = None,
    ladder: str | None = None,
) -> Step:
    arguments = {
        "scenario": Reads(f"experiments/{case}/scenario.nc"),
        "earlier": earlier,
        "before": before,
        "checkpoint": Scratch(f"experiments/{case}/checkpoints/{leg}.nc"),
        "community": experiment.community,
        "engine": experiment.engine,
        "shard": shard,
        "ladder": ladder and Reads(ladder),
        "outputs": outputs,
        "backend": BACKEND,
        "memory_gb": MEMORY_GB,
    }
    lifetime = 0 if ladder else 1 / min(filter(None, experiment.speciation), default=1)
    return Step(
        f"simulate/{case}" + f"/{leg}" * (leg != "end"),
        "simulate",
        "simulation.legs:simulate_leg",
        arguments,
        # Which lineages a shard has depends on the pause that it starts from.
        {"before": before, "shard": shard and [*shard, *earlier]},
        seconds=SEQUENTIAL_SECONDS
        if experiment.engine == "sequential"
        else 0.2 + SECONDS_PER_LIFETIME * lifetime,
    )


def _analysis(case: str, experiment: Experiment) -> Staged:
    survey, folder = experiment.survey(), f"experiments/{case}"
    if not survey.results():
        return
    scenario = {"scenario": Reads(f"{folder}/scenario.nc"), "survey": survey}
    settings, files = survey.settings(exclude_defaults=True), survey.files()
    if files:
        yield (
            None,
            Step(
                f"check_analyses/{case}",
                "generate_scenario",
                "analysis.point:check",
                scenario,
                settings,
                files=files,
            ),
        )
    yield (
        "analyses",
        Step(
            f"analyse_communities/{case}",
            "analyse_communities",
            "analysis.point:write",
            {
                "community": Reads(f"{folder}/community.nc"),
                **scenario,
                "path": Writes(f"{folder}/statistics.nc"),
            },
            settings,
            files=files,
            stated=survey.settings,
            seconds=1,
        ),
    )


def _logs(experiment: Experiment) -> dict[str, str]:
    """What each of its event logs holds, by the stem of the file."""
    logs: dict[str, str] = {"events": experiment.events} if experiment.events else {}
    return logs | ({"ancestry": "ancestry"} if set(experiment.traced_for()) - {"events"} else {})


def _tracing(case: str, experiment: Experiment) -> Staged:
    folder, logs = f"experiments/{case}", _logs(experiment)
    scenario = Reads(f"{folder}/scenario.nc")
    for stem, holds in logs.items():
        arguments = {"scenario": scenario, "holds": holds}
        check = "tracing.limits:check_scenario"
        yield (
            None,
            Step(
                f"check_tracing/{case}/{stem}", "generate_scenario", check, arguments | {"name": case}, holds
            ),
        )
        arguments |= {
            "simulated": Reads(f"{folder}/diversity.nc"),
            "path": Writes(f"{folder}/{stem}.nc"),
            "backend": BACKEND,
        }
        step = Step(
            f"trace_lineages/{case}/{stem}", "trace_lineages", "tracing.trace:trace", arguments, holds
        )
        yield "genealogy" if stem == "events" else None, step

    def derived(name: str, function: str, log: str, **outputs: str) -> tuple[str, Step]:
        files = {key: Writes(f"{folder}/{file}") for key, file in outputs.items()}
        arguments = {"log": Reads(f"{folder}/{log}.nc"), **files}
        return "genealogy", Step(f"{name}/{case}", "analyse_communities", f"tracing.{function}", arguments)

    if experiment.events or experiment.genealogy:
        fullest = "ancestry" if "ancestry" in logs and experiment.events != "all" else "events"
        yield derived(
            "replay_events", "replay:write_replay", fullest, netcdf="replay.nc", csv="species_ages.csv"
        )
    if experiment.events == "all":
        yield derived("replay_community", "replay:write_community", "events", path="replayed_community.nc")
    if experiment.genealogy:
        yield derived("build_genealogy", "trees:write", "ancestry", folder="genealogy")


def _exports(case: str, experiment: Experiment) -> Staged:
    for name in experiment.exports:
        reads, suffix = EXPORTS[name]
        arguments = {
            "source": Reads(f"experiments/{case}/{reads}.nc"),
            "target": Writes(f"experiments/{case}/exports/{name}{suffix}"),
        }
        yield (
            "exports",
            Step(
                f"export_{name}/{case}",
                "analyse_communities",
                f"exports.{name}:write",
                arguments,
            ),
        )
