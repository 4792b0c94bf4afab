"""Keys and numbers as a reader knows them, for figures and the report."""

import re
from collections.abc import Iterable

SYMBOLS = {"speciation": "ν", "sigma": "σ"}
# By the last part of a key.
NAMES = {
    "speciation": "speciation probability ν",
    "target_richness": "number of species",
    "sigma": "dispersal distance σ",
    "shape": "dispersal shape",
    "tail": "dispersal tail",
    "deme": "individuals per cell",
    "per_hectare": "individuals per hectare",
    "density": "density factor",
    "coverage": "habitat cover",
    "scale": "patch frequency",
    "classes": "habitat classes",
    "between": "habitat values",
    "file": "map",
    "fraction": "sampled share",
    "mask": "sampled area",
    "local": "local individuals",
    "metacommunity": "metacommunity size",
    "migration": "migration probability",
    "baseline": "former habitat",
    "before": "generations ago",
    "at": "generation of the change",
    "generation_years": "years per generation",
    "until": "last year of the clearing",
    "hectares_a_year": "hectares cleared a year",
    "min_age": "least age of a species",
    "max_age": "greatest age of a species",
}
# The parts of a key that say whose value it is.
OWNERS = {
    r"forecast\.futures\.(.+?)\.(?:\d+\.)?[a-z_.]+": "“{}”",
    r"history\.(\d+)\..+": "earlier epoch {}",
    r"loss\.baseline\..+": "former habitat",
    r"pool\..+": "species pool",
    r"scenario\.(turnover|reproduction|outside)\..+": "{}",
    r"scenario\.(habitat)\.(?:seed|kind)": "{}",
}
POWERS = str.maketrans("-0123456789", "⁻⁰¹²³⁴⁵⁶⁷⁸⁹")


def name_of(key: str, brief: bool = False) -> str:
    """A dotted key in words, or if `brief` as its symbol."""
    *_, last = (part for part in key.split(".") if not part.isdecimal())
    name = brief and SYMBOLS.get(last) or NAMES.get(last, last.replace("_", " "))
    for pattern, owner in OWNERS.items():
        if found := re.fullmatch(pattern, key):
            counted = (int(each) + 1 if key.startswith("history") else each for each in found.groups())
            return f"{name} of {owner.format(*counted)}"
    return name


def number(value: float, digits: int = 6) -> str:
    """With commas, or as a power of ten if it is very small or large."""
    if value and not 1e-3 <= abs(value) < 1e12:
        factor, power = f"{value:.{digits - 1}e}".split("e")
        text = f"{float(factor):g} × ".removeprefix("1 × ") + f"10{str(int(power)).translate(POWERS)}"
    else:
        text = f"{value if isinstance(value, int) else float(f'{value:.{digits}g}') + 0:,.15g}"
    return text.replace("-", "−")


def length(metres: float) -> str:
    return f"{number(metres / 1000, 3)} km" if metres >= 1000 else f"{number(metres, 3)} m"


def counted(count: float, thing: str) -> str:
    return f"{number(count)} {thing}{'' if count == 1 else 's'}"


def listing(items: Iterable[str], last: str = "and") -> str:
    *first, final = items
    return f"{', '.join(first)} {last} {final}" if first else final


def capital(text: str) -> str:
    """Symbols stay as they are."""
    return text[:1].upper() + text[1:] if text[:1].isascii() else text
