"""Species by location, as Feather in necsim-rust's layout."""

import numpy as np
import pyarrow as pa
from pyarrow import feather

from driftlab.runtime.files import PathLike, atomic, run_file
from driftlab.simulation.community import communities

SPECIES_BYTES = 24  # as in necsim-rust; here they hold the species' label, with the highest byte first


def write(source: PathLike, target: PathLike) -> None:
    for replicate, speciation, (x, y, species, count) in communities(source):
        words = np.zeros((len(species), SPECIES_BYTES // 8), ">u8")
        words[:, -1] = species
        names = pa.Array.from_buffers(pa.binary(SPECIES_BYTES), len(species), [None, pa.py_buffer(words)])
        # Negative coordinates wrap around, as the torus does.
        columns = {"x": x.astype("u4"), "y": y.astype("u4"), "species": names, "count": count.astype("u8")}
        with atomic(run_file(target, replicate, speciation, "feather")) as temporary:
            feather.write_feather(pa.table(columns), str(temporary))
