from dataclasses import replace

import pytest

from driftlab.validation import cell_sizes
from driftlab.validation.cases import CASES
from driftlab.validation.trial import Trial

SQUARES = [*CASES["normal_cell_sizes"], *CASES["clark_cell_sizes"]]


def test_the_check_passes_with_matched_jumps_and_fails_with_the_nearest_cell():
    trial = Trial(replace(SQUARES[0], speciation=1e-5), 4000, 0, "cpu")
    scores = [
        cell_sizes.same_richness(trial, {**cell_sizes.NORMAL, "rounding": rounding}, (90, 900))[0].z
        for rounding in ("matched", "nearest")
    ]
    assert abs(scores[0]) < 4.5 < -scores[1]


@pytest.mark.gpu
@pytest.mark.parametrize("case", SQUARES, ids=lambda case: case.name)
def test_the_square_has_one_mean_richness_in_cells_of_30_to_900_m(case):
    found = case.checks[0](Trial(case, 20_000, 0, "cuda"))
    print(case.name, found[0].expected, [(each.at, each.observed) for each in found])
    assert [each.observed for each in found] == pytest.approx([found[0].expected] * 3, rel=0.05)
