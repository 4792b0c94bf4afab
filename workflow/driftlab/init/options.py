"""The flags of `driftlab init --map`."""

import datetime
import re
from typing import Annotated, Any, NamedTuple, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from driftlab.runtime.errors import InputError
from driftlab.study.base import Count, Integer, Number, Positive, Section, plain_path
from driftlab.study.forecast import FutureName
from driftlab.study.history import Speciation
from driftlab.study.maps import Amount, Metres, Region
from driftlab.study.mistakes import validated

NUMBER = r"[-+]?\d+(?:\.\d+)?(?:e[-+]?\d+)?"
NUMBERS = rf"{NUMBER}(?:[, ]+{NUMBER})*"
Cells = dict[str, list[float]]  # a map's `classes` or `between`


class Kept(NamedTuple):
    """A future."""

    name: FutureName
    cells: Cells


def _numbers(text: str) -> list[float]:
    return [float(each) for each in re.findall(NUMBER, text)]


def _cells(text: str) -> Cells:
    if re.fullmatch(NUMBERS, text.strip()):
        return {"classes": list(dict.fromkeys(_numbers(text)))}
    if (ends := re.fullmatch(rf"({NUMBER})\.\.({NUMBER})", text.strip())) and float(ends[1]) <= float(
        ends[2]
    ):
        return {"between": [float(ends[1]), float(ends[2])]}
    raise ValueError("should be classes, as in 1,2,3, or a range from low to high, as in 30..100")


def in_words(cells: Cells) -> str:
    ((key, values),) = cells.items()
    return (" to " if key == "between" else ", ").join(f"{each:.15g}" for each in values)


def _kept(text: str) -> Kept:
    name, _, classes = text.rpartition("=")
    if re.search(rf"(?<![<>])={NUMBER}[,; ]", name):
        raise ValueError("holds several futures; give each its own --keep")
    cells = _cells(classes)
    return Kept(name.strip() or f"only {in_words(cells)} kept", cells)


def _box_or_path(text: str) -> Any:
    return _numbers(text) if re.fullmatch(NUMBERS, text.strip()) else plain_path(text)


FilePath = Annotated[str, Field(min_length=1), AfterValidator(plain_path)]
Year = Annotated[Integer, Field(ge=1000, le=9999)]


class Later(NamedTuple):
    """A later map of the same place."""

    year: Year | None
    file: FilePath


def _later(text: str) -> Later:
    if found := re.fullmatch(r"\s*(\d+)\s*=\s*(.*)", text):
        return Later(int(found[1]), found[2])
    return Later(None, text)


def _past(text: str) -> Cells | str:
    return (
        _cells(text) if re.fullmatch(rf"{NUMBERS}|{NUMBER}\.\.{NUMBER}", text.strip()) else plain_path(text)
    )


def _breaks(text: str) -> list[float]:
    if not re.fullmatch(NUMBERS, text.strip()):
        raise ValueError("should be numbers, as in 300,800")
    return sorted(set(_numbers(text)))


def _share(text: str) -> Any:
    return round(float(text[:-1]) / 100, 12) if re.fullmatch(rf"{NUMBER} ?%", text) else text


def _at_most_all(share: float) -> float:
    if share > 1:
        raise ValueError("should be a share, as in 0.3 or 30%")
    return share


Portion = Annotated[Number, Field(ge=0), BeforeValidator(_share), AfterValidator(_at_most_all)]
# Each flag means nothing without one of these.
NEEDS = {
    "breaks": ["types"],
    "types_column": ["types"],
    "generalists": ["types"],
    "edge_density": ["edge"],
    "edge_turnover": ["edge"],
    "past": ["past_years", "hectares_a_year"],
    "past_years": ["past"],
    "until": ["past", "hectares_a_year", "protect"],
}


def flag(key: str) -> str:
    return f"--{key.replace('_', '-')}"


class Wishes(Section):
    """What is None was not given."""

    map: FilePath
    band: Count | None = None
    variable: str | None = None
    layer: str | None = None
    crs: str | None = None
    region: Annotated[Region, BeforeValidator(_box_or_path)] | None = None
    habitat: Annotated[Cells, BeforeValidator(_cells)] | None = None
    keep: list[Annotated[Kept, BeforeValidator(_kept)]] = []
    later: list[Annotated[Later, BeforeValidator(_later)]] = []
    reserves: FilePath | None = None
    past: Annotated[Any, BeforeValidator(_past)] = None  # classes of the map, or an earlier map
    past_years: Positive | None = None
    hectares_a_year: Amount | None = None
    until: Year | None = None
    protect: Annotated[Portion, Field(gt=0)] | None = None
    types: FilePath | None = None
    breaks: Annotated[list[float], BeforeValidator(_breaks)] = []
    types_column: str | None = None
    edge: Metres | None = None
    # Examples, which the study lists as assumed.
    generalists: Portion = 0.5
    edge_density: Annotated[Number, Field(ge=0)] = 0.6
    edge_turnover: Amount = 2.0
    # As for a tropical forest's trees of over 10 cm.
    per_hectare: Annotated[Number, Field(ge=1e-6, le=1e9)] = 500.0
    sigma: Metres = 40.0
    generation_years: Annotated[Number, Field(ge=0.01, le=1000)] = 25.0
    start_year: Year = Field(default_factory=lambda: datetime.date.today().year)
    species: Count | None = None
    speciation: Annotated[Speciation, Field(gt=0)] | None = None
    pool_species: Annotated[Integer, Field(ge=2, le=10**6)] | None = None
    replicates: Annotated[Count, Field(le=10**7)] = 5
    cell_size: Metres | None = None

    @model_validator(mode="after")
    def _flags_agree(self) -> Self:
        for key, others in NEEDS.items():
            if key in self.model_fields_set and self.model_fields_set.isdisjoint(others):
                raise ValueError(f"{flag(key)} needs {' or '.join(map(flag, others))}; add that")
        if self.past_years and self.hectares_a_year:
            raise ValueError("--past-years decides --hectares-a-year; leave out one of them")
        if self.until and self.until <= self.start_year:
            raise ValueError(f"--until should be after the map's year, {self.start_year}; see --start-year")
        if self.species and self.speciation:
            raise ValueError("--species decides --speciation; leave out one of them")
        if self.pool_species and self.pool_species <= (self.species or 0):
            raise ValueError("--pool-species counts the wider flora, so it must be more than --species")
        for year in filter(None, (each.year for each in self.later)):
            if "start_year" not in self.model_fields_set:
                raise ValueError("--later has a year, so give that of --map too, as --start-year")
            if year <= self.start_year:
                raise ValueError(
                    f"--later has {year}, which is not after --start-year; give the oldest map as --map"
                )
        return self


def wishes_of(flags: dict[str, Any]) -> Wishes:
    if "map" not in flags:
        raise InputError(f"{flag(min(flags))} describes a map; add --map FILE")
    if "habitat" in flags:  # it may be repeated, as --keep is
        flags = flags | {"habitat": ",".join(flags["habitat"])}
    try:
        return validated(Wishes, flags)
    except InputError as error:
        as_flags = re.sub(r"(?m)^(\w+)[\w.]*:", lambda key: f"{flag(key[1])}:", str(error))
        raise InputError(as_flags.removeprefix("the study: ")) from None
