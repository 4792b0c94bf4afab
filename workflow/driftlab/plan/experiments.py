"""The steps of an experiment, from its scenarios to its figures."""

import os
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from driftlab.plan import fits, forecasts
from driftlab.plan.figures import figure
from driftlab.plan.step import BACKEND, MEMORY_GB, Reads, Scratch, Staged, Step, Via, Writes
from driftlab.runtime.errors import log
from driftlab.study.experiment import Experiment
from driftlab.study.exports import EXPORTS
from driftlab.study.keys import BASELINE, LossCase, label
from driftlab.study.model import Figures
from driftlab.study.sweep import Point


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
        return len(self.points) > 1 or len(self.points[0].experiment.speciation) > 1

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
        """One that is not `shown` would have a single point, and is plotted only if asked for by name."""
        stage = "loss" if "loss" in sources else "plots"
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
        arguments: dict[str, Any] = {"settings": experiment, "loss": loss, "name": self.name}
        first, scenario = fits.first_case(case, experiment), fits.first_scenario(case, experiment)
        arguments["path"] = Writes(scenario)
        if pause:
            arguments["pause"] = Reads(pause)
        files = [path for path in experiment.simulated_files(loss) if not (pause and path == lineages)]
        settings = experiment.simulated(loss, exclude_defaults=True)
        yield None, Step("generate_scenario", {"case": first}, arguments, settings, files=files)
        ladder = None
        if experiment.has_ladder():
            # Every case of a loss ends on the baseline's landscape.
            ladder = f"{folder.rpartition('/')[0] + '/' + BASELINE if loss is not None else folder}/ladder.nc"
            if loss in (None, BASELINE):
                arguments = {"scenario": Reads(scenario), "path": Writes(ladder)}
                yield None, Step("build_ladder", {"case": case}, arguments)
        if first != case:
            arguments = {
                "guess": Reads(scenario),
                "ladder": ladder and Reads(ladder),
                "experiment": experiment,
                "name": self.name,
                "path": Writes(f"{folder}/scenario.nc"),
                "backend": BACKEND,
                "memory_gb": MEMORY_GB,
            }
            yield None, Step("solve_speciation", {"case": case}, arguments, settings, simulates=True)
        yield from _legs(case, experiment, ladder)

    def _summary(self) -> Staged:
        arguments = {"points": self._reads("diversity"), "places": self._places, **self._tables("summary")}
        swept = list(self._places[0])
        yield "experiments", Step("summarise_experiment", {"experiment": self.name}, arguments, swept)
        experiments = [point.experiment for point in self.points]
        typed = getattr(experiments[0].scenario, "types", None)  # then each guild has a ladder
        if all(each.scenario.kind == "map" and not each.loss for each in experiments):
            yield self._figure("landscape", "summary", *self._each("scenario"))
        if experiments[0].has_ladder() and not (experiments[0].posterior or typed):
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
        yield "loss", Step("summarise_loss", {"experiment": self.name}, arguments, settings)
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
        for name in shared:
            files = self._tables(f"analyses/{name}")
            tabled = name != "census" and surveys[0].analyses[name].TABLE
            arguments = {
                "statistics": self._reads("statistics"),
                "coordinates": self._places,
                "name": name,
                "netcdf": files["netcdf"],
                "csv": files["csv"] if tabled else None,
            }
            wildcards, variant = {"experiment": self.name, "analysis": name}, "" if tabled else "untabled"
            yield "analyses", Step("gather_analysis", wildcards, arguments, list(self._places[0]), variant)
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


