"""`driftlab init --map`: a commented study for a user's raster."""

import math
import os
import re
from pathlib import Path
from typing import Any

import numpy as np

from driftkernels.coalescence.matching import LEAST_SQUARE
from driftkernels.coalescence.pool import Pool
from driftlab.init import biology, sizing
from driftlab.init.options import Cells, Later, Wishes, in_words
from driftlab.init.sizing import Choice
from driftlab.maps import features
from driftlab.maps.formats import local_files
from driftlab.maps.inventory import Inventory, inventory
from driftlab.maps.sources import SQUARE_METRES_PER_HECTARE
from driftlab.maps.vector_files import are_polygons
from driftlab.runtime.errors import InputError, log, unsaid
from driftlab.scenario.landscapes import JOINING, LARGEST_KERNEL_DEME
from driftlab.scenario.preparation import prepare
from driftlab.scenario.richness import speciations_for
from driftlab.study.base import SWITCH_WORDS, expanded
from driftlab.study.experiment import Experiment
from driftlab.study.forecast import UNCHANGED
from driftlab.study.maps import GridSettings, MapFile, Polygons
from driftlab.study.names import number

GENERATIONS = [0, 2, 4, 20, 200]  # after which species are counted
NOTABLE_DRIFT = 0.01  # of the species, lost in a century with no change
SMALLEST_SHARE, NOTABLE_SHARE = 1e-4, 0.05  # of the individuals: in a patch that is kept, and in all others
FEWEST_IN_A_CELL = 4  # with fewer, rounding cuts the habitat into patches
FEWEST_CELLS, MOST_CELLS = 400, 2e6  # of a grid. Each future and time has a map of them all.
THINNED = {"half the trees": {"density": 0.5}, "a quarter of the trees": {"density": 0.25}}
STUDY = """\
# Run this with `driftlab run study.yaml`, and open results/report.html. After an edit, `driftlab check
# study.yaml` says what it will cost. Every key is described in driftlab's docs/study.md.
#
{contents}
title: {title}
question: {question}

experiments:
  forest:
    scenario: # today's landscape
      kind: map
      grid: {grid} # metres; a smaller `region` allows finer cells
      habitat: {habitat}
      # In individuals. A smaller patch would breed species of its own, so it is emptied, in futures too.
      smallest_patch: {smallest_patch}
      dispersal: {dispersal}{tail}
    engine: {engine}
    {origin}
    # In generations. Younger lineages count as their parent species, so no species is a single individual.
    protracted: {{min_age: {min_age}}}{pool}
    replicates: {replicates}
    seed: 1
    forecast:
      start_year: {start_year} # that of the map
      generation_years: {generation_years}
      years: {years}
      baseline: {baseline} # the future that the others are compared with
      futures: # `unchanged` is always there too{hint}
{futures}
    assumed: # the report lists each of these guesses, until you change its value above or delete it here
{assumed}
"""
RICHNESS = "richness: {} # species at the start, for which the chance of a new one is solved"
SPECIATION = "speciation: {} # the chance that a birth brings a new species"
POOL = "\n    pool: {} # a wider flora of {:,} species, whose immigrants take the place of new ones"
HINT = """
        # These two only thin the habitat. Put your own in their place, as in
        # cleared: {habitat: {file: future.tif, classes: [1]}}"""


