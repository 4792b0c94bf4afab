"""Launch settings that `snakemake tune` found best, by kernel family, architecture and key.

A store is a folder of ARCHITECTURE/FAMILY.json files, each a mapping from key to settings. The first store
that has a key wins: the folder in DRIFTLAB_TUNING (the running study's), the user's, then the shipped ones.
Cards of one architecture can want different settings, so a shipped store may be named for a card, as H200 is.
"""

import contextlib
import functools
import json
import os
from collections.abc import Iterator, Mapping
from pathlib import Path

from driftkernels.backend import Backend, device_name

Settings = Mapping[str, int]

VARIABLE = "DRIFTLAB_TUNING"
SHIPPED = Path(__file__).with_name("tuned")

_on_trial: dict[str, Settings] = {}


def settings(family: str, backend: Backend, key: str, default: Settings) -> Settings:
    """The settings to use now. `default` names them all, and must be sound on any device."""
    chosen = _on_trial.get(family) or _winners(family, backend).get(key, {})
    return {name: chosen.get(name, value) for name, value in default.items()}


@contextlib.contextmanager
def trying(family: str, candidate: Settings) -> Iterator[None]:
    """Within the block, this family's kernels use `candidate`, whatever their key."""
    _on_trial[family] = candidate
    try:
        yield
    finally:
        del _on_trial[family]


@functools.cache
def architecture(backend: Backend) -> str:
    """'cpu', or the GPU's compute capability, as in 'sm_90'."""
    if backend == "cpu":
        return "cpu"
    from driftkernels.gpu import cuda

    return "sm_{}{}".format(*cuda.get_current_device().compute_capability)


def user_store() -> Path:
    from driftkernels.compiled import cache_folder

    return cache_folder() / "tuning"


def file_in(store: Path, family: str, backend: Backend) -> Path:
    return store / architecture(backend) / f"{family}.json"


def read(file: Path) -> dict[str, Settings]:
    try:
        return json.loads(file.read_bytes()) if file.exists() else {}
    except ValueError as error:
        raise ValueError(f"{file} is damaged ({error}); delete it, and tune again") from None


def reload() -> None:
    """Read the stores again, which a process otherwise does once."""
    _winners.cache_clear()


@functools.cache
def _winners(family: str, backend: Backend) -> dict[str, Settings]:
    cards = [store for store in SHIPPED.glob("*") if store.name in device_name(backend).split()]
    stores = [SHIPPED, *cards, user_store(), *map(Path, filter(None, [os.environ.get(VARIABLE)]))]
    return {key: found for store in stores for key, found in read(file_in(store, family, backend)).items()}
