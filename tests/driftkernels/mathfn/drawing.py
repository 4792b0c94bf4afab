import numpy as np

from driftkernels.mathfn import inputs
from driftkernels.mathfn.device import device_for
from driftkernels.mathfn.formats import FORMATS


def random_tuples(domain, dtype, count, first=0, seed=0, backend="cpu"):
    device = device_for(backend)
    batch = device.empty((len(domain), count), dtype)
    limits = np.array([inputs.ordinals(interval, dtype) for interval in domain])
    described = FORMATS[dtype], device.put(np.array(domain, float)), device.put(limits)
    device.loop(inputs.draw)(count, batch, first, seed, *described)
    return device.get(batch)
