# The report, and the failure of a run whose verdicts fail.

import os

from driftlab.runtime.files import checksum

REPORT = f"{RESULTS}/report.html"
JUDGED = ("validation", "accuracy")
REPORT_TABLES = [
    *(f"{EXPERIMENTS}/{name}/{stem}.nc" for name in FOLDERS for stem in ("summary", "loss")),
    *(f"{RESULTS}/{stage}/summary.nc" for stage in (*JUDGED, "benchmarks")),
]


def reported(stages):
    """These stages' files, then the report, and only then the check of their verdicts."""
    passed = [f"{RESULTS}/{stage}/.passed" for stage in JUDGED if stage in stages]
    return [*(path for stage in stages for path in TARGETS[stage]), REPORT, *passed]


def drawable():
    """The figures whose stored results exist."""
    sources = {path: stored for name, stored in FIGURES.items() for path in figure_files(name)} | OWN_FIGURES
    return [path for path, stored in sources.items() if all(map(os.path.exists, stored))]


def redrawn(_):
    if not COMPUTING and not drawable():
        sys.exit(f"error: {RESULTS} holds no results of {PLAN.file} to draw; run the study first")
    files = [*drawable(), REPORT]
    workflow.dag.forcefiles.update(filter(unrecorded, files))
    return files


def awaited_by_report(_):
    """What this run makes. A stage that was not asked for is shown as it is stored, and is not run."""
    if not COMPUTING:
        return drawable()
    targets = set(workflow.dag_settings.targets)
    only_stages = targets and targets <= {*JUDGED, "benchmarks", "tune", "experiments"}
    stages = [stage for stage in TARGETS if stage in targets or (stage in HELD and not only_stages)]
    return [path for stage in stages for path in TARGETS[stage]]


def stored_for_report(wildcards):
    shown = {*REPORT_TABLES, *OWN_OUTPUTS, *(figure_files(name)[0] for name in FIGURES)}
    unawaited = sorted(shown.difference(awaited_by_report(wildcards)))
    return {path: int(os.path.getmtime(path)) for path in unawaited if os.path.exists(path)}


rule write_report:
    """Put the results, figures and provenance on one page."""
    input:
        made=awaited_by_report,
    output:
        page=REPORT,
    log:
        f"{LOGS}/write_report.log",
    localrule: True
    params:
        # In a function, since Snakemake would take braces in users' text for wildcards.
        contents=lambda _: {
            "title": STUDY.title,
            "question": STUDY.question,
            "results": RESULTS,
            "experiments": {name: bool(each.loss) for name, each in STUDY.experiments.items()},
            "figures": {name: caption_file(name).read_text("utf-8") for name in FIGURES},
            "own": {path: text for path, text in OWN_OUTPUTS.items() if not path.startswith(f"{TIMED}/")},
            "study": PLAN.text,
        },
        stored=stored_for_report,
        code=[code("driftlab.report.page"), checksum(locations.REPORT_TEMPLATE)],
    script:
        "../scripts/write_report.py"


rule require_pass:
    """Fail if a verdict does. It is a job of its own, as Snakemake deletes what a failed job wrote."""
    input:
        verdicts=f"{RESULTS}/{{stage}}/summary.csv",
        page=REPORT,
    output:
        passed=touch(f"{RESULTS}/{{stage}}/.passed"),
    log:
        f"{LOGS}/require_pass/{{stage}}.log",
    wildcard_constraints:
        stage="|".join(JUDGED),
    localrule: True
    script:
        "../scripts/require_pass.py"
