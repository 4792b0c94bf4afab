# The checked study, and the names that the rules use. docs/extending.md lists those that users may rely on.

import gc
import os
import shlex
import sys
from pathlib import Path

from driftlab.plan.steps import CHECKED
from driftlab.rules.jobs import Jobs, study_of
from driftlab.rules.machine import Machine
from driftlab.runtime import locks, terminal
from driftlab.runtime.errors import exit_on_mistake

gc.freeze()  # the imports hold no garbage, and searching them for it is slow
terminal.begin_run()

# Snakemake starts jobs with Python's path unquoted, which fails if that holds a space. The name alone is safe.
if shlex.quote(sys.executable) != sys.executable:
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    sys.executable = os.path.basename(sys.executable)

with exit_on_mistake():
    LOADED = study_of(config, workflow)
    MACHINE = Machine(LOADED, workflow)
    JOBS = Jobs(LOADED, MACHINE, workflow)

STUDY = LOADED.study
RESULTS = JOBS.results
LOGS = f"{RESULTS}/logs"
FOLDERS = {name: [name + point.subfolder for point in points] for name, points in LOADED.points.items()}
FIGURE_SETTINGS = STUDY.figures.model_dump()
WHOLE_MACHINE = MACHINE.whole
benchmark_file = JOBS.own.benchmark_file

# A case is what is simulated: an experiment or a point of its sweep, or within either a draw or a time of a loss.
CASE = f"{RESULTS}/experiments/{{case}}"
EXPERIMENT = f"{RESULTS}/experiments/{{experiment}}"
CHECKED = f"{RESULTS}/{CHECKED}"
