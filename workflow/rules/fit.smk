# From a census to a posterior, and from the replicates that take its draws to one result.


rule fit_model:
    """Simulate the census across the priors, and find the posterior."""
    input:
        unpack(JOBS.planned("fit_model")),
        checked=ancient(CHECKED),
    output:
        fit=update(f"{EXPERIMENT}/fit.nc"),
    log:
        f"{LOGS}/fit_model/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("fit_model"),
    retries: MACHINE.retries
    threads: MACHINE.cores
    resources:
        **MACHINE.for_fits,
    run:
        JOBS.perform(input, output, threads, resources)


rule join_draws:
    """Join a result of the replicates, each of which was simulated at its own draw of a posterior."""
    input:
        unpack(JOBS.planned("join_draws", "replicates", "posterior")),
    output:
        joined=update(f"{CASE}/{{result}}.nc"),
    log:
        f"{LOGS}/join_draws/{{case}}/{{result}}.log",
    wildcard_constraints:
        **JOBS.cases("join_draws"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)
