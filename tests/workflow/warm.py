"""Commands in forks of a process that has imported the libraries, which is most of what a short run costs.

A fork is a whole Snakemake, or a whole worker. test_reruns starts all of its runs cold, as users do.
"""

import atexit
import contextlib
import gc
import multiprocessing
import os
import sys
import tempfile
from pathlib import Path
from types import SimpleNamespace

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    ["pytest", "snakemake.cli", "netCDF4", "driftlab.rules.jobs", "driftlab.report.page", "driftlab.plot"]
)


def call(folder, *command, env=None):
    """The exit status and all the output of `python -m COMMAND`, where that is driftlab or snakemake."""
    ours, theirs = multiprocessing.Pipe()
    with tempfile.NamedTemporaryFile() as output:
        place = str(folder), dict(env or os.environ), output.name
        run = FORKS.Process(target=_run, args=([*map(str, command)], ours, *place))
        worker = FORKS.Process(target=_serve, args=(theirs, output.name))
        with ours, theirs:
            run.start()
            worker.start()
        run.join()
        worker.join()
        return run.exitcode, Path(output.name).read_text("utf-8")


def plot_quickly():
    """Embedding TrueType fonts in its PDF file is half of what a small figure costs. Cold runs still do."""
    from driftlab.figures import style

    style.PDF_FONTS = 3


def _enter(folder, environment, output):
    gc.freeze()
    os.chdir(folder)
    os.environ.clear()
    os.environ.update(environment)
    file = os.open(output, os.O_WRONLY | os.O_APPEND)
    os.dup2(file, 1)
    os.dup2(file, 2)


def _run(command, connection, *place):
    import snakemake.cli

    from driftlab import cli
    from driftlab.rules import pool

    def first_worker(gpu):
        """Any further ones start as usual."""
        pool.Worker = usual
        if gpu:
            return usual(gpu)
        worker = usual.__new__(usual)
        worker.connection, worker.process = connection, SimpleNamespace(wait=lambda: 0)
        connection.send((os.getcwd(), dict(os.environ)))
        return worker

    def start(words):
        sys.argv = words
        {"driftlab": cli, "snakemake": snakemake.cli}[words[0]].main()

    _enter(*place)
    usual, pool.Worker = pool.Worker, first_worker
    os.execv = lambda python, words: start(words[2:])  # `driftlab run` becomes `python -m snakemake`
    try:
        start(command)
    finally:
        atexit._run_exitfuncs()  # a fork would skip them


def _serve(connection, output):
    from driftlab.rules import worker

    with contextlib.suppress(EOFError):  # the run had no job
        _enter(*connection.recv(), output)
        plot_quickly()
        worker.serve(connection)
