"""Writing files so that a killed job or a full disk never leaves half of one."""

import contextlib
import errno
import glob
import hashlib
import os
import re
import shutil
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory

PathLike = str | os.PathLike[str]
NEARLY_FULL = 1 << 20  # bytes
REMEDIES = {
    errno.ENOSPC: "the disk is full. Free some space",
    errno.EDQUOT: "the disk is full, as far as your quota goes. Free some space",
    errno.EFBIG: "the file is too large for this disk, or for `ulimit -f`. Lift that limit",
    errno.EROFS: "its disk is read-only. Choose another `results`",
}
BYTES_PER_CHARACTER = 30  # of a table, since each short field becomes a Python string


@dataclass(eq=False)
class InMemory:
    """Stands for a result file where steps run with no files. `artefacts` reads and writes it."""

    name: str
    attributes: dict[str, Any] = field(default_factory=dict)
    source: Any = None  # what the dataset is made from, where a later step would only make that again
    dataset: Callable[[], Any] | None = None
    groups: dict[str, Any] = field(default_factory=dict)

    def __fspath__(self) -> str:
        return self.name

    __str__ = __fspath__


@contextlib.contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` if the block succeeds."""
    assert not isinstance(path, InMemory)
    path = Path(path)
    temporary = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        remove_partial(path)
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except Exception as error:
        if not isinstance(error, InputError) and (refusal := _refusal(error, temporary)):
            raise cannot_write(path, refusal) from error
        raise
    finally:
        with contextlib.suppress(OSError):
            temporary.unlink()


def write_flag(path: PathLike) -> None:
    """Write an empty file, which says that a check has passed."""
    with atomic(path) as temporary:
        temporary.touch()


def without_home(text: str) -> str:
    """The text with `~` for the user's home folder, whose name has no place in files that are shared."""
    home = os.path.expanduser("~").rstrip("/")
    # Only where a path starts, and so never within a picture in base64.
    return re.sub(rf"(?<![\w./+-]){re.escape(home)}(?![\w.-])", "~", text) if home else text


def _refusal(error: Exception, file: Path) -> OSError | None:
    """Why the system takes no more of a file. HDF5, SQLite and GDAL do not pass that on, so it is asked."""
    if isinstance(error, OSError) and error.errno in REMEDIES:
        return error
    try:
        with file.open("ab") as more:
            more.write(bytes(NEARLY_FULL))
    except OSError as refusal:
        return refusal
    return None


def cannot_write(path: PathLike, refusal: OSError) -> InputError:
    cause = REMEDIES.get(refusal.errno or 0, f"{refusal.strerror}. Check its folder")
    return InputError(f"cannot write {path}: {cause} and run again; finished results are intact.")


def remove_partial(path: Path) -> None:
    """Remove what a killed job left of this file."""
    for left in path.parent.glob(f".partial-*-{glob.escape(path.name)}"):
        if re.fullmatch(rf"(\.partial-\d+-)+{re.escape(path.name)}", left.name):
            left.unlink(missing_ok=True)


def require_room(needed: float, beside: PathLike, name: str, remedy: str) -> None:
    """Refuse a result that would not fit where the file `beside` is kept."""
    if isinstance(beside, InMemory):
        require_memory(needed, name, remedy)
    elif needed > (free := shutil.disk_usage(Path(beside).parent).free):
        raise InputError(
            f"{name} would take about {needed / 1e9:,.1f} GB, and the disk has {free / 1e9:,.1f} GB free; "
            f"{remedy}"
        )


def read_text(path: PathLike, save_as: str = "CSV UTF-8") -> str:
    try:
        require_memory(Path(path).stat().st_size * BYTES_PER_CHARACTER, f"{path}", "use a smaller file")
        return Path(path).read_text(encoding="utf-8-sig")
    except OSError as error:
        raise InputError(f"{path}: {error.strerror}; check the path") from None
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text; save the file as {save_as}") from None


def checksum(path: PathLike) -> str:
    with open(path, "rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def run_file(folder: PathLike, replicate: int, speciation: float, suffix: str) -> Path:
    return Path(folder, f"replicate-{replicate}_speciation-{speciation!r}.{suffix}")
