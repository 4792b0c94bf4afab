"""Uniform habitat needs no graph. A rung is the torus with larger cells, and its contact an integral."""

import math
from typing import NamedTuple

import numpy as np
from numba import int64, uint32, uint64

from driftkernels.coalescence.alias import alias_table, pick
from driftkernels.coalescence.cells import position
from driftkernels.coalescence.jumps import REACH
from driftkernels.coalescence.landscape import Kernel
from driftkernels.coalescence.scenarios.interface import Rates
from driftkernels.compiled import cpu_kernel, inlined
from driftkernels.multiscale.mixture import mixture_of
from driftkernels.portable import exp2, log2, product, rounded, sincos_turn
from driftkernels.random import below, chain, high, joined, unit

SIDE_BITS = 32  # of the torus
SMOOTH = 2.0  # sigma in cells, beyond which rounding only adds 1/12 to the variance
DEPTH = 14  # octaves of wave numbers below a rung's highest that count towards its contact
HORIZON = 4096  # time scales over which a rung is compared with the cells
LOG2_E, LN_4 = 1.4426950408889634, 1.3862943611198906
# Gauss and Legendre's rule on each octave of wave numbers, in turns a cell, from 1/2 down.
_OCTAVES = np.ldexp(1.0, -2 - np.arange(SIDE_BITS + DEPTH))[:, None]
WAVES = (_OCTAVES * (1.5 + math.sqrt(0.15) * np.array([-1, 0, 1]))).ravel()
WIDTHS = (_OCTAVES * np.array([5, 8, 5]) / 9).ravel()  # doubled, for the negative wave numbers


class Lattice(NamedTuple):
    """A rung's tables. A move is a step to a neighbour, or one of the kernel's long jumps."""

    kinds: np.ndarray  # an alias table: along x, along y, and then the jumps
    sigmas: np.ndarray  # of each kind, along x and y
    wrap: np.uint64  # a mask on a node's coordinates
    slots: np.uint64
    everywhere: Rates

    def deme(self, cell: int) -> np.uint64:
        return self.slots

    def rates(self, cell: int) -> Rates:
        return self.everywhere

    def move(self, cell: int, draw: int, fresh: int) -> tuple[int, int]:
        more, level = chain(draw, fresh)
        kind, sign = int64(pick(self.kinds, uint32(more))), 2 * int64(high(more) & uint32(1)) - 1
        dx, dy = sign * int64(kind == 0), sign * int64(kind == 1)
        if kind > 1:
            length, turn = chain(more, level)
            dx, dy = normal_offset(self.sigmas[kind, 0], self.sigmas[kind, 1], length, turn)
        x, y = position(cell)
        return joined(uint32(y + dy), uint32(x + dx)) & self.wrap, below(level, self.slots)


@inlined
def normal_offset(sigma_x: float, sigma_y: float, length: int, turn: int) -> tuple[int, int]:
    """A rounded normal jump from two random words, by Box and Muller's method."""
    radius = math.sqrt(product(-LN_4, log2(unit(length))))
    sine, cosine = sincos_turn(uint64(turn))
    return rounded(product(product(radius, sigma_x), cosine)), rounded(
        product(product(radius, sigma_y), sine)
    )


class Walk(NamedTuple):
    """How a lineage moves between blocks of 2**bits cells along x and y, in blocks and turnovers."""

    bits: tuple[int, int]
    rates: np.ndarray  # of steps along x, along y, and of each long jump
    sigmas: np.ndarray

    def tables(self, slots: int, rates: Rates) -> Lattice:
        x_mask, y_mask = ((1 << SIDE_BITS - bits) - 1 for bits in self.bits)
        kinds = alias_table(self.rates if self.rates.any() else np.ones(2))
        return Lattice(kinds, self.sigmas, np.uint64(y_mask << 32 | x_mask), np.uint64(slots), rates)


