"""`driftlab init --map`: a commented study for a user's raster."""

import math
from collections.abc import Callable
from pathlib import Path
from typing import Any

from driftkernels.coalescence.matching import LEAST_SQUARE
from driftkernels.coalescence.pool import Pool
from driftlab.init import biology, sizing, text
from driftlab.init.futures import THINNED, Futures
from driftlab.init.options import Wishes, flag, in_words
from driftlab.init.sizing import Choice
from driftlab.init.source import Source
from driftlab.init.text import as_yaml, entries
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.runtime.errors import InputError, log, unsaid
from driftlab.scenario.landscapes import JOINING, LARGEST_KERNEL_DEME
from driftlab.scenario.preparation import prepare
from driftlab.scenario.richness import speciations_for
from driftlab.study.experiment import Experiment
from driftlab.study.maps import Polygons

NOTABLE_DRIFT = 0.01  # of the species, lost in a century with no change
SMALLEST_SHARE, NOTABLE_SHARE = 1e-4, 0.05  # of the individuals: in a patch that is kept, and in all others
FOR_A_PLAN = 20  # replicates, where they fit the budget: plans differ from their references by little
FEWEST_IN_A_CELL = 4  # with fewer, rounding cuts the habitat into patches
FEWEST_CELLS, MOST_CELLS = 400, 2e6  # of a grid. Each future and time has a map of them all.


