"""The accuracy stage's files: one for each machine, and the summaries that join them."""

from collections.abc import Sequence
from pathlib import Path

import pandas as pd
import xarray as xr

from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike

KIND, SUMMARY_KIND, WORST_CASES_KIND = "accuracy of one machine", "accuracy", "accuracy at worst cases"
CASE_PREFIX = "case_"  # in a machine's file, where both tables lie

ROWS = {
    "function": "the function or check",
    "dtype": "its type",
    "backend": "cuda or cpu",
    "inputs": "inputs tried",
    "max_ulp": "largest distance from the exact value, in units of the last place",
    "max_steps": "largest distance from the correctly rounded value, in representable numbers",
    "bound": "most steps allowed",
    "worst_input": "the arguments with the largest error, in hexadecimal",
    "verdict": "pass, fail or not run",
    "check": "ulp, edge case or equal bits",
    "worst_result": "the result at worst_input",
    "beyond_bound": "results that the screen found beyond the bound",
    "excused": "edge cases that differ in a documented way",
    "exhaustive": "whether every value was tried",
    "special_inputs": "tuples of special values tried",
    "random_inputs": "random tuples tried",
    "screen": "the reference that every result was compared with",
    "bound_source": "who promises the bound",
    "note": "the fault, the documented difference, or why it was not run",
    "device": "the GPU or processor",
    "driver": "the NVIDIA driver",
    "machine": "the machine whose file the row is from",
}
CASES = {
    "function": "the function",
    "dtype": "its type",
    "library": "the library and device of the published error",
    "input_hex": "the published input",
    "error_ulp": "the published error",
    "measured_ulp": "the error of this machine's GPU at that input",
    "machine": "the machine whose file the row is from",
}


def rows_of(dataset: xr.Dataset) -> pd.DataFrame:
    return dataset[list(ROWS)].to_dataframe().reset_index(drop=True)


def summarise(files: Sequence[str], netcdf: PathLike, csv: PathLike, worst_cases: PathLike) -> None:
    """Join the machines' files. The first is this machine's, whose provenance the summaries take."""
    machines = {Path(file).stem: artefacts.read(file, KIND) for file in files}
    checksums = artefacts.provenance("", {}, inputs=files)["input_checksums"]
    attributes = next(iter(machines.values())).attrs | {"input_checksums": checksums}

    def joined(dimension: str, other: str) -> xr.Dataset:
        parts = [
            each.drop_dims(other).assign(
                machine=(dimension, [name] * each.sizes[dimension], {"long_name": ROWS["machine"]})
            )
            for name, each in machines.items()
        ]
        return xr.concat([part for part in parts if part.sizes[dimension]] or parts[:1], dimension)

    summary = joined("row", "case")
    cases = joined("case", "row").drop_dims("ulp")
    cases = cases.rename({name: str(name).removeprefix(CASE_PREFIX) for name in cases})
    artefacts.write(summary, netcdf, {**attributes, "kind": SUMMARY_KIND})
    artefacts.write(cases, worst_cases, {**attributes, "kind": WORST_CASES_KIND})
    artefacts.write_csv(rows_of(summary), csv)