def _legs(case: str, experiment: Experiment, ladder: str | None) -> Staged:
    """A simulation: from pause to pause, each time in shards if it has those, and then to its end."""
    folder = f"experiments/{case}"
    earlier: list[Via] = []

    def step(rule: str, outputs: dict[str, Writes], shard: Any = None, **wildcards: str) -> Step:
        arguments = {
            "scenario": Reads(f"{folder}/scenario.nc"),
            "earlier": earlier,
            "before": before,
            "checkpoint": Scratch(f"{folder}/checkpoints/{'-'.join(wildcards.values()) or leg}.nc"),
            "community": experiment.community,
            "engine": experiment.engine,
            "shard": shard,
            "ladder": ladder and Reads(ladder),
            "outputs": outputs,
            "backend": BACKEND,
            "memory_gb": MEMORY_GB,
        }
        # Which lineages a shard has depends on the pause that it starts from.
        settings: dict[str, Any] = {"before": before, "shard": shard and [*shard, *earlier]}
        if experiment.pool and "community" in outputs:
            settings["pooled"] = True  # a community of 0.1 does not say which of the pool's species it has
        variant = "diversity" if list(outputs) == ["diversity"] else ""
        return Step(rule, {"case": case, **wildcards}, arguments, settings, variant, simulates=True)

    for leg, before in legs(experiment).items():
        if experiment.shards > 1:
            names = [f"{number}-of-{experiment.shards}" for number in range(1, experiment.shards + 1)]
            files = [f"{folder}/shards/{leg}/{name}.nc" for name in names]
            for at, name in enumerate(names):
                part = at, experiment.shards, experiment.shard_by
                shard = step("simulate_shard", {"lineages": Writes(files[at])}, part, leg=leg, part=name)
                yield None, shard
            earlier = list(map(Via, files))
        if before is not None:
            paused = f"{folder}/pauses/{leg}.nc"
            yield "pauses", step("simulate_pause", {"lineages": Writes(paused)}, leg=leg)
            earlier = [Via(paused)]
    stems = ["diversity", "community"] if experiment.community else ["diversity"]
    last = step("simulate", {stem: Writes(f"{folder}/{stem}.nc") for stem in stems})
    yield "communities" if experiment.community else None, last


def _analysis(case: str, experiment: Experiment) -> Staged:
    survey, folder = experiment.survey(), f"experiments/{case}"
    if not survey.results():
        return
    arguments = {"scenario": Reads(f"{folder}/scenario.nc"), "survey": survey}
    settings, files = survey.settings(exclude_defaults=True), survey.files()
    if files:
        yield None, Step("check_analyses", {"case": case}, arguments, settings, files=files)
    results = {"community": Reads(f"{folder}/community.nc"), "path": Writes(f"{folder}/statistics.nc")}
    yield "analyses", Step("analyse_communities", {"case": case}, results | arguments, settings, files=files)


def _logs(experiment: Experiment) -> dict[str, str]:
    """What each of its event logs holds, by the stem of the file."""
    logs: dict[str, str] = {"events": experiment.events} if experiment.events else {}
    return logs | ({"ancestry": "ancestry"} if set(experiment.traced_for()) - {"events"} else {})


def _tracing(case: str, experiment: Experiment) -> Staged:
    folder, logs = f"experiments/{case}", _logs(experiment)
    scenario = Reads(f"{folder}/scenario.nc")
    for stem, holds in logs.items():
        wildcards, arguments = {"case": case, "events": stem}, {"scenario": scenario, "holds": holds}
        yield None, Step("check_tracing", wildcards, arguments | {"name": case}, holds)
        arguments |= {
            "simulated": Reads(f"{folder}/diversity.nc"),
            "path": Writes(f"{folder}/{stem}.nc"),
            "backend": BACKEND,
        }
        step = Step("trace_lineages", wildcards, arguments, holds, simulates=True)
        yield "genealogy" if stem == "events" else None, step

    def derived(rule: str, log: str, **outputs: str) -> tuple[str, Step]:
        files = {key: Writes(f"{folder}/{file}") for key, file in outputs.items()}
        return "genealogy", Step(rule, {"case": case}, {"log": Reads(f"{folder}/{log}.nc"), **files})

    if experiment.events or experiment.genealogy:
        fullest = "ancestry" if "ancestry" in logs and experiment.events != "all" else "events"
        yield derived("replay_events", fullest, netcdf="replay.nc", csv="species_ages.csv")
    if experiment.events == "all":
        yield derived("replay_community", "events", path="replayed_community.nc")
    if experiment.genealogy:
        yield derived("build_genealogy", "ancestry", folder="genealogy")


def _exports(case: str, experiment: Experiment) -> Staged:
    for name in experiment.exports:
        source, target = f"experiments/{case}/{EXPORTS[name].reads}.nc", f"experiments/{case}/exports/{name}"
        if EXPORTS[name].run_suffix:
            arguments = {"name": name, "source": Reads(source), "target": Writes(target)}
            yield "exports", Step("export_runs", {"case": case, "format": name}, arguments)
        else:
            arguments = {"source": Reads(source), "target": Writes(f"{target}.tif")}
            yield "exports", Step(f"export_{name}", {"case": case}, arguments)
