"""Mends for Snakemake 9.27, which has no setting for these. pyproject.toml pins it, and each has a test."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import Any


def run_in_threads(rules: Iterable[Any]) -> None:
    """These rules' `run` blocks only wait for a worker, so they need no Snakemake process of their own.

    `--force-use-threads` would do the same to the user's rules, and break those that use `shadow`.
    Snakemake runs any rule that has a shell command in a thread, and only shows this one.
    """
    for rule in rules:
        if not rule.norun:
            rule.shellcmd = "# run by a worker of driftlab"


def look_past_ancient_inputs(dag: Any) -> None:
    """Snakemake skips its checks of all jobs after one that is due, since they will run anyway.

    Behind an `ancient` input they will not, so one that is due for a reason of its own would be left stale.
    """
    update_needrun = dag.update_needrun

    def triggered(depending: Any, first: Any) -> set[Any]:
        found, queue = {first}, [first]
        for job in queue:
            for later, files in depending[job].items():
                if later not in found and not all(file.is_ancient for file in files):
                    found.add(later)
                    queue.append(later)
        return found

    async def mended(**options: Any) -> None:
        search, dag.bfs = dag.bfs, triggered  # its only search while it decides what to run
        try:
            await update_needrun(**options)
        finally:
            dag.bfs = search

    dag.update_needrun = mended


def keep_results(persistence: Any, is_result: Callable[[str], bool]) -> None:
    """Results are replaced whole or not at all, so one that is there after a failure is sound.

    For `update`, Snakemake would copy each before its job, however large. After a failure it would delete a
    folder with all that the user saved there, and on a cluster, where it finds no copy, the result itself.
    """
    backup, restore = persistence.backup_output, persistence.restore_output

    def backup_output(path: Path) -> None:
        if not is_result(str(path)):
            backup(path)

    def restore_output(path: Path) -> bool:
        return os.path.exists(path) if is_result(str(path)) else restore(path)

    persistence.backup_output, persistence.restore_output = backup_output, restore_output
