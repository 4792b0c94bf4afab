"""What each stored result was made from. This, and no file's date, decides what is run again."""

import contextlib
import hashlib
import json
import os
import pickle
import shutil
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from driftlab.maps.parts import parts_of
from driftlab.plan.step import Step
from driftlab.runtime import locks
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import atomic, checksum, remove_partial

FOLDER = ".steps"
LARGE = 1 << 24  # bytes, from which a file's checksum is kept between runs
UNFINISHED = {"version": 0}

Record = dict[str, Any]


class Ledger:
    """A record for each finished step: what went into it, its `outputs`, and a digest of its `result`."""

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
            self._records[name] = read_record(self._file(name))
        return self._records[name]

    def sources(self, step: Step) -> Record:
        """All that would decide the step's result if it ran now."""
        for path in step.files:
            if path not in self._parts:
                self._parts[path] = parts_of(path)
        return {
            "version": step.version,
            "settings": digest([step.settings, step.machine]),
            "files": [self.checksum(part) for path in step.files for part in self._parts[path]],
            "watches": digest([self.checksum(self.path(result)) for result in step.watches]),
            "reads": {self.makers[each]: self.record(self.makers[each]).get("result") for each in step.reads},
        }

    def agrees(self, step: Step, absent_files: bool = False) -> bool:
        """Whether it was last run from these sources. With `absent_files`, missing files pass."""
        record, sources = self.record(step.name), self.sources(step)
        if absent_files and None in sources["files"]:
            del sources["files"]
        return all(record.get(key) == value for key, value in sources.items())

    def is_whole(self, step: Step) -> bool:
        sizes = self._sizes(step)
        return None not in sizes.values() and sizes == self.record(step.name).get("outputs")

    def note(self, step: Step, sources: Record, identity: str | None) -> None:
        """With an `identity` of the result, later steps stand if a new version gives the same."""
        result = digest(
            sources | {"version": identity or sources["version"], "reads": list(sources["reads"].values())}
        )
        self._write(step.name, sources | {"outputs": self._sizes(step), "result": result})

    def perform(self, step: Step, options: Mapping[str, Any], forced: bool = False) -> bool:
        """Run a step unless it is up to date, and say whether it ran."""
        busy = f"a job of another run is still at `{step.name}`; wait for it to end, or stop it"
        with locks.holding(self._file(step.name).with_suffix(".lock"), busy):
            for name in [step.name, *(self.makers[each] for each in step.reads)]:
                self._records.pop(name, None)  # other jobs may have written them
            if not forced and self.agrees(step) and self.is_whole(step):
                return False
            sources, former = self.sources(step), self.record(step.name).get("outputs", {})
            self._write(step.name, UNFINISHED | {"outputs": former})
            with contextlib.suppress(FileNotFoundError):  # its warnings were those of the former result
                os.truncate(self.path(step.log), 0)
            for path in (Path(self.path(result)) for result in step.outputs):
                remove_partial(path)
                if path.is_dir():  # it has a file for each run, and there may be fewer now
                    shutil.rmtree(path)
            self.note(step, sources, step.perform(self.path, options))
            for result in former.keys() - step.outputs:
                Path(self.path(result)).unlink(missing_ok=True)
        return True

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
                        self._write(name, kept)
            self._checksums[state] = kept["checksum"]
        return self._checksums[state]

    def _sizes(self, step: Step) -> dict[str, int | None]:
        return {result: _size(self.path(result)) for result in step.outputs}

    def _file(self, name: str) -> Path:
        return Path(self.results, FOLDER, f"{name}.json")

    def _write(self, name: str, record: Record) -> None:
        self._records[name] = record
        with atomic(self._file(name)) as temporary:
            temporary.write_text(json.dumps(record))


def read_record(file: Path) -> Record:
    try:
        return json.loads(file.read_bytes())
    except OSError:
        return {}
    except ValueError:
        return UNFINISHED


def outdated_results(results: Path) -> Sequence[str]:
    """The results whose sources have been made anew since, as far as the records alone can tell."""
    folder = results / FOLDER
    records = {
        file.relative_to(folder).with_suffix("").as_posix(): read_record(file)
        for file in folder.rglob("[!.]*.json")
    }

    def stands(record: Record) -> bool:
        earlier = [(records.get(name, {}), result) for name, result in record.get("reads", {}).items()]
        return "result" in record and all(
            each.get("result") == result and stands(each) for each, result in earlier
        )

    return [
        result for record in records.values() if not stands(record) for result in record.get("outputs", {})
    ]


def digest(value: Any) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=_of_array).encode()).hexdigest()[:32]


def _of_array(array: Any) -> str:
    """Python may give an array, with or without coordinates, or a sparse matrix, in place of a file."""
    return hashlib.sha256(pickle.dumps(array)).hexdigest()


def _size(path: str) -> int | None:
    if os.path.isdir(path):
        return sum(each.stat().st_size for each in os.scandir(path) if not each.name.startswith("."))
    return os.path.getsize(path) if os.path.exists(path) else None
