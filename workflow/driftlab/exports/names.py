"""How exported files and species are named."""

from pathlib import Path

from driftlab.files import PathLike

SPECIES_BYTES = 24  # as in necsim-rust; here they hold the species' label, with the highest byte first


def run_file(folder: PathLike, replicate: int, speciation: float, suffix: str) -> Path:
    return Path(folder, f"replicate-{replicate}_speciation-{speciation!r}.{suffix}")
