"""Running the real workflow on a study."""

import re
import subprocess
import sys

import yaml


def run(folder, study=None, *arguments, succeeds=True, env=None, within=()):
    """Write `study` (a mapping or YAML text; None keeps the file), run it, and return all that it printed."""
    if study is not None:
        text = study if isinstance(study, str) else yaml.safe_dump(study, sort_keys=False)
        (folder / "study.yaml").write_text(text, encoding="utf-8")
    command = [*within, sys.executable, "-m", "driftlab", "run", str(folder / "study.yaml"), *arguments]
    done = subprocess.run(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True, env=env)
    assert (done.returncode == 0) == succeeds, done.stdout
    assert "Traceback" not in done.stdout, done.stdout
    return done.stdout


def rules_run(output):
    """The rule of each job that a run started."""
    return sorted(re.findall(r"^(?:local)?rule (\w+):", output, re.MULTILINE))
