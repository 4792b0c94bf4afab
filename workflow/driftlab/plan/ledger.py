"""What each stored result was made from. This, and no file's date, decides what is computed again."""

import contextlib
import hashlib
import json
import os
import pickle
import re
from collections.abc import Callable, Mapping, Sequence
from pathlib import Path
from typing import Any

from driftlab.maps.parts import parts_of
from driftlab.plan.step import Step
from driftlab.runtime import locks
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import atomic, checksum, remove_partial
from driftlab.study.exports import EXPORTS

FOLDER = ".steps"
LARGE = 1 << 24  # bytes, from which a file's checksum is kept between runs
UNFINISHED = {"version": 0}
# By the name of each result that is a folder, the suffix of its file for each run.
RUN_SUFFIXES = {"genealogy": "trees"} | {name: each.run_suffix for name, each in EXPORTS.items()}

Record = dict[str, Any]


class Ledger:
    """A record for each step: what went into it, its `outputs`, a digest of its `result`, and its notes."""

    def __init__(self, results: str, makers: Mapping[str, str]) -> None:
        self.results, self.makers = results, makers  # the name of the step that writes each result
        self._records: dict[str, Record] = {}
        self._checksums: dict[tuple[Any, ...], str] = {}
        self._parts: dict[str, list[str]] = {}

    def path(self, result: str) -> str:
        return f"{self.results}/{result}"

    def record(self, name: str) -> Record:
        """Empty if the step has never been run."""
        if name not in self._records:
            self._records[name] = _read(self._file(name))
        return self._records[name]

    def records(self) -> dict[str, Record]:
        """All that are stored, by the name of each step, whether or not the study still has it."""
        folder = Path(self.results, FOLDER)
        files = folder.rglob("[!.]*.json")
        names = (file.relative_to(folder).as_posix().removesuffix(".json") for file in files)
        return {name: self.record(name) for name in names if not name.startswith("checksums/")}

    def write(self, name: str, record: Record) -> None:
        self._records[name] = record
        with atomic(self._file(name)) as temporary:
            temporary.write_text(json.dumps(record))

    def forget(self, name: str) -> None:
        self._records[name] = {}
        for file in self._file(name), self._file(name, "lock"), Path(self.path(f"logs/{name}.log")):
            file.unlink(missing_ok=True)

    def parts(self, path: str) -> list[str]:
        """A user's file, and those that are read with it."""
        if path not in self._parts:
            self._parts[path] = parts_of(path)
        return self._parts[path]

    def sources(self, step: Step) -> Record:
        """All that would decide the step's result if it ran now."""
        return {
            "version": step.version,
            "settings": digest([step.settings, step.machine]),
            "files": [self.checksum(part) for path in step.files for part in self.parts(path)],
            "watches": digest([self.checksum(self.path(result)) for result in step.watches]),
            "reads": {
                self.makers[each]: self.record(self.makers[each]).get("result")
                or self.checksum(self.path(each))  # it came without a record
                for each in step.reads
            },
        }

    def agrees(self, step: Step, absent_files: bool = False) -> bool:
        """Whether it was last run from these sources. With `absent_files`, missing files pass."""
        if "result" not in (record := self.record(step.name)):
            return False
        sources = self.sources(step)
        if absent_files and None in sources["files"]:
            del sources["files"]
        return all(record.get(key) == value for key, value in sources.items())

    def is_whole(self, step: Step) -> bool:
        sizes = self._sizes(step)
        return None not in sizes.values() and sizes == self.record(step.name).get("outputs")

    def perform(
        self, step: Step, function: Callable[..., Any], options: Mapping[str, Any], forced: bool = False
    ) -> bool:
        """Run a step unless it is up to date, and say whether it ran.

        If its function returns text that identifies the result, later steps stand when a new version of this
        one gives the same.
        """
        busy = f"a job of another run is still at `{step.name}`; wait for it to end, or stop it"
        with locks.holding(self._file(step.name, "lock"), busy):
            for name in [step.name, *(self.makers[each] for each in step.reads)]:
                self._records.pop(name, None)  # other jobs may have written them
            if not forced and self.agrees(step) and self.is_whole(step):
                return False
            sources, former = self.sources(step), self.record(step.name).get("outputs", {})
            self.write(step.name, UNFINISHED | {"outputs": dict.fromkeys(step.outputs) | former})
            for path in (Path(self.path(result)) for result in step.outputs):
                remove_partial(path)
                if path.is_dir():  # there may be fewer runs now
                    for file in [*files_of(path), *path.glob(".partial-*-replicate-*")]:
                        file.unlink()
            identity, notes = step.perform(function, self.path, options)
            for result in former.keys() - step.outputs:
                self.remove(result, former[result])
            reads = list(sources["reads"].values())
            result = digest(sources | {"version": identity or sources["version"], "reads": reads})
            via = [each for each in step.inputs if each not in step.reads]
            made = {"outputs": self._sizes(step), "result": result, "via": via}
            self.write(step.name, sources | made | notes._asdict())
        return True

    def remove(self, result: str, size: int | None) -> None:
        """Delete a result, unless somebody has changed it from that size, and the folders that it empties."""
        path = Path(self.path(result))
        if size in (None, _size(path)):
            for file in [*files_of(path), *path.glob(".snakemake_timestamp")]:
                file.unlink()
            with contextlib.suppress(OSError):
                os.removedirs(path if path.is_dir() else path.parent)

    def checksum(self, path: str) -> str | None:
        """None for what is no file. Any change of content moves the `ctime`, which no program can set."""
        if not os.path.isfile(path):
            return None
        found = os.stat(path)
        state = found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns
        if state not in self._checksums:
            name = f"checksums/{digest(path)}"
            kept = self.record(name) if found.st_size >= LARGE else {}
            if kept.get("state") != list(state):
                try:
                    kept = {"state": list(state), "checksum": checksum(path)}
                except OSError as error:
                    raise InputError(f"{path}: {error.strerror}; check its permissions") from None
                if found.st_size >= LARGE:
                    with contextlib.suppress(InputError):  # it only saves time
                        self.write(name, kept)
            self._checksums[state] = kept["checksum"]
        return self._checksums[state]

    def _sizes(self, step: Step) -> dict[str, int | None]:
        return {result: _size(Path(self.path(result))) for result in step.outputs}

    def _file(self, name: str, suffix: str = "json") -> Path:
        return Path(self.results, FOLDER, f"{name}.{suffix}")


