"""Comparisons of simulated communities with theory, the other engine, the other back end and a peer."""

import math

import numpy as np

from driftkernels.coalescence.landscape import Infinite, NonSpatial
from driftlab.validation import theory
from driftlab.validation.comparisons import Comparison, not_run, of_equals, of_mean, of_means
from driftlab.validation.trial import Trial

FEWEST_SPECIES = 200  # over all runs, for an octave's mean to be nearly normal
FEWEST_RUNS = 200  # for the same of a difference between engines
FINGERPRINTS = 500
PEER_RUNS = 500
# Measured with Samuel Thompson's pycoalescence 1.2.9, on 32 x 32 cells of an infinite landscape with
# sigma 2: the mean and SD of each statistic, by speciation probability.
PYCOALESCENCE = {
    0.005: {"richness": (69.92, 6.64), "singletons": (13.09, 3.73)},
    0.05: {"richness": (228.05, 12.33), "singletons": (81.27, 9.33)},
}


def sample_size(trial: Trial) -> list[Comparison]:
    expected, found = int(trial.case.sample().sum()), float(trial.summary["individuals"].mean())
    return [of_equals("sample size", "individuals", expected, found, trial.replicates)]


def ewens(trial: Trial) -> list[Comparison]:
    mean, variance = theory.ewens_richness(*_ewens_arguments(trial))
    found = trial.summary["richness"].values
    return [
        of_mean("Ewens", "richness", mean, found),
        of_mean("Ewens", "variance of richness", variance, (found - mean) ** 2),
    ]


def spectrum(trial: Trial) -> list[Comparison]:
    """Species by octave of abundance: 1, 2 to 3, 4 to 7 and so on."""
    by_abundance = theory.ewens_spectrum(*_ewens_arguments(trial))
    expected = np.bincount(_octave(np.arange(len(by_abundance)) + 1), by_abundance)
    # With one cell, each record is a species.
    found = np.array(
        [np.bincount(_octave(run.individuals), None, len(expected)) for run in trial.communities()]
    )
    return [
        of_mean("abundance spectrum", "species in the octave", mean, found[:, octave])._replace(at=2**octave)
        for octave, mean in enumerate(expected)
        if mean * len(found) >= FEWEST_SPECIES
    ]


def _octave(abundance: np.ndarray) -> np.ndarray:
    return np.frexp(abundance)[1] - 1


def _ewens_arguments(trial: Trial) -> tuple[int, int, float]:
    case = trial.case
    assert isinstance(case.landscape, NonSpatial)
    return case.landscape.individuals, case.sample().item(), case.speciation


def richness(trial: Trial) -> list[Comparison]:
    expected = theory.richness(trial.case.landscape, trial.case.sample(), trial.case.speciation)
    return [of_mean("exact richness", "richness", expected, trial.summary["richness"].values)]


def simpson(trial: Trial) -> list[Comparison]:
    expected = theory.simpson(trial.case.landscape, trial.case.sample(), trial.case.speciation)
    return [of_mean("exact Simpson", "simpson", expected, trial.summary["simpson"].values)]


def only_singletons(trial: Trial) -> list[Comparison]:
    """Where no two lineages can ever meet."""
    sampled, found = float(trial.summary["individuals"].mean()), trial.summary["singletons"].values
    return [of_mean("exact richness", "singletons", sampled, found)]


def identity(trial: Trial) -> list[Comparison]:
    """The share of pairs that are one species, by their offset along either axis of a square sample."""
    landscape, (side, _) = trial.case.landscape, trial.case.area
    assert isinstance(landscape, Infinite)
    deme, offsets = landscape.deme, np.arange(landscape.deme == 1, side)
    expected = theory.identity_at_offsets(landscape, trial.case.speciation, np.zeros(1), offsets)[0]
    runs = [np.repeat(run.species, run.individuals) for run in trial.communities()]
    grids = np.reshape(runs, (-1, side, side, deme))
    grids = np.concatenate([grids, grids.swapaxes(1, 2)], axis=1)
    found = []
    for offset, chance in zip(offsets.tolist(), expected, strict=True):
        alike = (grids[:, :, offset:, :, None] == grids[:, :, : side - offset, None, :]).mean(
            axis=(1, 2, 3, 4)
        )
        if offset == 0:  # an individual is no pair with itself
            alike = (alike * deme - 1) / (deme - 1)
        found.append(of_mean("identity", "pairs of one species", chance, alike)._replace(at=offset))
    return found


def pycoalescence(trial: Trial) -> list[Comparison]:
    return [
        of_mean("pycoalescence", name, mean, trial.summary[name].values, sd / math.sqrt(PEER_RUNS))
        for name, (mean, sd) in PYCOALESCENCE[trial.case.speciation].items()
    ]


def sequential(trial: Trial, share: float = 1.0) -> list[Comparison]:
    runs = max(round(trial.replicates * share), min(trial.replicates, FEWEST_RUNS))
    other = trial.simulate(engine="sequential", backend="cpu", replicates=runs)
    return [
        of_means("sequential engine", name, other[name].values, trial.summary[name].values[:runs])
        for name in ("richness", "singletons", "simpson")
    ]


def back_ends(trial: Trial) -> list[Comparison]:
    names = "CPU and CUDA", "runs with equal fingerprints"
    if trial.backend == "cpu":
        return [not_run(*names)]
    runs = min(FINGERPRINTS, trial.replicates)
    on_cpu = trial.simulate(backend="cpu", replicates=runs)["fingerprint"].values
    equal = int(np.sum(on_cpu == trial.summary["fingerprint"].values[:runs]))
    return [of_equals(*names, runs, equal, runs)]
