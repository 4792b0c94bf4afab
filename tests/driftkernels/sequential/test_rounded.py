import numpy as np
import pytest
from scipy import integrate

from driftkernels.coalescence.landscape import Clark2Dt, Normal
from driftkernels.sequential import rounded

KERNELS = [
    Normal(0.3),
    Normal(7.0),
    Clark2Dt(2.0),
    Clark2Dt(0.1, 0.05),
    Clark2Dt(5.0, 1e-3),
    Clark2Dt(3e6, 1e6),
]


def density(kernel, y, x):
    if isinstance(kernel, Normal):
        return np.exp(-(x * x + y * y) / (2 * kernel.sigma**2)) / (2 * np.pi * kernel.sigma**2)
    return kernel.tail / (np.pi * kernel.shape) * (1 + (x * x + y * y) / kernel.shape) ** (-kernel.tail - 1)


@pytest.mark.parametrize("kernel", KERNELS)
@pytest.mark.parametrize(("dy", "dx"), [(0, 0), (0, -1), (2, 1)])
def test_a_chance_is_the_density_over_the_cell(kernel, dy, dx):
    cell = dx - 0.5, dx + 0.5, dy - 0.5, dy + 0.5
    exact = integrate.dblquad(lambda y, x: density(kernel, y, x), *cell, epsabs=0, epsrel=1e-9)[0]
    assert rounded.chances(kernel, np.array([dy]), np.array([dx])).item() == pytest.approx(exact, rel=1e-7)


@pytest.mark.parametrize("kernel", KERNELS)
def test_wrapping_sums_the_images_and_spreads_the_far_ones_evenly(kernel):
    plane = rounded.chances(kernel, np.arange(-300, 300), np.arange(-300, 300))
    images = plane.reshape(200, 3, 150, 4).sum(axis=(0, 2)) + (1 - plane.sum()) / 12
    assert rounded.wrapped_chances(kernel, 3, 4) == pytest.approx(images, abs=1e-5)