class Draft:
    """It prints what it finds and chooses as it goes."""

    def __init__(self, wishes: Wishes, folder: Path) -> None:
        self.wishes, self.folder = wishes, folder
        self.layer = wishes.model_dump(include={"band", "variable", "layer", "crs"}, exclude_none=True)
        self.held = self._inventory(wishes.map)
        self.contents = [f"{Path(wishes.map).name!r}: {self.held.extent()}", *self.held.table()]
        print("\n".join(self.contents), flush=True)
        if self.held.hectares is None:
            raise InputError(
                f"{wishes.map} has no position on the Earth that can be used, so its hectares are unknown; "
                "if it lacks only its CRS, add `--crs EPSG:CODE`. Or run `driftlab init` without --map and "
                "name it as the `habitat` there, which counts in cells"
            )
        if not wishes.habitat:
            example = "1,2,3" if self.held.has_classes else "30..100"
            raise InputError(
                f"only the legend of {wishes.map} says which of the values above are habitat; name them, as "
                f"in `--habitat {example}`"
            )
        self.habitat = wishes.habitat
        self.cover = self._picked(self.habitat, "--habitat")
        self.hectares = self.held.area(self.cover)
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
        self.futures, least = self._futures()
        # A hectare or more, but little beside what any future keeps.
        patch = min(max(1, SMALLEST_SHARE * self.hectares), least / 100)
        self.smallest_patch = int(_one_digit(patch * wishes.per_hectare))

    def _inventory(self, file: str) -> Inventory:
        try:
            return inventory(MapFile(file=file, **self.layer), GridSettings(region=self.wishes.region), file)
        except InputError as error:
            as_flags = re.sub(
                r"`\{file: \.\.\., (band|variable|layer|crs): (.*?)\}`", r"`--\1 \2`", str(error)
            )
            raise InputError(as_flags.replace("grid.region", "--region")) from None

    def _founders(self) -> float | None:
        """The new species or immigrants that today's individuals descend from."""
        if not (self.pool and self.wishes.species):
            return self.wishes.species
        pool = Pool(int(self.pool["individuals"]), self.pool["speciation"])
        return speciations_for(self.wishes.species, int(self.individuals), pool)

    def _picked(self, cells: Cells, flag: str) -> np.ndarray:
        picked = self.held.picked(cells)
        absent = [
            code for code in cells.get("classes", []) if not self.held.picked({"classes": [code]}).any()
        ]
        # A sample of a large map may miss a rare class.
        if not picked.any() or (absent and self.held.stride == 1):
            missing = in_words({"classes": absent} if absent else cells)
            raise InputError(
                f"{flag}: {self.wishes.map} has no cell of {missing}; choose from the list above"
            )
        if "classes" in cells and not self.held.has_classes:
            log.warning(
                "%s takes only the cells of exactly %s, among the map's %d values; if those are amounts, "
                "give a range, as in 30..100",
                flag, in_words(cells), len(self.held.codes),
            )  # fmt: skip
        return picked

    def _futures(self) -> tuple[dict[str, Any], float]:
        """Their keys, and the fewest hectares that any has."""
        futures: list[tuple[str, dict[str, Any], np.ndarray]] = []
        reserved, in_reserves = np.zeros_like(self.cover), {}
        if self.wishes.reserves:
            reserved = self._reserved(self.wishes.reserves)
            in_reserves = self._map(self.habitat) | {"within": self._path(self.wishes.reserves)}
        if in_reserves and not (self.wishes.keep or self.wishes.later):
            futures.append(("only reserves", in_reserves, reserved))
        for name, cells in self.wishes.keep:
            kept = self._picked(cells, "--keep")
            if gained := self.held.area(kept & ~self.cover):
                log.warning(
                    "in the future %r, %s ha that are no habitat today become habitat at once. --keep names "
                    "the classes that stay habitat, and not those that are cleared",
                    name, number(gained, 3),
                )  # fmt: skip
            futures.append((name, self._map(cells), kept))
            if in_reserves:
                both = {"any_of": [self._map(cells), in_reserves]}
                futures.append((f"{name}, with reserves", both, kept | reserved))
        areas = {name: self.held.area(cover) for name, _, cover in futures}
        keys: list[tuple[str, dict[str, Any]]] = [
            (name, {"habitat": habitat}) for name, habitat, _ in futures
        ]
        for later in self.wishes.later:
            name = f"as in {later.year or Path(later.file).stem}"
            when, habitat = {"year": later.year} if later.year else {}, self._map(self.habitat, later.file)
            areas[name] = self._hectares_in(later)
            keys.append((name, when | {"habitat": habitat}))
            if in_reserves:
                keys.append(
                    (f"{name}, with reserves", when | {"habitat": {"any_of": [habitat, in_reserves]}})
                )
        if len(dict(keys)) < len(keys):
            raise InputError("--keep, --later: two futures have one name; give each its own")
        for name, area in areas.items():
            print(f"The future {name!r} has {area / self.hectares:.1%} of today's {self.hectares:,.0f} ha.")
        return dict(keys) or THINNED, min([self.hectares, *areas.values()])

    def _hectares_in(self, later: Later) -> float:
        held = self._inventory(later.file)
        if held.hectares is None:
            raise InputError(f"--later: {later.file} has no position on the Earth; give it a CRS")
        if not (hectares := held.area(held.picked(self.habitat))):
            raise InputError(
                f"--later: {later.file} has no cell of {in_words(self.habitat)}; it needs --map's classes"
            )
        return hectares

    def _reserved(self, file: str) -> np.ndarray:
        source, name = Polygons(file=[file]), f"{file} (--reserves)"
        with local_files(source.file[0], name) as paths:
            if not are_polygons(source, paths, name):
                raise InputError(f"{name} is no shapefile, GeoPackage or GeoJSON; give polygons")
            shapes = features.read(source, paths, name)
        reserved = self.cover & self.held.inside(shapes)
        if not reserved.any():
            raise InputError(f"{name} covers none of the habitat. It has {shapes}; check its georeferencing")
        return reserved

    def _map(self, cells: Cells, file: str | None = None) -> dict[str, Any]:
        return {"file": self._path(file or self.wishes.map), **self.layer, **cells}

    def _path(self, given: str) -> str:
        """As seen from the study's folder."""
        path = expanded(given)
        if path.is_absolute():
            return str(path)
        relative = os.path.relpath(path.parent.resolve() / path.name, self.folder.resolve())
        return "./" * relative.startswith("~") + relative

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

    def _trial(self, size: float) -> dict[str, Any]:
        """The experiment on the cells that were read. A future costs about the same whatever it keeps."""
        wishes = self.wishes
        after = [(year - wishes.start_year) / wishes.generation_years for year in self._years()]
        habitat = {"file": self.held.as_map(self.cover), "per_hectare": wishes.per_hectare}
        scenario = {"kind": "map", "grid": {"cell_size": size}, "habitat": habitat}
        return {
            "scenario": scenario | {"smallest_patch": self.smallest_patch, "dispersal": self.dispersal},
            "richness" if wishes.species else "speciation": wishes.species or wishes.speciation,
            "protracted": {"min_age": self.origins.min_age},
            "pool": self.pool,
            "replicates": wishes.replicates,
            "forecast": {"after": after, "futures": dict.fromkeys(self.futures, {})},
        }

    def _years(self) -> list[int]:
        """Those in which species are counted."""
        wishes = self.wishes
        years = {wishes.start_year + math.ceil(each * wishes.generation_years) for each in GENERATIONS}
        return sorted(years | {each.year for each in wishes.later if each.year})

    def _choice(self) -> Choice:
        """With a fat-tailed kernel, if patches would otherwise each breed species of their own."""
        sizes, sigma = self._sizes(), self.wishes.sigma
        size = sizes[len(sizes) // 3]  # fine enough to show the gaps, and yet quick
        with unsaid():
            setup = prepare(
                Experiment.model_validate({"scenario": self._trial(size)["scenario"], "speciation": 1})
            )
        if tail := biology.tail_for(setup, sigma / size, self.origins):
            self.dispersal = biology.fat_tailed(sigma, tail)
            print(
                f"Some patches are apart, so the kernel is clark2dt with a tail of {tail:g}. Its median "
                f"jump is that of sigma {sigma:g} m, and its rare long ones let the patches share species."
            )
        return sizing.choose(self._trial, sizes)

    def _explain(self, choice: Choice) -> None:
        wishes, size = self.wishes, choice.cell_size
        print(f"Habitat is {in_words(self.habitat)}: {self.hectares:,.0f} ha.")
        flags = "per_hectare", "sigma", "generation_years", "start_year"
        if unset := [key for key in flags if key not in wishes.model_fields_set]:
            listed = ", ".join(f"--{key.replace('_', '-')} {_yaml(getattr(wishes, key))}" for key in unset)
            print(f"Set as for tropical trees today, until you give your own: {listed}.")
        if self.origins.drift > NOTABLE_DRIFT and not self.pool:
            log.warning(
                "with so few individuals for each species, chance alone takes about %.0f%% of them in a "
                "century; if the habitat is part of a larger one, give a map of all that",
                100 * self.origins.drift,
            )
        individuals, cost = choice.estimate.individuals[0], choice.estimate.work.in_words()
        print(
            f"With cells of {size:g} m and the {choice.engine} engine, its "
            f"{float(f'{individuals:.3g}'):,.0f} or so individuals take {cost}.",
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

    def _baseline(self) -> str:
        """Reserves are judged by what they save from a clearing."""
        return next((name for name in self.futures if f"{name}, with reserves" in self.futures), UNCHANGED)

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
        assumed = dict(each for flag, each in by_flag.items() if flag not in wishes.model_fields_set)
        if "tail" in self.dispersal:
            assumed["scenario.dispersal.tail"] = self.dispersal["tail"]
        if self.pool:
            assumed["pool.individuals"] = self.pool["individuals"]
        if self.futures is THINNED:
            assumed |= {f"forecast.futures.{name}.density": each["density"] for name, each in THINNED.items()}
        return assumed | {
            "scenario.smallest_patch": self.smallest_patch,
            "protracted.min_age": self.origins.min_age,
        }

    def text(self) -> str:
        wishes, choice = self.wishes, self._choice()
        self._explain(choice)
        grid: dict[str, Any] = {"cell_size": choice.cell_size}
        if region := wishes.region:
            grid["region"] = self._path(region.file[0]) if isinstance(region, Polygons) else region
        question = "How many of today's species does each future lose, when and where?"
        return STUDY.format(
            contents="\n".join(f"# {line}" for each in self.contents for line in each.splitlines()),
            title=_yaml(f"A forecast for {Path(wishes.map).name}"),
            question=_yaml(question),
            grid=_yaml(grid),
            habitat=_yaml(self._map(self.habitat) | {"per_hectare": wishes.per_hectare}),
            smallest_patch=self.smallest_patch,
            dispersal=_yaml(self.dispersal),
            tail=f" # like sigma {wishes.sigma:g} m, with a fat tail" if "tail" in self.dispersal else "",
            engine=choice.engine,
            origin=RICHNESS.format(wishes.species)
            if wishes.species
            else SPECIATION.format(_yaml(wishes.speciation)),
            min_age=self.origins.min_age,
            pool=POOL.format(_yaml(self.pool), wishes.pool_species) if self.pool else "",
            replicates=wishes.replicates,
            start_year=wishes.start_year,
            generation_years=_yaml(wishes.generation_years),
            years=self._years(),
            baseline=_yaml(self._baseline()),
            assumed="\n".join(f"      {key}: {_yaml(value)}" for key, value in self._assumed(choice).items()),
            hint=HINT if self.futures is THINNED else "",
            futures="\n".join(f"        {_yaml(name)}: {_yaml(each)}" for name, each in self.futures.items()),
        )


def _one_digit(value: float) -> float:
    return float(f"{value:.0e}")


def _yaml(value: Any) -> str:
    """On one line, with quotes wherever YAML 1.1 or 1.2 could read text as something else."""
    match value:
        case dict():
            return "{" + ", ".join(f"{key}: {_yaml(each)}" for key, each in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(_yaml, value)) + "]"
        case str():
            plain = re.fullmatch(r"(\.*/|[A-Za-z])([\w./ -]*\w)?", value)
            reserved = value.lower() in (*SWITCH_WORDS, "true", "false", "null", "y", "n")
            escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in value)
            return value if plain and not reserved else '"' + "".join(escaped) + '"'
    return re.sub(r"\.0$|(?<=e-)0", "", repr(value))
