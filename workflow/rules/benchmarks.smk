# The kernels' times. Each job has the machine to itself.


rule tune_suite:
    """Find the best launch settings of a suite's kernels."""
    input:
        unpack(JOBS.planned("tune_suite")),
    output:
        times=update(f"{RESULTS}/tuning/{{machine}}/{{suite}}.nc"),
    log:
        f"{LOGS}/tune_suite/{{machine}}/{{suite}}.log",
    wildcard_constraints:
        **JOBS.cases("tune_suite"),
    threads: MACHINE.cores
    resources:
        **MACHINE.whole,
    run:
        JOBS.perform(input, output, threads, resources)


rule time_suite:
    """Time a suite beside its rivals, after any tuning of this run."""
    input:
        unpack(JOBS.planned("time_suite")),
    output:
        times=update(f"{RESULTS}/benchmarks/{{machine}}/{{suite}}.nc"),
    log:
        f"{LOGS}/time_suite/{{machine}}/{{suite}}.log",
    wildcard_constraints:
        **JOBS.cases("time_suite"),
    threads: MACHINE.cores
    resources:
        **MACHINE.whole,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_times:
    """The times of all suites, on every machine whose files are there."""
    input:
        unpack(JOBS.planned("summarise_times", "files")),
    output:
        netcdf=update(f"{RESULTS}/{{kind}}/summary.nc"),
        csv=update(f"{RESULTS}/{{kind}}/summary.csv"),
    log:
        f"{LOGS}/summarise_times/{{kind}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_times"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)
