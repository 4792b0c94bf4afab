# Checks of the engines against exact theory, each other and published results.

from driftlab.study.validation import Validation
from driftlab.validation.groups import GROUPS

VALIDATION = STUDY.validation or Validation()
VALIDATION_SUMMARY = f"{RESULTS}/validation/summary.nc"
PUBLISHED = {name: each.published.model_dump() for name, each in STUDY.experiments.items() if each.published}
# A study that only cites published results is checked against those alone.
VALIDATION_GROUPS = GROUPS[VALIDATION.suite] if STUDY.validation or not PUBLISHED else []
VALIDATION_FIGURES = {}
if VALIDATION_GROUPS:
    VALIDATION_FIGURES.update(verdicts="validation/verdicts", curves="validation/theory_curves")
if PUBLISHED:
    VALIDATION_FIGURES.update(published="validation/published_richness")

if STUDY.validation or PUBLISHED:
    HELD.append("validation")
TARGETS["validation"] += [VALIDATION_SUMMARY, f"{RESULTS}/validation/summary.csv"]
show("validation", VALIDATION_FIGURES.values(), [VALIDATION_SUMMARY])


if COMPUTING:

    rule check_engine:
        """Simulate a group of cases. They are small, so the groups share a GPU and do not hold it."""
        output:
            comparisons=f"{RESULTS}/validation/groups/{{group}}.nc",
        log:
            f"{LOGS}/check_engine/{{group}}.log",
        resources:
            **(WHOLE_MACHINE if ON_CLUSTER else {}),
        params:
            settings=VALIDATION.model_dump(include={"replicates", "seed"}),
            backend=STUDY.backend,
            machine=MACHINE,
            code=code("driftlab.validation.suite"),
        script:
            "../scripts/check_engine.py"

    rule judge_validation:
        """Give every comparison its verdict."""
        input:
            groups=[f"{RESULTS}/validation/groups/{group}.nc" for group in VALIDATION_GROUPS],
            experiments=[f"{RESULTS}/experiments/{name}/summary.nc" for name in PUBLISHED],
        output:
            netcdf=VALIDATION_SUMMARY,
            csv=f"{RESULTS}/validation/summary.csv",
        log:
            f"{LOGS}/judge_validation.log",
        params:
            settings=VALIDATION.model_dump(),
            published=PUBLISHED,
            code=code("driftlab.validation.verdicts"),
        script:
            "../scripts/judge_validation.py"


rule plot_validation:
    """Draw the verdicts, the curves of theory and the published results."""
    input:
        summary=VALIDATION_SUMMARY,
    output:
        **{key: figure(name) for key, name in VALIDATION_FIGURES.items()},
    log:
        f"{LOGS}/plot_validation.log",
    params:
        settings=FIGURE_SETTINGS,
        code=code("driftlab.figures.validation"),
    script:
        "../scripts/plot_validation.py"
