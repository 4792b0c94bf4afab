# The checked study, and the names that users' rules may rely on.

import gc
import os
import shlex
import sys
from pathlib import Path

from driftlab.rules.machine import Machine
from driftlab.rules.run import Run, study_of
from driftlab.runtime import locks, terminal
from driftlab.runtime.errors import exit_on_mistake

gc.freeze()  # as in a job: the imports hold no garbage, and searching them is slow
terminal.begin_run()

# Snakemake starts jobs with Python's path unquoted, which fails if that holds a space. The name alone is safe.
if shlex.quote(sys.executable) != sys.executable:
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    sys.executable = os.path.basename(sys.executable)

with exit_on_mistake():
    LOADED = study_of(config, None if AS_MODULE else workflow.config_settings)
    MACHINE = Machine(LOADED, workflow.cores, workflow.resource_settings)
    RUN = Run(LOADED, MACHINE, lambda: workflow.dag_settings)

STUDY = LOADED.study
RESULTS = RUN.results
LOGS = f"{RESULTS}/logs"
FOLDERS = {name: [name + point.subfolder for point in points] for name, points in LOADED.points.items()}
FIGURE_SETTINGS = STUDY.figures.model_dump()
WHOLE_MACHINE = MACHINE.whole
benchmark_file = RUN.benchmark_file


def target(name):
    return lambda _: RUN.target(name)
