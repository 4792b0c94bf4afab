"""Ending a run whose checks failed."""

import csv

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, write_flag


def require_pass(stage: str, verdicts: PathLike, page: PathLike, flag: PathLike) -> None:
    with open(verdicts, encoding="utf-8", newline="") as file:
        found = [row["verdict"] for row in csv.DictReader(file)]
    if failed := found.count("fail"):
        raise InputError(
            f"{stage} failed in {failed} of {len(found)} checks. They are listed in {page}, and have the "
            f"verdict `fail` in {verdicts}. All results and figures were kept."
        )
    write_flag(flag)
