"""Cutting a map out of a noise landscape, on CUDA."""

import numpy as np

from driftkernels import watchdog
from driftkernels.coalescence.noise_field import NoiseTables, is_habitat
from driftkernels.gpu import cuda, cuda_kernel

BLOCK = 256


@cuda_kernel
def fill_kernel(tables: NoiseTables, x0: int, y0: int, width: int, habitat: np.ndarray, first: int) -> None:
    cell = first + cuda.grid(1)
    if cell < len(habitat):
        habitat[cell] = is_habitat(tables, x0 + cell % width, y0 + cell // width)


def fill(tables: NoiseTables, x0: int, y0: int, width: int, height: int) -> np.ndarray:
    habitat = cuda.device_array(width * height, np.bool_)
    on_device = tables._replace(octaves=cuda.to_device(tables.octaves))
    for portion in watchdog.portions(-(-len(habitat) // BLOCK)):
        fill_kernel[len(portion), BLOCK](on_device, x0, y0, width, habitat, portion.start * BLOCK)
    return habitat.copy_to_host().reshape(height, width)
