"""Writing files so that a killed job or a full disk never leaves half of one."""

import contextlib
import errno
import glob
import hashlib
import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from driftlab.runtime.errors import InputError
from driftlab.runtime.memory import require_memory

PathLike = str | os.PathLike[str]
NEARLY_FULL = 1 << 20  # bytes
BYTES_PER_CHARACTER = 30  # of a table, since each short field becomes a Python string


@contextlib.contextmanager
def atomic(path: PathLike) -> Iterator[Path]:
    """A temporary path to write to, which becomes `path` if the block succeeds."""
    path = Path(path)
    temporary = path.with_name(f".partial-{os.getpid()}-{path.name}")
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        for left_by_killed_job in path.parent.glob(f".partial-*-{glob.escape(path.name)}"):
            if left_by_killed_job.name.split("-", 2)[2] == path.name:
                left_by_killed_job.unlink(missing_ok=True)
        yield temporary
        with temporary.open("rb") as written:
            os.fsync(written.fileno())
        temporary.replace(path)
    except Exception as error:
        # HDF5, SQLite and GDAL each report a full disk in their own words.
        full = getattr(error, "errno", None) in (errno.ENOSPC, errno.EDQUOT)
        if full or (path.parent.is_dir() and shutil.disk_usage(path.parent).free < NEARLY_FULL):
            raise InputError(
                f"cannot write {path}: the disk is full. Free some space and run again; "
                "finished results are intact."
            ) from error
        raise
    finally:
        temporary.unlink(missing_ok=True)


def require_disk(needed: float, folder: PathLike, name: str, remedy: str) -> None:
    if needed > (free := shutil.disk_usage(folder).free):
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
