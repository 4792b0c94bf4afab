"""Which rows or columns are no species, or may be none. The words that tell are in words.toml."""

import re
import tomllib
from importlib import resources

import numpy as np
import pandas as pd

from driftlab.maps.tables import NO_VALUE

WORDS = tomllib.loads(resources.files("driftlab.census").joinpath("words.toml").read_text("utf-8"))
NO_SPECIES = "total trait site species measure lumped"
MORPHOSPECIES = rf"(?i)(?:\b|_)(?:{WORDS['numbered'].replace(' ', '|')}|\w+aceae)(?:[ ._-]*\d|[ ._-]+\w$)"
BINOMIAL, GENUS_ONLY = r"[^\W\d_]{3,}[\s._]+[^\W\d_]{2}", r"(?i)(?:^|[\s._])spp?\.?$"


def says(names: pd.Series, kinds: str, only: bool = False) -> pd.Series:
    """Whether each name has a word of these kinds or, with `only`, no others. Morphospecies have none."""
    known, filler = _words(" ".join(WORDS[kind] for kind in kinds.split())), _words(WORDS["filler"])
    found = {name: _words(name) - filler for name in set(names) if not re.search(MORPHOSPECIES, name)}
    return names.isin([x for x, words in found.items() if words & known and (words <= known or not only)])


def _words(text: str) -> set[str]:
    spaced = re.sub(r"(?<=[a-z]{2})(?=[A-Z])|^\w\d+$", " ", text)  # two in decimalLongitude, none in R's X1
    return {word.removesuffix("s") for word in re.findall(r"[^\W\d_]+", spaced.casefold())}


def of_sites(header: pd.Series) -> pd.Series:
    """The columns that name sites, as PlotID does and Plot 3 does not."""
    return says(header, "site") & says(header, "site trait", only=True) & ~header.str.contains(r"\d")


def no_species(names: pd.Series) -> pd.Series:
    """Those that are surely none. Among ten or more codes of one length, MEAN or unk may be a species."""
    lengths = names.drop_duplicates().str.len().value_counts()
    code = lengths.index[0] if lengths.max() >= max(10, 0.8 * lengths.sum()) else 0
    known = says(names, NO_SPECIES if code else f"{NO_SPECIES} abbreviated", only=True)
    return (known & (names.str.len() != code)) | says(names, "unnamed") | names.str.casefold().isin(NO_VALUE)


def doubtful(names: pd.Series, counts: np.ndarray) -> pd.Series:
    """Those that may be a total, a code, a measurement or a genus. `counts` are by site and name."""
    forms = names.replace([r"[^\W\d_A-Z]+", r"[A-Z]+", r"\d+", r"\s"], list("aA9 "), regex=True).str[:4]
    usual = (forms.map(forms.value_counts(normalize=True)) > 0.5).astype(bool)  # Inga alba has the form Aa a
    binomial, morpho = names.str.match(BINOMIAL), names.str.contains(MORPHOSPECIES)
    doubted = ~binomial & ((binomial | morpho).mean() > 0.5)
    if len(counts) > 2:
        unlike = ~usual & usual.any() & (((counts > 0).mean(axis=0) > 0.5) | ~binomial & (len(names) < 20))
        largest = (2 * counts > counts.sum(axis=1, keepdims=True)).all(axis=0) & (len(names) > 3)
        rising = (counts > 1).all(axis=0) & (np.diff(counts, axis=0) >= 0).all(axis=0) & (len(counts) > 3)
        doubted |= (unlike | largest | rising) & ~(usual & (binomial | forms.str.contains("9")))
    doubted |= says(names.replace(r"\b\w{1,3}\b", "", regex=True), NO_SPECIES) | is_total(counts)
    return (doubted & ~morpho) | names.str.contains(GENUS_ONLY)


def is_total(counts: np.ndarray) -> np.ndarray:
    """Which columns are the sum of two or more others. In a single row, only the last of five or more is."""
    sums = (2 * counts == counts.sum(axis=1, keepdims=True)).all(axis=0) & counts.any()
    return sums & (len(sums) > 2 if len(counts) > 1 else np.arange(len(sums)) == max(4, len(sums) - 1))
