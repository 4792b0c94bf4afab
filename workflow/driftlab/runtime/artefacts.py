"""The netCDF files that rules pass to each other, each with its provenance."""

import functools
import json
import os
from collections.abc import Callable, Iterable, Mapping, Sequence
from importlib import metadata
from typing import Any

import pandas as pd
import xarray as xr

from driftkernels import STREAM_VERSION
from driftkernels.backend import Backend, device_name, driver_version
from driftlab.runtime import conventions
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import InMemory, PathLike, atomic, checksum, without_home

FORMAT_VERSION = 1
PACKAGES = ("driftlab", "numpy", "scipy", "numba", "numba-cuda", "xarray", "netCDF4", "gmpy2", "snakemake")
WHERE_SIMULATED = ("backend", "device", "driver")  # attributes
COMPRESS_FROM = 1024  # values; HDF5's chunk index outweighs the gain on smaller arrays

Stored = PathLike | xr.Dataset | xr.DataTree  # a result file, or its node in a tree of results


def provenance(
    kind: str,
    settings: Mapping[str, Any],
    *,
    inputs: Iterable[PathLike] = (),
    seed: int | None = None,
    backend: Backend = "cpu",
) -> dict[str, Any]:
    """Say what a file is and how it came about.

    Args:
        kind: What the file is, in a word.
        settings: All that decides its content, as plain data.
        inputs: The files that went into it, whose checksums are kept.
        seed: That of any random numbers.
        backend: Where it was computed: 'cpu' or 'cuda'.

    Returns:
        The attributes for `write`.

    Example:
        >>> provenance("rarity", {"most": 10})["settings"]
        '{"most": 10}'
    """
    attributes = {
        "kind": kind,
        "format_version": FORMAT_VERSION,
        "stream_version": STREAM_VERSION,
        "settings": json.dumps(settings, sort_keys=True, ensure_ascii=False, default=_array_in_words),
        "seed": "none" if seed is None else seed,
        "input_checksums": json.dumps(_checksums(inputs)),
        "package_versions": json.dumps({package: _version(package) for package in PACKAGES}),
        "backend": backend,
        "device": device_name(backend),
        "driver": driver_version(backend),
    }
    return conventions.shareable(attributes)


def derived(kind: str, sources: Sequence[PathLike], **changes: Any) -> dict[str, Any]:
    """The provenance of a file that is made from results.

    Args:
        kind: What the file is, in a word.
        sources: Those results. It takes the first one's settings and seed, and the inputs and warnings of
            all.
        changes: Other `settings`, or the `backend` that computed it.

    Returns:
        The attributes for `write`.

    Example:
        >>> derived("means", ["results/experiments/experiment/summary.nc"])["kind"]
        'means'
    """
    attributes = [attributes_of(source) for source in sources]
    settings = changes.pop("settings", None) or json.loads(attributes[0]["settings"])
    found = provenance(kind, settings, seed=attributes[0]["seed"], **changes)
    inputs = {
        path: digest for each in attributes for path, digest in json.loads(each["input_checksums"]).items()
    }
    found["input_checksums"] = json.dumps(inputs | _checksums(sources))
    warnings = [text for each in [*attributes, found] for text in warnings_in(each)]
    found["warnings"] = json.dumps(list(dict.fromkeys(warnings)), ensure_ascii=False)
    found |= approximation_in(attributes)
    found |= {key: value for each in attributes for key, value in each.items() if key == "cut_by_region"}
    if "backend" not in changes:  # it only gathers, so what counts is where its sources were simulated
        for key in WHERE_SIMULATED:
            found[key] = ", ".join(dict.fromkeys(each[key] for each in attributes))
    return found


def approximation_in(sources: Iterable[Mapping[str, Any]]) -> dict[str, str]:
    """From the attributes of sources, those that all results of an approximate engine or a poor fit carry."""
    return {key: each[key] for each in sources for key in ("approximation", "misfit") if key in each}


def warnings_in(attributes: Mapping[str, Any]) -> list[str]:
    """Those of the steps that led to a file. Files of release 0.1 have none."""
    return json.loads(attributes.get("warnings", "[]"))


def _checksums(paths: Iterable[PathLike]) -> dict[str, str]:
    return {without_home(str(path)): checksum(path) for path in paths if not isinstance(path, InMemory)}


def _array_in_words(array: Any) -> str:
    return f"an array of shape {array.shape}"


def attributes_of(path: PathLike) -> dict[str, Any]:
    if isinstance(path, InMemory):
        return path.attributes
    with open_lazily(path) as dataset:
        return dataset.attrs


