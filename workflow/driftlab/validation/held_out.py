"""Predictions for plots that a fit never saw: the table in docs/fits.md.

    python -m driftlab.validation.held_out FOLDER

FOLDER holds bci/BCI.csv, and counts.csv and sites.csv under both panama/ and western-ghats/.
"""

import argparse
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from scipy.optimize import brentq

from driftlab.fit.model import PREDICTION, Model
from driftlab.plan import in_memory
from driftlab.study.experiment import Experiment

SEED, SIMULATIONS, DRAWS = 1, 400, 39
PRIORS = {"speciation": [1e-11, 1e-2], "scenario.dispersal.sigma": [5, 200]}
PANAMA_PER_HECTARE, GHATS_PER_HECTARE = 425, 300


def chao(counts: np.ndarray, plots: float = np.inf) -> float:
    """The species in so many plots, from the presences in these counts by plot and species.

    This is Chao2, whose unseen species are each found in a further plot with the same chance.
    """
    known, presences = len(counts), np.count_nonzero(counts, axis=0)
    once, twice = np.sum(presences == 1), np.sum(presences == 2)
    unseen = (known - 1) / known * (once**2 / (2 * twice) if twice else once * (once - 1) / 2)
    found = 1 - (1 - once / (once + known * unseen)) ** (plots - known) if unseen else 0
    return float(np.count_nonzero(presences) + unseen * found)


def log_series(counts: np.ndarray, individuals: int) -> float:
    """The species among so many individuals, at the Fisher's alpha of these counts."""
    species, size = np.count_nonzero(counts.sum(axis=0)), counts.sum()
    alpha = brentq(lambda alpha: alpha * np.log1p(size / alpha) - species, 1e-3, 1e9)
    return float(alpha * np.log1p(individuals / alpha))


def _keys(counts: pd.DataFrame, places: pd.DataFrame, per_hectare: int, folder: Path) -> dict[str, Any]:
    """The experiment that fits these plots, whose tables it writes to the folder."""
    folder.mkdir()
    counts.loc[:, counts.any()].to_csv(folder / "counts.csv", index_label="plot")
    places.loc[counts.index].to_csv(folder / "sites.csv", index_label="plot")
    files = {"file": str(folder / "counts.csv"), "sites": str(folder / "sites.csv")}
    return {
        "scenario": {
            "kind": "infinite",
            "cell_size": 20,
            "per_hectare": per_hectare,
            "area": {"kind": "rectangle", "width": 5, "height": 5},
            "dispersal": {"kind": "normal", "sigma": 40, "units": "m"},
        },
        "engine": "multiscale",
        "speciation": 1e-6,
        "seed": SEED,
        "observed": files | {"layout": "sites", "id": "plot", "keep": "*"},
        "fit": {"parameters": PRIORS, "simulations": SIMULATIONS},
    }


def _predicted(draws: np.ndarray, keys: dict[str, Any]) -> list[int]:
    """The species in simulations of these plots, of which only the places and numbers of trees are used."""
    model = Model(Experiment.model_validate(keys))
    shares = np.log(draws / model.low) / np.log(model.high / model.low)
    censuses = (model.simulate(each, PREDICTION, number, "cpu") for number, each in enumerate(shares))
    return [int(np.count_nonzero(counts.any(axis=0))) for counts in censuses]


def _network(folder: Path) -> tuple[pd.DataFrame, pd.DataFrame]:
    sites = pd.read_csv(folder / "sites.csv", index_col=0)
    return pd.read_csv(folder / "counts.csv", index_col=0), sites[["utm_x", "utm_y"]].set_axis(
        ["x", "y"], axis=1
    )


def _some(counts: pd.DataFrame, number: int) -> pd.DataFrame:
    """The first plots of a seeded shuffle of the file's rows."""
    return counts.iloc[np.sort(np.random.default_rng(SEED).permutation(len(counts))[:number])]


def rows(data: Path) -> Iterator[str]:
    """Of the table, in Markdown."""
    island = pd.read_csv(data / "bci" / "BCI.csv").select_dtypes("number").filter(regex="^(?!Unnamed)")
    island.index = [f"Q{number}" for number in range(len(island))]
    number = np.arange(len(island))  # the hectares run in columns of five
    quadrats = pd.DataFrame(
        {"x": number // 5 * 100, "y": number % 5 * 100, "width": 100, "height": 100}, island.index
    )
    panama, ghats = _network(data / "panama"), _network(data / "western-ghats")
    cases = {
        "Panama's 50, from Barro Colorado": ((island, quadrats), panama, PANAMA_PER_HECTARE),
        "Panama's 50, from 15 of them": ((_some(panama[0], 15), panama[1]), panama, PANAMA_PER_HECTARE),
        "the Ghats' 96, from 30 of them": ((_some(ghats[0], 30), ghats[1]), ghats, GHATS_PER_HECTARE),
    }
    yield "| plots | seen | true | driftlab | Chao | Chao's limit | log-series | ν | σ (m) | misfit (SD) |"
    yield "| --- " * 10 + "|"
    for name, (seen, whole, per_hectare) in cases.items():
        with tempfile.TemporaryDirectory() as folder:
            fit = in_memory.result("fit", backend="cpu", **_keys(*seen, per_hectare, Path(folder, "seen")))
            species = _predicted(
                fit["draws"].values[:DRAWS], _keys(*whole, per_hectare, Path(folder, "whole"))
            )
        known, everything = seen[0].to_numpy(), whole[0].to_numpy()
        speciation, sigma = fit["median"].values
        cells = [
            name,
            np.count_nonzero(known.any(axis=0)),
            np.count_nonzero(everything.any(axis=0)),
            f"{np.median(species):,.0f} ({min(species):,} to {max(species):,})",
            f"{chao(known, len(everything)):,.0f}",
            f"{chao(known):,.0f}",
            f"{log_series(known, everything.sum()):,.0f}",
            f"{speciation:.1e}",
            f"{sigma:.0f}",
            f"{float(abs(fit['z']).max()):.0f}",
        ]
        yield "| " + " | ".join(map(str, cells)) + " |"


def main(arguments: list[str]) -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    for row in rows(parser.parse_args(arguments).folder):
        print(row, flush=True)


if __name__ == "__main__":
    main(sys.argv[1:])
