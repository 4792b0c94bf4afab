# The device's arithmetic against exact values.


rule measure_accuracy:
    """Measure this machine's functions, and check their edge cases."""
    input:
        unpack(JOBS.planned("measure_accuracy")),
    output:
        errors=update(f"{RESULTS}/accuracy/machines/{{machine}}.nc"),
    log:
        f"{LOGS}/measure_accuracy/{{machine}}.log",
    wildcard_constraints:
        **JOBS.cases("measure_accuracy"),
    threads: MACHINE.accuracy_threads
    resources:
        **MACHINE.whole,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_accuracy:
    """A verdict on each function, on every machine whose file is there."""
    input:
        unpack(JOBS.planned("summarise_accuracy")),
        here=JOBS.result(f"{RESULTS}/accuracy/machines/{MACHINE.name}.nc"),
    output:
        netcdf=update(f"{RESULTS}/accuracy/summary.nc"),
        csv=update(f"{RESULTS}/accuracy/summary.csv"),
        worst_cases=update(f"{RESULTS}/accuracy/worst_cases.nc"),
    log:
        f"{LOGS}/summarise_accuracy.log",
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)