class Draft:
    """It prints what it finds and chooses as it goes."""

    def __init__(self, wishes: Wishes, folder: Path) -> None:
        self.wishes, self.source = wishes, Source(wishes, folder)
        self.held, self.hectares = self.source.held, self.source.hectares
        self.individuals = self.hectares * wishes.per_hectare
        if self.individuals < FEWEST_IN_A_CELL:
            raise InputError(f"that habitat holds {self.individuals:.2g} individuals; raise --per-hectare")
        if not (wishes.species or wishes.speciation):
            raise InputError(
                "a forecast counts species, so say how many this habitat has, as in `--species 200`. A rough "
                "figure from a flora serves. Or give `--speciation`, the chance that a birth starts a new one"
            )
        if (wishes.species or 0) > self.individuals:
            raise InputError(
                f"--species is more than the habitat's {self.individuals:,.0f} individuals; lower it, or "
                "raise --per-hectare"
            )
        self.pool = biology.pool_with(wishes.pool_species) if wishes.pool_species else None
        self.origins = biology.origins(
            self.individuals, self._founders(), wishes.speciation, 100 / wishes.generation_years
        )
        self.dispersal: dict[str, Any] = {"kind": "normal", "sigma": wishes.sigma, "units": "m"}
        self.futures = Futures(wishes, self.source)
        # A hectare or more, but little beside what any future keeps.
        patch = min(max(1, SMALLEST_SHARE * self.hectares), self.futures.least / 100)
        self.smallest_patch = int(_one_digit(patch * wishes.per_hectare))

    def _founders(self) -> float | None:
        """The new species or immigrants that today's individuals descend from."""
        if not (self.pool and self.wishes.species):
            return self.wishes.species
        pool = Pool(int(self.pool["individuals"]), self.pool["speciation"])
        return speciations_for(self.wishes.species, int(self.individuals), pool)

    def _sizes(self) -> list[float]:
        """The round cell sizes that the map, the density and the dispersal allow."""
        if self.wishes.cell_size:
            return [self.wishes.cell_size]
        each = SQUARE_METRES_PER_HECTARE / self.wishes.per_hectare  # the ground of one individual
        extent = self.held.grid.cells * self.held.grid.middle_size**2
        least = max(0.95 * self.held.cell_size, math.sqrt(max(FEWEST_IN_A_CELL * each, extent / MOST_CELLS)))
        most = min(
            max(math.sqrt(self.hectares * SQUARE_METRES_PER_HECTARE / FEWEST_CELLS), 1.5 * least),
            math.sqrt(LARGEST_KERNEL_DEME * each / 2),
            self.wishes.sigma / math.sqrt(LEAST_SQUARE),
        )
        possible = [size for size in sizing.ROUND_SIZES if size <= most] or sizing.ROUND_SIZES[:1]
        return [size for size in possible if size >= least] or possible[-1:]

    def _landscape(self, path: Callable[[str], str]) -> dict[str, Any]:
        """The scenario's keys for types and edges. `path` says how to name a file."""
        wishes, keys = self.wishes, dict[str, Any]()
        if wishes.types:
            column = {"attribute": wishes.types_column} if wishes.types_column else {}
            more = column or (self.source.layer if wishes.types == wishes.map else {})
            keys["types"] = {"map": {"file": path(wishes.types), **more} if more else path(wishes.types)}
            keys["types"] |= {"breaks": wishes.breaks} if wishes.breaks else {}
            keys["types"]["generalists"] = wishes.generalists
        if wishes.edge:
            if wishes.edge < 0.98 * self.held.cell_size:
                raise InputError(
                    f"--edge is {wishes.edge:g} m, and the map's cells are {self.held.cell_size:.4g} m wide, "
                    "so no habitat would count as edge; give at least that, or use a finer map"
                )
            keys["edge_effect"] = {
                "depth": wishes.edge,
                "density": wishes.edge_density,
                "turnover": wishes.edge_turnover,
            }
        return keys

    def _trial(self, size: float) -> dict[str, Any]:
        """The experiment on the cells that were read. A future costs about the same whatever it keeps."""
        wishes = self.wishes
        after = [(year - wishes.start_year) / wishes.generation_years for year in self.futures.years()]
        habitat = {"file": self.held.as_map(self.source.cover), "per_hectare": wishes.per_hectare}
        scenario = {"kind": "map", "grid": {"cell_size": size}, "habitat": habitat}
        return {
            "scenario": scenario | {"smallest_patch": self.smallest_patch, "dispersal": self.dispersal},
            "richness" if wishes.species else "speciation": wishes.species or wishes.speciation,
            "protracted": {"min_age": self.origins.min_age},
            "pool": self.pool,
            "replicates": wishes.replicates,
            "forecast": {"after": after, "futures": dict.fromkeys(self.futures.names(), {})},
        }

    def _choice(self) -> Choice:
        """With a fat-tailed kernel, if patches would otherwise each breed species of their own."""
        sizes, sigma = self._sizes(), self.wishes.sigma
        size = sizes[len(sizes) // 3]  # fine enough to show the gaps, and yet quick
        # Types are read only here, where a mistake in them shows. Every trial would take seconds longer.
        types = {key: each for key, each in self._landscape(str).items() if key == "types"}
        with unsaid():
            setup = prepare(
                Experiment.model_validate(
                    {"scenario": self._trial(size)["scenario"] | types, "speciation": 1}
                )
            )
        if tail := biology.tail_for(setup, sigma / size, self.origins):
            self.dispersal = biology.fat_tailed(sigma, tail)
            print(
                f"Some patches are apart, so the kernel is clark2dt with a tail of {tail:g}. Its median "
                f"jump is that of sigma {sigma:g} m, and its rare long ones let the patches share species."
            )
        wishes, futures = self.wishes, self.futures
        clearings = sum("clearing" in keys for keys in futures.keys.values())
        drawn = len(futures.names()) if clearings or wishes.protect or wishes.types or wishes.edge else 0
        own_cells = self.held.grid.cells * self.held.stride**2
        extras = sizing.Extras(len(setup.guild_names) or 1, own_cells, clearings, drawn, bool(wishes.protect))
        if wishes.protect and "replicates" not in wishes.model_fields_set:
            choice = sizing.choose(lambda size: self._trial(size) | {"replicates": FOR_A_PLAN}, sizes, extras)
            if choice.load <= 1:
                return choice
        return sizing.choose(self._trial, sizes, extras)

    def _explain(self, choice: Choice) -> None:
        wishes, size = self.wishes, choice.cell_size
        print(f"Habitat is {in_words(self.source.habitat)}: {self.hectares:,.0f} ha.")
        flags = "per_hectare", "sigma", "generation_years", "start_year"
        if unset := [key for key in flags if key not in wishes.model_fields_set]:
            listed = ", ".join(f"{flag(key)} {as_yaml(getattr(wishes, key))}" for key in unset)
            print(f"Set as for tropical trees today, until you give your own: {listed}.")
        if self.origins.drift > NOTABLE_DRIFT and not self.pool:
            log.warning(
                "with so few individuals for each species, chance alone takes about %.0f%% of them in a "
                "century; if the habitat is part of a larger one, give a map of all that",
                100 * self.origins.drift,
            )
        edges = ", before edges," if wishes.edge else ""
        individuals, cost = choice.estimate.individuals[0], choice.estimate.work.in_words()
        print(
            f"With cells of {size:g} m and the {choice.engine} engine, its "
            f"{float(f'{individuals:.3g}'):,.0f} or so individuals{edges} take {cost}.",
            flush=True,
        )
        if size > JOINING * wishes.sigma:
            print(
                f"A cell is {size / wishes.sigma:.3g} sigmas wide, so narrower gaps and reserves are "
                "blurred. A smaller --region allows finer cells.",
                flush=True,
            )
        if (left_out := 1 - individuals / self.individuals) > NOTABLE_SHARE:
            log.warning("`smallest_patch: %d` leaves out %.0f%% of them", self.smallest_patch, 100 * left_out)
        if choice.load > 1:
            log.warning(
                "this needs over %d s of one core, or over %.0f GB; choose a %s, or fewer --replicates",
                sizing.BUDGET_SECONDS,
                sizing.BUDGET_BYTES / 1e9,
                "larger --cell-size" if wishes.cell_size else "smaller --region",
            )

    def _assumed(self, choice: Choice) -> dict[str, float]:
        """Every number of the model that no flag gave, by its key."""
        wishes, reach = self.wishes, "shape" if "tail" in self.dispersal else "sigma"
        by_flag = {
            "per_hectare": ("scenario.habitat.per_hectare", wishes.per_hectare),
            "sigma": (f"scenario.dispersal.{reach}", self.dispersal[reach]),
            "generation_years": ("forecast.generation_years", wishes.generation_years),
            "start_year": ("forecast.start_year", wishes.start_year),
            "cell_size": ("scenario.grid.cell_size", choice.cell_size),
        }
        if wishes.types:
            by_flag["generalists"] = "scenario.types.generalists", wishes.generalists
        if wishes.edge:
            by_flag["edge_density"] = "scenario.edge_effect.density", wishes.edge_density
            by_flag["edge_turnover"] = "scenario.edge_effect.turnover", wishes.edge_turnover
        assumed = dict(each for key, each in by_flag.items() if key not in wishes.model_fields_set)
        if "tail" in self.dispersal:
            assumed["scenario.dispersal.tail"] = self.dispersal["tail"]
        if self.pool:
            assumed["pool.individuals"] = self.pool["individuals"]
        return (
            assumed
            | self.futures.assumed
            | {
                "scenario.smallest_patch": self.smallest_patch,
                "protracted.min_age": self.origins.min_age,
            }
        )

    def text(self) -> str:
        wishes, choice = self.wishes, self._choice()
        self._explain(choice)
        grid: dict[str, Any] = {"cell_size": choice.cell_size}
        if region := wishes.region:
            grid["region"] = self.source.path(region.file[0]) if isinstance(region, Polygons) else region
        question = "How many of today's species does each future lose, when and where?"
        if plans := self.futures.plans(choice.cell_size):
            question = "Which land should be protected, and how many of today's species would that save?"
        landscape = self._landscape(self.source.path)
        return text.STUDY.format(
            contents="\n".join(f"# {line}" for each in self.source.contents for line in each.splitlines()),
            title=as_yaml(f"A forecast for {Path(wishes.map).name}"),
            question=as_yaml(question),
            grid=as_yaml(grid),
            habitat=as_yaml(self.source.keys(self.source.habitat) | {"per_hectare": wishes.per_hectare}),
            smallest_patch=self.smallest_patch,
            dispersal=as_yaml(self.dispersal),
            tail=f" # like sigma {wishes.sigma:g} m, with a fat tail" if "tail" in self.dispersal else "",
            landscape="".join(
                f"\n      # {text.LANDSCAPE[key]}\n{entries({key: each}, 6)}"
                for key, each in landscape.items()
            ),
            engine=choice.engine,
            origin=text.RICHNESS.format(wishes.species)
            if wishes.species
            else text.SPECIATION.format(as_yaml(wishes.speciation)),
            min_age=self.origins.min_age,
            pool=text.POOL.format(as_yaml(self.pool), wishes.pool_species) if self.pool else "",
            replicates=choice.replicates,
            start_year=wishes.start_year,
            generation_years=as_yaml(wishes.generation_years),
            years=self.futures.years(),
            baseline=as_yaml(self.futures.baseline),
            assumed=entries(self._assumed(choice), 6),
            hint=text.HINT if self.futures.keys is THINNED else "",
            futures=entries(self.futures.keys, 8),
            plans=text.PLANS.format(entries(plans, 8)) if plans else "",
        )


def _one_digit(value: float) -> float:
    return float(f"{value:.0e}")
