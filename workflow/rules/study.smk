# The checked study, and the names that the other rule files share.

import gc
import os
import shlex
import sys
from collections import defaultdict
from pathlib import Path

from snakemake.cli import get_argument_parser
from snakemake.io import IOFile

from driftlab.runtime import locations
from driftlab.runtime import machine
from driftlab.runtime.errors import exit_on_mistake
from driftlab.plan.sources import code
from driftlab.study.load import from_config

gc.freeze()  # as in a job: the imports hold no garbage, and searching them is slow

# Snakemake starts jobs with Python's path unquoted, which fails if that holds a space. The name alone is safe.
if shlex.quote(sys.executable) != sys.executable:
    os.environ["PATH"] = os.pathsep.join([os.path.dirname(sys.executable), *os.get_exec_path()])
    sys.executable = os.path.basename(sys.executable)

with exit_on_mistake():
    if workflow.modifier.is_main_snakefile():
        PLAN = from_config(config, workflow.overwrite_configfiles or [], locations.DEFAULT_STUDY)
    else:  # as a module, whose study is the `config` that it was given
        PLAN = from_config(config, [])

STUDY = PLAN.study
RESULTS = Path(STUDY.results).expanduser().as_posix()
LOGS = f"{RESULTS}/logs"
FIGURE_SETTINGS = STUDY.figures.model_dump()
MACHINE = machine.label(STUDY.backend)

# The `figures` target sees no rule that computes, so it cannot ask for a GPU or an input map.
# Snakemake tells its targets only after the Snakefile has been read, so they come from the command line.
COMPUTING = "figures" not in sys.argv or get_argument_parser().parse_known_args()[0].targets != ["figures"]

# Each experiment's folders under results/experiments, one for each point of its sweep.
FOLDERS = {name: [name + point.subfolder for point in found] for name, found in PLAN.points.items()}
POINTS = {name + point.subfolder: point for name, found in PLAN.points.items() for point in found}

# Rule files add to these: the files of each stage, the stages that `all` builds, and for each figure the
# stored results that it is drawn from.
TARGETS = defaultdict(list)
HELD = []
FIGURES = {}


def unrecorded(path):
    """Whether a file came without Snakemake's record of its settings, and so would always pass for current."""
    return os.path.exists(path) and not workflow.persistence.metadata(IOFile(path, rules.figures.rule))


wildcard_constraints:
    experiment=r"[^/]+",
    point=r"[^/]+(/sweep/[0-9a-f]{12})?",
    machine=r"[^/]+",
