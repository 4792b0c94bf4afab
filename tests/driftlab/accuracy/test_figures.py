import matplotlib.pyplot as plt
import pandas as pd
import pytest

from driftlab.figures import accuracy


@pytest.mark.parametrize(
    "device", ["NVIDIA H100 80GB HBM3", "NVIDIA RTX PRO 6000 Blackwell Workstation Edition"]
)
def test_titles_side_by_side_do_not_overlap(device):
    alike = {"machine": "a", "backend": "cuda", "device": device, "driver": "580.178.04 CUDA 13.0"}
    error = {"function": "exp", "bound": 2, "max_steps": 1, "max_ulp": 0.9, "verdict": "pass"}
    figure = accuracy.error_bounds(pd.DataFrame({"dtype": ["float32", "float64"], **alike, **error}))
    figure.draw_without_rendering()
    left, right = (axes._left_title.get_window_extent() for axes in figure.axes)
    plt.close(figure)
    assert left.x1 < right.x0
