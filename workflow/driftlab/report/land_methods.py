"""The sentences of the methods on edges, types of habitat, clearing and plans."""

from collections.abc import Iterator

from driftlab.report import values
from driftlab.report.values import Keys
from driftlab.study.names import counted, listing, number

RISKS = {"edge": "edges first", "random": "evenly at random"}
SCORING = (
    "Units were ranked by the expected species that they added for their cost, from a deterministic equation "
    "for the mean number of lineages. Each plan was then simulated on replicates that took no part in the "
    "choice, beside random units, the cheapest by area and one block, each with the same budget and locks."
)


def edges_and_types(scenario: Keys, unit: str) -> Iterator[str]:
    """`unit` is that of the map's lengths."""
    if edge := scenario.get("edge_effect"):
        factors = [
            f"its {key} multiplied by {number(edge[key])}"
            for key in ("density", "turnover")
            if edge[key] != 1
        ]
        yield (
            f"Habitat within {_length(edge['depth'], unit)} of non-habitat had "
            f"{listing(factors or ['no change'])}, with edges found anew after each change of the map."
        )
    if types := scenario.get("types"):
        cut = f", cut at {values.in_words(types['breaks'])}" if types["breaks"] else ""
        yield f"Each type of habitat, from {values.a_map(types['map'])}{cut}, had a community of its own."
        if types["generalists"]:
            share = number(100 * types["generalists"])
            yield f"In each cell, {share}% of the individuals formed one community across all types."


def clearing(keys: Keys, area: str) -> str:
    """As a clause. `area` is the unit of the map's areas."""
    risk = keys["risk"]
    if isinstance(risk, str):
        where = RISKS[risk]
    elif "past" in risk:
        where = (
            "by a logistic regression on the open land and the earlier loss nearby, fitted to the loss in "
            + values.a_map(risk["past"])
        )
    else:
        where = f"with chances in proportion to {values.a_map(risk)}"
    until = f" until {keys['until']:.10g}" if keys["until"] is not None else ""
    spare = f", never within {values.a_map(keys['spare'])}" if keys["spare"] else ""
    return f"{number(keys['hectares_a_year'])} {area} were cleared a year{until}{spare}, {where}"


def plan(name: str, keys: Keys, horizon: float, unit: str) -> Iterator[str]:
    units = keys["units"]
    if units is None:
        among = "the cells"
    elif "size" in units:
        among = f"squares of {_length(units['size'], unit)}"
    else:
        among = f"the units of {values.a_map(units)}"
    action = f"restore (habitat: {values.a_map(keys['habitat'])})" if keys["habitat"] else "protect"
    budget = f"{number(100 * keys['share'])}% of the cost of all" if keys["share"] else number(keys["budget"])
    yield (
        f"For the plan “{name}”, we chose among {among} those to {action}, with a budget of {budget}, "
        f"so as to leave the most starting species after {counted(horizon, 'generation')}."
    )
    if set(keys["cost"] or {}) == {"attribute"}:
        yield f"The units' costs were {_source(keys['cost'])}."
    else:
        price = f", priced by {values.a_map(keys['cost'])}" if keys["cost"] else ""
        yield f"A unit cost the area in which the plan could differ from the baseline{price}."
    for key in filter(keys.get, ("locked_in", "locked_out")):
        yield f"Units were {key.replace('_', ' ')} by {_source(keys[key])}."
    if keys["compactness"]:
        yield f"Up to {number(100 * keys['compactness'])}% of the gain was given up for shorter borders."


def _length(value: float, unit: str) -> str:
    return counted(value, "cell") if unit == "cells" else f"{number(value)} {unit}"


def _source(source: Keys) -> str:
    return f"their column “{source['attribute']}”" if set(source) == {"attribute"} else values.a_map(source)
