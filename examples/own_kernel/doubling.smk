rule time_doubling:
    output:
        times=benchmark_file("doubling"),
    log:
        f"{LOGS}/time_doubling.log",
    threads: workflow.cores
    resources:
        **WHOLE_MACHINE,
    params:
        backend=STUDY.backend,
    script:
        "time_doubling.py"
