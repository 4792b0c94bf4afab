"""Benchmark results as a table with a row for each timed case, and as a netCDF file."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import xarray as xr

from driftlab.benchmarking.timing import noise
from driftlab.runtime import artefacts
from driftlab.runtime.files import PathLike

KIND = "benchmarks"
OURS = "driftlab"
IDENTITY = ["suite", "kernel", "case", "implementation", "backend"]
RESERVED = ("samples", "row", "sample", "sample_seconds")

# Each column's description and units. Those without units are text. The keys of the cases follow them.
COLUMNS = {
    "machine": ("the folder that the row came from", None),
    "suite": ("the suite", None),
    "kernel": ("the kernel or variant", None),
    "case": ("the case's keys and values", None),
    "implementation": ("driftlab, or a rival", None),
    "backend": ("cuda or cpu", None),
    "status": ("timed, not run, or published for other hardware", None),
    "seconds": ("median time of a call", "s"),
    "lower_quartile": ("lower quartile of the times", "s"),
    "upper_quartile": ("upper quartile of the times", "s"),
    "noise": ("relative standard deviation of the times, from their quartiles", "1"),
    "repeats": ("number of samples", "1"),
    "stopped": ("why sampling ended", None),
    "clock": ("CUDA events, wall clock or CPU time", None),
    "processed": ("what one call handles, in `unit`", "1"),
    "unit": ("what `processed` counts", None),
    "items_per_second": ("`processed` per second", "s-1"),
    "bytes_moved": ("bytes read plus written by one call", "byte"),
    "bytes_per_second": ("bytes read plus written per second", "byte s-1"),
    "ceiling_share": ("rate as a share of the ceiling measured in the same run", "1"),
    "relative_time": ("time as a multiple of driftlab's, on the same case and back end", "1"),
    "device": ("the GPU or processor", None),
    "driver": ("the NVIDIA driver", None),
    "threads": ("CPU threads of the job", "1"),
    "recorded": ("when, in UTC", None),
    "note": ("why it was not run, the source of a published time, or a remark", None),
}


def table(rows: Iterable[Mapping[str, Any]]) -> pd.DataFrame:
    """One run's rows, with all that follows from their `samples`."""
    rows = [{**row, **_statistics(row["samples"])} for row in rows]
    found = _tidy(pd.DataFrame(rows))
    found["items_per_second"] = found.processed / found.seconds
    found["bytes_per_second"] = found.bytes_moved / found.seconds
    ours = found.seconds.where(found.implementation == OURS)
    rivals = [found.kernel, found.case, found.backend]
    found["relative_time"] = found.seconds / ours.groupby(rivals).transform("first")
    return found


def _statistics(samples: list[float]) -> dict[str, float]:
    low, median, high = np.percentile(samples, [25, 50, 75]) if len(samples) else [np.nan] * 3
    spread = {"lower_quartile": low, "upper_quartile": high, "noise": noise(samples)}
    return {"seconds": median, "repeats": len(samples), **spread}


def _tidy(found: pd.DataFrame) -> pd.DataFrame:
    """With every column in place, and each either numbers (NaN if absent) or text (empty if absent)."""
    others = [name for name in found if name not in COLUMNS and name != "samples"]
    found = found.reindex(columns=[*COLUMNS, *others, "samples"]).infer_objects()
    for name in [*COLUMNS, *others]:
        numeric = COLUMNS[name][1] if name in COLUMNS else found[name].dtype.kind in "iuf"
        text = found[name].astype(object).where(found[name].notna(), "").map(str)
        found[name] = found[name].astype(float) if numeric else text
    return found.astype({"repeats": int})


def dataset(found: pd.DataFrame) -> xr.Dataset:
    """The table along `row`, with every row's samples in turn along `sample` (a ragged array)."""
    stored = xr.Dataset()
    for name in found.columns.drop("samples"):
        description, units = COLUMNS.get(name, ("a key of some cases", None))
        values = found[name].to_numpy(None if found[name].dtype.kind in "if" else str)
        stored[name] = ("row", values, {"long_name": description, **({"units": units} if units else {})})
    stored["repeats"].attrs["counts_along"] = "sample"
    samples = np.concatenate([np.empty(0), *found.samples])
    stored["sample_seconds"] = ("sample", samples, {"long_name": "time of each call", "units": "s"})
    return stored


def read(path: artefacts.Stored, kind: str = KIND) -> pd.DataFrame:
    stored = artefacts.read(path, kind)
    found = stored.drop_dims("sample").to_dataframe().reset_index(drop=True)
    samples = np.split(stored.sample_seconds.values, np.cumsum(found.repeats))[:-1]
    return found.assign(samples=pd.Series(samples, dtype=object))


def joined(files: Iterable[PathLike], kind: str = KIND) -> pd.DataFrame:
    """The rows of several files. A row's machine is the folder of the suite's file that it came from."""
    stored = [(read(file, kind), Path(file).absolute().parent.name) for file in files]
    tables = [
        found.assign(machine=found.machine.replace("", folder)) for found, folder in stored if len(found)
    ]
    return _tidy(pd.concat(tables, ignore_index=True)) if tables else table([])


def summarise(files: list[str], netcdf: PathLike, csv: PathLike, kind: str = KIND) -> None:
    found = joined(files, kind)
    artefacts.write(dataset(found), netcdf, artefacts.provenance(kind, {}, inputs=files))
    artefacts.write_csv(found.drop(columns="samples").convert_dtypes(), csv)