class Plane:
    """Uniform habitat with a turnover of 1, seen at any scale."""

    def __init__(self, kernel: Kernel, deme: int) -> None:
        self.mixture, self.deme = mixture_of(kernel), deme
        sigmas = self.mixture.sigmas
        self.variances = sigmas * sigmas + 1 / 12
        spectra = _smooth_spectra(self.variances, WAVES)
        for component, axis in np.argwhere(sigmas < SMOOTH):
            reach = math.ceil(REACH * SMOOTH)
            steps = self.mixture.steps(component, axis, reach)[reach:]
            self.variances[component, axis] = 2 * math.fsum(steps * np.arange(reach + 1) ** 2)
            spectra[component, axis] = _spectrum(steps, WAVES)
        self.decay = _decay(self.mixture.shares, spectra)

    def walk(self, bits: tuple[int, int]) -> Walk:
        """Components that are narrower than a block become steps with the same variance."""
        sides, shares = np.ldexp(1.0, bits), self.mixture.shares
        long = (self.mixture.sigmas >= sides).all(axis=1)
        variances = self.variances / (sides * sides)
        steps = [math.fsum(shares[~long] * variances[~long, axis]) for axis in range(2)]
        rates = np.concatenate([steps, shares[long]])
        if min(bits) == SIDE_BITS:
            rates[:] = 0
        return Walk(bits, rates, np.sqrt(np.concatenate([np.zeros((2, 2)), variances[long] - 1 / 12])))

    def walk_for(self, scale: float, bits: tuple[int, int]) -> Walk:
        """On the smallest blocks, from these up, that hold a lineage for about `scale` turnovers."""
        while True:
            walk = self.walk(bits)
            jumps = math.fsum(walk.rates[2:])
            x_bits, y_bits = (
                min(SIDE_BITS, bits[axis] + bool((walk.rates[axis] + jumps / 2) * scale > 0.5))
                for axis in (0, 1)
            )
            if (x_bits, y_bits) == bits:
                return walk
            bits = x_bits, y_bits

    def merging_time(self, walk: Walk, scale: float) -> float:
        """Contact times mass, such that contact + G / 2 is as on the cells. G is the Green's function."""
        (x, y), leak = (3 * bits for bits in walk.bits), 1 / (HORIZON * scale)
        ends = x + 3 * DEPTH, y + 3 * DEPTH
        fine = _green(self.decay, *ends, leak)
        waves, step = WAVES[: 3 * DEPTH], np.array([0.0, 0.5])
        spectra = _smooth_spectra(walk.sigmas * walk.sigmas + 1 / 12, waves)
        spectra[:2] = 0
        spectra[0, 0] = spectra[1, 1] = _spectrum(step, waves)
        coarse = _green(_decay(walk.rates, spectra), 3 * DEPTH, 3 * DEPTH, leak)
        return (math.ldexp(self.deme - 1 + fine, sum(walk.bits)) - coarse) / 2


@cpu_kernel
def _smooth_spectra(variances: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """One minus the characteristic function of normal steps, by component, axis and wave number."""
    spectra = np.empty((len(variances), 2, len(waves)))
    for component, axis, at in np.ndindex(spectra.shape):
        power = min(2 * math.pi * math.pi * waves[at] * waves[at] * variances[component, axis], 100.0)
        spectra[component, axis, at] = power * (1 - power / 2) if power < 1e-5 else 1 - exp2(-power * LOG2_E)
    return spectra


@cpu_kernel
def _spectrum(steps: np.ndarray, waves: np.ndarray) -> np.ndarray:
    """The same, from the chance of each step in one direction, starting with 0."""
    spectrum = np.zeros(len(waves))
    for at, step in np.ndindex(len(waves), len(steps)):
        sine = sincos_turn(uint64(waves[at] * 2.0**63) * uint64(step))[0]
        spectrum[at] += 4 * steps[step] * sine * sine
    return spectrum


@cpu_kernel
def _decay(rates: np.ndarray, spectra: np.ndarray) -> np.ndarray:
    """The rate at which each wave fades, by its wave numbers along x and y."""
    decay = np.zeros((spectra.shape[2], spectra.shape[2]))
    for component, i in np.ndindex(len(rates), len(decay)):
        along_x = spectra[component, 0, i]
        for j in range(len(decay)):
            decay[i, j] += rates[component] * (along_x + (1 - along_x) * spectra[component, 1, j])
    return decay


@cpu_kernel
def _green(decay: np.ndarray, x_end: int, y_end: int, leak: float) -> float:
    """The time that a walk spends in its first cell, if it ends at the rate `leak`."""
    total = 0.0
    for i in range(x_end):
        for j in range(y_end):
            total += WIDTHS[i] * WIDTHS[j] / (leak + decay[i, j])
    return total
