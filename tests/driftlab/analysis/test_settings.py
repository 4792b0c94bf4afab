import pytest

from driftlab.runtime.errors import InputError
from driftlab.study.sweep import points

MIXED = {"kind": "non_spatial", "individuals": 10}
MAP = {"kind": "map", "habitat": "forest.tif", "dispersal": {"kind": "normal", "sigma": 1}}
ON_A_MAP = {
    "rank_abundance",
    "octaves",
    "species_area",
    "similarity",
    "nearest_conspecific",
    "patches",
    "richness_map",
}


def chosen(scenario, **keys):
    (point,) = points({"scenario": scenario, "speciation": 0.1, **keys})
    return set(point.experiment.survey().analyses)


@pytest.mark.parametrize(
    ("scenario", "analyses", "expected"),
    [
        (MAP, True, ON_A_MAP),
        (MAP, {}, ON_A_MAP),
        (MAP, False, set()),
        (MIXED, True, {"rank_abundance", "octaves"}),
        (MAP, ["octaves", {"plots": "plots.csv"}], {"octaves", "plots"}),
        (MAP, {"octaves": False, "plots": "plots.csv"}, ON_A_MAP - {"octaves"} | {"plots"}),
    ],
)
def test_the_forms_of_the_section(scenario, analyses, expected):
    assert chosen(scenario, analyses=analyses) == expected


@pytest.mark.parametrize(
    ("scenario", "keys", "message"),
    [
        (MAP, {"analyses": ["octave"]}, "did you mean `octaves`"),
        (MIXED, {"analyses": ["similarity"]}, "no space for `analyses.similarity`"),
    ],
)
def test_mistakes_are_named(scenario, keys, message):
    with pytest.raises(InputError, match=message):
        chosen(scenario, **keys)
