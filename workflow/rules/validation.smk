# The engines against exact theory, each other and published results.


rule check_engine:
    """Simulate a group of cases whose answers are known."""
    input:
        unpack(JOBS.planned("check_engine")),
    output:
        group=update(f"{RESULTS}/validation/groups/{{group}}.nc"),
    log:
        f"{LOGS}/check_engine/{{group}}.log",
    wildcard_constraints:
        **JOBS.cases("check_engine"),
    threads: MACHINE.cores if MACHINE.is_cluster else 1
    resources:
        **MACHINE.for_validation,
    run:
        JOBS.perform(input, output, threads, resources)


rule judge_validation:
    """A verdict on each case, and on each experiment with `published` results."""
    input:
        unpack(JOBS.planned("judge_validation", "groups", "experiments")),
    output:
        netcdf=update(f"{RESULTS}/validation/summary.nc"),
        csv=update(f"{RESULTS}/validation/summary.csv"),
    log:
        f"{LOGS}/judge_validation.log",
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule require_pass:
    """Fail the run if a verdict is `fail`, once the report shows it."""
    input:
        unpack(JOBS.planned("require_pass")),
        verdicts=JOBS.result(f"{RESULTS}/{{stage}}/summary.csv"),
        page=ancient(f"{RESULTS}/report.html"),
    output:
        flag=update(f"{RESULTS}/{{stage}}/.passed"),
    log:
        f"{LOGS}/require_pass/{{stage}}.log",
    wildcard_constraints:
        stage="validation|accuracy",
    localrule: True
    run:
        JOBS.perform(input, output, threads, resources)
