"""The commented study that `driftlab init --map` fills in."""

import re
from typing import Any

from driftlab.study.base import SWITCH_WORDS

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
      dispersal: {dispersal}{tail}{landscape}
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
{futures}{plans}
    assumed: # the report lists each of these guesses, until you change its value above or delete it here
{assumed}
"""
RICHNESS = "richness: {} # species at the start, for which the chance of a new one is solved"
SPECIATION = "speciation: {} # the chance that a birth brings a new species"
POOL = "\n    pool: {} # a wider flora of {:,} species, whose immigrants take the place of new ones"
HINT = """
        # These two only thin the habitat. Put your own in their place, as in
        # cleared: {habitat: {file: future.tif, classes: [1]}}"""
LANDSCAPE = {
    "types": "Each type has species of its own, but for the share of its individuals that are generalists.",
    "edge_effect": "Within so many metres of open land, density and turnover are multiplied so.",
}
PLANS = "\n      plans: # each is compared with random, cheapest and one-block choices of its cost\n{}"


def entries(keys: dict[str, Any], indent: int) -> str:
    """A line for each."""
    return "\n".join(f"{' ' * indent}{as_yaml(key)}: {as_yaml(value)}" for key, value in keys.items())


def as_yaml(value: Any) -> str:
    """On one line, with quotes wherever YAML 1.1 or 1.2 could read text as something else."""
    match value:
        case dict():
            return "{" + ", ".join(f"{key}: {as_yaml(each)}" for key, each in value.items()) + "}"
        case list():
            return "[" + ", ".join(map(as_yaml, value)) + "]"
        case str():
            plain = re.fullmatch(r"(\.*/|[A-Za-z])([\w./ -]*\w)?", value)
            reserved = value.lower() in (*SWITCH_WORDS, "true", "false", "null", "y", "n")
            escaped = (c if c.isprintable() and c not in '"\\' else f"\\U{ord(c):08x}" for c in value)
            return value if plain and not reserved else '"' + "".join(escaped) + '"'
    return re.sub(r"\.0$|(?<=e-)0", "", repr(value))
