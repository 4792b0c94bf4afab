"""A program for the Python of pycoalescence's environment, which may be old and has no driftlab.

Its arguments are an experiment, as JSON, and an empty folder, where it leaves its time and richness.
"""

from __future__ import annotations

import json
import os
import sys
import time
from pathlib import Path
from typing import Any

ANSWER = "answer.json"


def simulate(experiment: dict[str, Any], folder: Path) -> tuple[float, int]:
    for variable, name in ("PROJ_DATA", "proj"), ("GDAL_DATA", "gdal"):
        if (data := Path(sys.prefix, "share", name)).exists():  # activating a conda environment sets these
            os.environ[variable] = str(data)
    from pycoalescence import Simulation

    scenario, simulation = experiment["scenario"], Simulation()
    settings = {"deme": scenario.get("individuals", 1), "spatial": "dispersal" in scenario}
    if "dispersal" in scenario:
        edges = "infinite" if scenario["kind"] == "infinite" else "closed"
        edges = "tiled_fine" if scenario.get("edges") == "tile" else edges
        settings.update(sigma=scenario["dispersal"]["sigma"], landscape_type=edges)
    simulation.set_simulation_parameters(
        experiment["seed"] + 1, 1, str(folder), experiment["speciation"], **settings
    )
    if "area" in scenario:
        simulation.set_map("null", scenario["area"]["width"], scenario["area"]["height"])
    elif "habitat" in scenario:
        others = {"coarse_file": scenario.get("outside"), "reproduction_map": scenario.get("reproduction")}
        simulation.set_map_files("null", scenario["habitat"], **others)
    simulation.finalise_setup()
    began = time.perf_counter()
    simulation.run_coalescence()
    seconds = time.perf_counter() - began
    simulation.apply_speciation_rates([experiment["speciation"]])
    return seconds, simulation.get_species_richness()


if __name__ == "__main__":
    Path(sys.argv[2], ANSWER).write_text(json.dumps(simulate(json.loads(sys.argv[1]), Path(sys.argv[2]))))