def _read(file: Path) -> Record:
    try:
        return json.loads(file.read_bytes())
    except OSError:
        return {}
    except ValueError:
        return UNFINISHED


def files_of(result: Path) -> list[Path]:
    """Those that are there. In a folder, only the files of its runs count, since users save others."""
    if not result.is_dir():
        return [result] if os.path.lexists(result) else []
    name = rf"replicate-\d+_speciation-[\d.e+-]+\.{RUN_SUFFIXES.get(result.name)}"
    return [file for file in result.iterdir() if re.fullmatch(name, file.name)]


def _size(result: Path) -> int | None:
    return sum(file.stat().st_size for file in files_of(result)) if result.exists() else None


def outdated_results(results: Path) -> Sequence[str]:
    """The results whose sources have been made anew since, as far as the records alone can tell."""
    records = Ledger(str(results), {}).records()

    def stands(record: Record) -> bool:
        if "version" not in record:  # it came without one, and nothing is known
            return True
        earlier = [(records.get(name, {}), result) for name, result in record.get("reads", {}).items()]
        return "result" in record and all(
            each.get("result") == result and stands(each) for each, result in earlier
        )

    # A step that the study has lost may name a file that another step now writes.
    standing = {result for record in filter(stands, records.values()) for result in record.get("outputs", {})}
    return [each for record in records.values() for each in record.get("outputs", {}) if each not in standing]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_of_array).encode()).hexdigest()[:32]


def _of_array(array: Any) -> str:
    """Python may give an array, with or without coordinates, or a sparse matrix, in place of a file."""
    return hashlib.sha256(pickle.dumps(array)).hexdigest()
