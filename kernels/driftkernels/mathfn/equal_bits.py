"""Do the generator and the engine's portable functions give the same bits on the CPU and on CUDA?"""

import functools
from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numba import uint32, uint64

from driftkernels.coalescence import noise
from driftkernels.coalescence.jumps import clark_radius, offset_at
from driftkernels.coalescence.landscape import NoiseField
from driftkernels.mathfn.device import Device
from driftkernels.mathfn.row import Row, all_or_nothing
from driftkernels.portable import bits_of, exp2, fma, from_bits, log2, product, sincos_turn
from driftkernels.random import high, joined, philox, philox10, unit

FIELD = NoiseField(coverage=1.0, scale=0.01, octaves=5)
BATCH = 1 << 20
LEAST_NORMAL, NORMALS = 1 << 52, 2046 << 52  # as bit patterns
EDGE_WORDS = [0, 1, 2**11, 2**32 - 1, 2**32, 2**61 - 1, 2**61, 2**62, 2**63 - 1, 2**63, 2**64 - 1]

Pair = tuple[int, int]  # each probe turns three words of 64 bits into two


def _generator(rounds: Callable[..., Any]) -> Callable[..., Pair]:
    def probe(a: int, b: int, c: int, octaves: np.ndarray) -> Pair:
        words = rounds(uint32(a), high(a), uint32(b), high(b), uint32(c), high(c))
        return joined(words[1], words[0]), joined(words[3], words[2])

    return probe


def _log2(a: int, b: int, c: int, octaves: np.ndarray) -> Pair:
    return bits_of(log2(from_bits(uint64(LEAST_NORMAL) + a % uint64(NORMALS)))), bits_of(log2(unit(b)))


def _exp2(a: int, b: int, c: int, octaves: np.ndarray) -> Pair:
    return bits_of(exp2(fma(unit(a), 2044.0, -1021.0))), bits_of(exp2(unit(b)))


def _sincos_turn(a: int, b: int, c: int, octaves: np.ndarray) -> Pair:
    sine, cosine = sincos_turn(a)
    return bits_of(sine), bits_of(cosine)


def _clark_radius(a: int, b: int, c: int, octaves: np.ndarray) -> Pair:
    radius = clark_radius(product(unit(a), 100.0), product(unit(b), 4.0), unit(c))
    x, y = offset_at(radius, a ^ c)
    return bits_of(radius), joined(x, y)


def _noise(a: int, b: int, c: int, octaves: np.ndarray) -> Pair:
    anywhere = noise.noise_at(octaves, uint32(a), high(a))
    return uint64(anywhere), uint64(noise.noise_at(octaves, uint32(b) >> uint32(20), high(b) >> uint32(20)))


PROBES = {
    "philox": ("uint32", _generator(philox)),
    "philox10": ("uint32", _generator(philox10)),
    "portable_log2": ("float64", _log2),
    "portable_exp2": ("float64", _exp2),
    "portable_sincos_turn": ("float64", _sincos_turn),
    "portable_clark_radius": ("float64", _clark_radius),
    "portable_noise": ("int64", _noise),
}


def uncompared(name: str) -> Row:
    return Row("equal bits", f"{name}_equal_bits", PROBES[name][0], "cuda", bound_source="driftlab")


def outputs(name: str, device: Device, words: np.ndarray) -> np.ndarray:
    out = device.empty((2, words.shape[1]), np.uint64)
    octaves = device.put(noise.tabulate(FIELD).octaves)
    _kernel(device, PROBES[name][1])(words.shape[1], device.put(words), octaves, out)
    return device.get(out)


def compare(name: str, cpu: Device, gpu: Device, samples: int, seed: int) -> Row:
    """The row for one probe. Its inputs are NumPy's draws, since the generator is among those on trial."""
    row, wrong, generator = uncompared(name), 0, np.random.default_rng(seed)
    edges = np.array(np.meshgrid(*[np.array(EDGE_WORDS, np.uint64)] * 3)).reshape(3, -1)
    for size in [0, *(min(BATCH, samples - done) for done in range(0, samples, BATCH))]:
        words = generator.integers(2**64, size=(3, size), dtype=np.uint64) if size else edges
        ours, theirs = outputs(name, cpu, words), outputs(name, gpu, words)
        differing = np.flatnonzero((ours != theirs).any(axis=0))
        if differing.size and not wrong:
            given, on_cpu, on_gpu = (
                ";".join(map(hex, each[:, differing[0]])) for each in (words, ours, theirs)
            )
            row = replace(row, worst_input=given, worst_result=on_gpu, note=f"the CPU gives {on_cpu}")
        wrong += differing.size
    counts: dict[str, Any] = {"special_inputs": edges.shape[1], "random_inputs": samples}
    return replace(row, inputs=sum(counts.values()), **counts, **all_or_nothing(wrong))


@functools.cache
def _kernel(device: Device, probe: Callable[..., Pair]) -> Callable[..., None]:
    compiled = device.compiled(probe)

    def apply(item: int, words: np.ndarray, octaves: np.ndarray, out: np.ndarray) -> None:
        out[0, item], out[1, item] = compiled(words[0, item], words[1, item], words[2, item], octaves)

    return device.loop(apply)