def write(
    dataset: xr.Dataset,
    path: PathLike,
    attributes: Mapping[str, Any],
    compress: bool = True,
    groups: Mapping[str, xr.Dataset] = {},
) -> None:
    """Store a dataset as netCDF, whole or not at all.

    Args:
        dataset: An `xarray.Dataset`.
        path: The file, whose folder is made if need be.
        attributes: What `provenance` or `derived` gave.
        compress: Whether to compress its large variables.
        groups: Further datasets for the file, by name.

    Example:
        >>> write(summary[["richness"]].mean("replicate"), "means.nc", provenance("means", {}))
    """
    dataset = conventions.described(dataset, attributes)
    if groups:
        dataset.attrs["groups"] = json.dumps(list(groups))
    if isinstance(path, InMemory):
        path.attributes, path.dataset, path.groups = dataset.attrs, dataset.copy, dict(groups)
        return
    encoding = {
        name: {**variable.encoding, "zlib": True, "complevel": 1}
        for name, variable in dataset.variables.items()
        if compress and variable.dtype.kind in "biuf" and variable.size >= COMPRESS_FROM
    }
    with atomic(path) as temporary:
        dataset.to_netcdf(temporary, engine="netcdf4", encoding=encoding)
        for name, group in groups.items():
            conventions.unfilled(group).to_netcdf(temporary, mode="a", group=name, engine="netcdf4")


def keep(source: Any, dataset: Callable[[], xr.Dataset], path: PathLike, attributes: dict[str, Any]) -> bool:
    """Where steps run with no files, hold a result as its `source`, whose `dataset` is made on demand."""
    if not isinstance(path, InMemory):
        return False
    path.source, path.attributes = source, attributes
    path.dataset = lambda: dataset().assign_attrs(attributes)
    return True


def kept(path: PathLike) -> Any:
    """What `keep` holds, or None for a file."""
    return path.source if isinstance(path, InMemory) else None


def groups_in(path: PathLike, dataset: xr.Dataset) -> dict[str, xr.Dataset]:
    """The further groups of the file whose own dataset this is."""
    if isinstance(path, InMemory):
        return path.groups
    names = json.loads(dataset.attrs.get("groups", "[]"))
    return {name: xr.load_dataset(path, group=name, engine="netcdf4") for name in names}


def open_lazily(path: Stored, kind: str | None = None) -> xr.Dataset:
    """A stored dataset whose values are read on demand. Close it, or use it in a `with` block."""
    dataset = _opened(path)
    path = path if isinstance(path, str | os.PathLike) else "the dataset"
    found, version = dataset.attrs.get("kind"), dataset.attrs.get("format_version")
    if version is None or (kind and found != kind):
        dataset.close()
        raise InputError(f"{path} is not a driftlab {kind or 'result'} file (its kind is {found!r})")
    if version > FORMAT_VERSION:
        dataset.close()
        raise InputError(
            f"{path} has format version {version}, and this driftlab reads up to {FORMAT_VERSION}; "
            "upgrade driftlab"
        )
    return dataset


def _opened(path: Stored) -> xr.Dataset:
    if isinstance(path, xr.DataTree | xr.Dataset):
        return path.to_dataset() if isinstance(path, xr.DataTree) else path.copy()
    if isinstance(path, InMemory):
        assert path.dataset
        return path.dataset()
    try:
        return xr.open_dataset(path, engine="netcdf4", decode_timedelta=False)
    except OSError as error:
        raise InputError(f"{path} cannot be read as netCDF: {error.strerror or error}") from error


def read(path: Stored, kind: str | None = None) -> xr.Dataset:
    """Load a result into memory.

    Args:
        path: Its file, or its node in a tree.
        kind: If given, a file of any other kind is an error.

    Returns:
        An `xarray.Dataset`.

    Example:
        >>> summary = read("results/experiments/experiment/summary.nc", "summary")
    """
    with open_lazily(path, kind) as dataset:
        return dataset.load()


def settings_of(dataset: xr.Dataset) -> dict[str, Any]:
    return json.loads(dataset.attrs["settings"])


def of_table(table: pd.DataFrame, meanings: Mapping[str, str], dimension: str = "row") -> xr.Dataset:
    """Those of a table's columns that have a meaning, along one dimension. What is no number becomes text."""
    dataset = xr.Dataset()
    for name in (name for name in meanings if name in table):
        values = table[name].to_numpy(None if table[name].dtype.kind in "biuf" else str)
        dataset[name] = dimension, values, {"long_name": meanings[name]}
    return dataset


def write_csv(table: pd.DataFrame, path: PathLike) -> None:
    """Store a table as CSV, whole or not at all.

    Args:
        table: A `pandas.DataFrame`. Its index is left out, and text that a spreadsheet would run as a formula
            gets an apostrophe.
        path: The file.

    Example:
        >>> write_csv(summary["richness"].to_dataframe().reset_index(), "richness.csv")
    """
    if isinstance(path, InMemory):
        return  # a table only repeats a dataset
    texts = [name for name in table if not pd.api.types.is_numeric_dtype(table[name])]
    table = table.assign(**{name: table[name].map(_inert) for name in texts}).rename(columns=_inert)
    with atomic(path) as temporary:
        table.to_csv(temporary, index=False)


def _inert(value: Any) -> Any:
    return f"'{value}" if isinstance(value, str) and value.startswith(tuple("=+-@\t\r")) else value


@functools.cache
def _version(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"
