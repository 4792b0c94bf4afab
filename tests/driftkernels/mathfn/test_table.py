import pandas as pd

from driftkernels.mathfn import table
from driftlab.study.accuracy import QUICK


def test_every_constant_documented_bound_is_in_the_table(data):
    documented = pd.read_csv(data / "reference/cuda_ulp_bounds.csv").dropna(subset="max_steps")
    for row in documented.itertuples():
        modes = ["_rn", "_rz", "_ru", "_rd"] if "also _rz" in row.domain else ["_rn"]
        for name in {row.function.replace("_rn", mode) for mode in modes}:
            found = table.functions()[name]
            bounds = {each.bound for each in found if (each.dtype, each.backend) == (row.dtype, "cuda")}
            assert bounds == {row.max_steps}, name


def test_every_float32_function_and_the_norms_can_be_screened_on_the_device():
    for name, functions in table.functions().items():
        assert all(each.wide for each in functions if each.dtype == "float32" or "norm4d" in name), name


def test_the_quick_set_is_measured_on_both_back_ends():
    assert all({each.backend for each in table.functions()[name]} == {"cpu", "cuda"} for name in QUICK)
