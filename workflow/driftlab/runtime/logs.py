"""The log file of a rule, and the notes that are stored with its results."""

import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike, cannot_write, without_home
from driftlab.runtime.readings import READ

FORMAT = "%(asctime)s %(levelname)s: %(message)s"
ENTRY = re.compile(r"^\d{4}-\d\d-\d\d [\d:,]+ ([A-Z]+): ", re.MULTILINE)  # how one starts in that format


class Notes(NamedTuple):
    """What a step has logged that the reader of its results should see, each text once."""

    warnings: list[str]
    read: list[str]  # what was read from each of the user's files


_notes: list[Notes] = []  # of the blocks that are open, with the innermost last


@contextlib.contextmanager
def noting() -> Iterator[Notes]:
    """Take notes of what the block logs."""
    notes = Notes([], [])

    def note(record: logging.LogRecord) -> bool:
        texts = {logging.WARNING: notes.warnings, READ: notes.read}.get(record.levelno)
        if texts is not None and (text := without_home(record.getMessage())) not in texts:
            texts.append(text)
        return True

    level = log.level
    log.setLevel(min(READ, log.getEffectiveLevel()))
    _notes.append(notes)
    log.addFilter(note)  # with a handler, Python would no longer show warnings by itself
    try:
        yield notes
    finally:
        log.removeFilter(note)
        _notes.pop()
        log.setLevel(level)


def warnings_so_far() -> list[str]:
    """Those of the step that is running."""
    return _notes[-1].warnings if _notes else []


class _Formatter(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        return without_home(super().format(record))


@contextlib.contextmanager
def logging_to(path: Path) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = logging.FileHandler(path, "w", encoding="utf-8")
    except OSError as error:
        raise cannot_write(path, error) from None
    file.setFormatter(_Formatter(FORMAT))
    log.addHandler(file)
    try:
        yield
    finally:
        log.removeHandler(file)
        with contextlib.suppress(OSError):  # a full disk has been reported already
            file.close()


def entries_in(path: PathLike) -> list[tuple[str, str]]:
    """Each one's level and text. A log that is not there has none."""
    if not Path(path).is_file():
        return []
    _, *parts = ENTRY.split(Path(path).read_text("utf-8", errors="replace"))
    return [(level, text.strip()) for level, text in zip(parts[::2], parts[1::2], strict=True)]


def warnings_in(path: PathLike) -> list[str]:
    return [text for level, text in entries_in(path) if level == "WARNING"]
