"""One experiment of a study: the combinations of its keys that can be run."""

from collections.abc import Collection
from typing import Any, Self

from pydantic import ModelWrapValidatorHandler, PrivateAttr, model_validator

from driftlab.study import inheritance
from driftlab.study.analyses import WITHOUT_SPACE
from driftlab.study.exports import EXPORTS
from driftlab.study.fit import check_takes, value_at
from driftlab.study.history import SMALLEST_SPECIATION, SPECIATION_LIMITS, Epoch
from driftlab.study.keys import ExperimentKeys


class Experiment(ExperimentKeys):
    """A scenario, and how to sample, simulate and analyse it."""

    _inherited: frozenset[str] = PrivateAttr(frozenset())  # the dotted keys of numbers that were filled in

    @model_validator(mode="wrap")
    @classmethod
    def _changes_inherit(cls, keys: Any, validate: ModelWrapValidatorHandler[Self]) -> Self:
        whole = inheritance.completed(keys)
        experiment = validate(whole)
        if whole is not keys:
            experiment._inherited = inheritance.inherited_numbers(keys, whole)
        return experiment

    def followed(self, varied: Self, keys: Collection[str]) -> Self:
        """This experiment with other numbers at these keys, and with all that inherits them following."""
        return inheritance.following(varied, self.scenario, keys, self._inherited)

    @model_validator(mode="after")
    def _speciation_is_decided(self) -> Self:
        if not self.richness:
            if self.speciation:
                return self
            if "speciation" in self.model_fields_set:
                raise ValueError("speciation: [] is too short; give at least 1 value")
            raise ValueError(
                "speciation: this key is missing; add it, or the number of species as `richness`"
            )
        if self.speciation:
            raise ValueError("`richness` decides `speciation`; remove one of them")
        others = {"fit": self.fit, "loss": self.loss, "published": self.published}
        for key, value in (others | {"sample.lineages": self.sample.lineages}).items():
            if value:
                raise ValueError(
                    f"`{key}` needs `speciation` in place of `richness`; take its value from the summary of "
                    "an experiment without that key"
                )
        return self

    def drawn(self, keys: Collection[str]) -> list[str]:
        """Those of a posterior's keys that it takes. `richness` replaces the speciation probability."""
        return [key for key in keys if not (self.richness and key == "speciation")]

    @model_validator(mode="after")
    def _outputs_are_possible(self) -> Self:
        for key in self.traced_for():
            if self.engine == "sequential":
                raise ValueError(f"`{key}` needs `engine: independent`; remove one of them")
            if (self.sample.lineages or "").lower().endswith(".nc"):
                raise ValueError(
                    f"`{key}` needs the events before the pause in `sample.lineages`, which that file "
                    "does not hold; start from the sample, with `pause_before` or `history`"
                )
        if "richness_map" in self.exports and self.scenario.kind in WITHOUT_SPACE:
            raise ValueError(f"a {self.scenario.kind} scenario has no map; remove `exports: richness_map`")
        for name in self.exports:
            if EXPORTS[name].reads == "events" and not self.events:
                raise ValueError(
                    f"`exports: {name}` reads the log; add `events: all` or `events: speciations`"
                )
            if EXPORTS[name].reads in ("community", "statistics") and not self.community:
                raise ValueError(f"`exports: {name}` reads the community; remove `community: false`")
        return self

    @model_validator(mode="after")
    def _history_is_possible(self) -> Self:
        times = [epoch.before for epoch in self.history]
        if times != sorted(set(times)):
            raise ValueError(f"`history` goes back in time, so `before` must increase; it is {times}")
        for where, at, entry in self._entries():
            if foreign := [key for key in entry.changes() if key not in type(self.scenario).model_fields]:
                raise ValueError(f"`{where}.{at}.{foreign[0]}` is no key of a {self.scenario.kind} scenario")
        older = [epoch.speciation for epoch in self.history if epoch.speciation is not None]
        if 0 in (older[-1:] or self.speciation):
            raise ValueError(
                "`speciation` is 0 in the oldest epoch, so no lineage would end; use a value in (0, 1]"
            )
        return self

    @model_validator(mode="after")
    def _multiscale_fits(self) -> Self:
        values = [*self.speciation, *(epoch.speciation for epoch in self.history)]
        if self.engine != "multiscale" and min(filter(None, values), default=1) < SMALLEST_SPECIATION:
            raise ValueError(
                f"`speciation` is below the smallest speciation probability, {SPECIATION_LIMITS}"
            )
        if not self.has_ladder():
            return self
        if self.scenario.kind not in ("map", "infinite"):
            raise ValueError(
                f"the scenario `{self.scenario.kind}` needs `engine: independent`; remove `engine`"
            )
        exact = {"pause_before": self.pause_before, "sample.lineages": self.sample.lineages}
        if keys := [*self.traced_for(), *filter(exact.get, exact)]:
            raise ValueError(f"`{keys[0]}` needs `engine: independent`; remove one of them")
        return self

    @model_validator(mode="after")
    def _short_forms_fit(self) -> Self:
        for where, at, entry in self._entries():
            if entry.steps and (self.scenario.kind != "map" or self.scenario.dispersal.kind == "matrix"):
                raise ValueError(f"`{where}.{at}.steps` needs a `map` scenario with a kernel; remove it")
            key = "before" if isinstance(entry, Epoch) else "at"
            if entry.steps and not getattr(entry, key):  # times increase, so only the first can be 0
                raise ValueError(f"`{where}.{at}.steps` has no time to take; raise its `{key}`")
        if self.protracted and (self.engine == "sequential" or self.sample.lineages):
            raise ValueError(
                "`protracted` needs `engine: independent` or `multiscale`, and no `sample.lineages`"
            )
        if self.pool and (traced := self.traced_for()):
            raise ValueError(f"`{traced[0]}` has a species for each speciation, unlike a `pool`; remove one")
        return self

    @model_validator(mode="after")
    def _forecast_is_possible(self) -> Self:
        if not self.forecast:
            return self
        self.forecast.check_scenario(self.scenario)
        if self.sample.fraction != 1:
            raise ValueError(
                "`forecast` needs every individual: a species that has left a sample may live on unsampled, "
                "and rare ones, which go first, would be missed; remove `sample.fraction`, and use "
                "`sample.mask` or a smaller map instead"
            )
        if self.sample.lineages:
            raise ValueError("`forecast` starts from whole cells; remove `sample.lineages`")
        for name, stages in self.forecast.stages().items():
            if self.protracted and not self.pool and any(stage.speciation for stage in stages):
                raise ValueError(
                    f"with `protracted`, no species forms during a forecast; remove `speciation` from the "
                    f"future `{name}`"
                )
        if not self.community:
            raise ValueError(
                "`forecast` starts from the community; remove the experiment's `community: false`"
            )
        if self.samples_a_part() and self.engine == "sequential":
            raise ValueError(
                "a `forecast` with a mask or open edges traces immigrants along with the sample, which needs "
                "another engine; remove `engine`, or use `forecast.zones` on a closed map"
            )
        if self.forecast.zones and self.scenario.kind in WITHOUT_SPACE:
            raise ValueError(f"a {self.scenario.kind} scenario has no cells; remove `forecast.zones`")
        return self

    @model_validator(mode="after")
    def _types_are_possible(self) -> Self:
        if not getattr(self.scenario, "types", None):
            return self
        of_one_community = {
            "engine: sequential": self.engine == "sequential",
            "pool": self.pool,
            "pause_before": self.pause_before,
            "shards": self.shards > 1,
            "sample.lineages": self.sample.lineages,
        }
        if keys := [*self.traced_for(), *filter(of_one_community.get, of_one_community)]:
            raise ValueError(f"`{keys[0]}` follows one community, and `types` makes several; remove one")
        if self.forecast and self.sample.mask:
            raise ValueError("a `forecast` with `types` takes no `sample.mask`; use `forecast.zones` instead")
        return self

    @model_validator(mode="after")
    def _fit_is_possible(self) -> Self:
        if not self.fit:
            return self
        if not self.observed:
            raise ValueError("`fit` needs a census; add `observed`")
        if self.sample.lineages or self.posterior:
            raise ValueError("`fit` cannot be combined with `sample.lineages` or `posterior`; remove one")
        for key in self.fit.parameters:
            value_at(self, key)
        if len(self.speciation) > 1 and "speciation" not in self.fit.parameters:
            raise ValueError("`fit` needs one `speciation`, or else a prior for it in `fit.parameters`")
        return self

    @model_validator(mode="after")
    def _posterior_is_possible(self) -> Self:
        if not self.posterior:
            return self
        unjoined = {
            "pause_before": self.pause_before,
            "sample.lineages": self.sample.lineages,
            "forecast.community": self.forecast and self.forecast.community,
        }
        if keys := [*self.traced_for(), *filter(unjoined.get, unjoined)]:
            raise ValueError(f"`{keys[0]}` cannot be combined with `posterior`; remove one of them")
        if isinstance(self.posterior, dict):
            check_takes(self, self.posterior)
            if (draws := min(map(len, self.posterior.values()))) < self.replicates:
                raise ValueError(
                    f"`posterior` has {draws:,} draws, one for each replicate; lower `replicates`"
                )
        return self

    @model_validator(mode="after")
    def _parts_fit(self) -> Self:
        for key in ("history", "pause_before", "loss", "shards", "sample.lineages"):
            used = self.sample.lineages if "." in key else getattr(self, key) not in ([], None, 1)
            if used and self.engine == "sequential":
                raise ValueError(f"`{key}` needs `engine: independent`; remove one of them")
        if self.scenario.kind == "own" and self.engine == "sequential":
            raise ValueError("an `own` scenario needs `engine: independent`; remove `engine`")
        if self.loss and (self.scenario.kind != "map" or self.history or self.sample.lineages):
            raise ValueError("`loss` needs a `map` scenario with no `history` and no `sample.lineages`")
        if not isinstance(self.sample.fraction, float) and self.scenario.kind in WITHOUT_SPACE:
            raise ValueError(f"a {self.scenario.kind} scenario has no cells; give `sample.fraction` a number")
        if self.sample.mask and self.scenario.kind in WITHOUT_SPACE:
            raise ValueError(f"a {self.scenario.kind} scenario has no cells to mask; remove `sample.mask`")
        if not self.community and (self.analyses or (self.observed and not self.fit)):
            raise ValueError("`analyses` and `observed` read the community; remove `community: false`")
        if self.analyses:
            self.analyses.chosen(self.scenario.kind)
        obstacle = self.observed and self.observed.overlay_obstacle(self.scenario.kind not in WITHOUT_SPACE)
        if obstacle and not self.fit:
            raise ValueError(obstacle)
        return self
