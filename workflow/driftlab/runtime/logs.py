"""The log file of a step or a rule, and the warnings that it holds."""

import contextlib
import logging
import re
from collections.abc import Iterator
from pathlib import Path

from driftlab.runtime.errors import log
from driftlab.runtime.files import PathLike, cannot_write

FORMAT = "%(asctime)s %(levelname)s: %(message)s"
ENTRY = re.compile(r"^\d{4}-\d\d-\d\d [\d:,]+ ([A-Z]+): ", re.MULTILINE)  # how one starts in that format


@contextlib.contextmanager
def logging_to(path: Path, append: bool) -> Iterator[None]:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        file = logging.FileHandler(path, "a" if append else "w", encoding="utf-8")
    except OSError as error:
        raise cannot_write(path, error) from None
    file.setFormatter(logging.Formatter(FORMAT))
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
