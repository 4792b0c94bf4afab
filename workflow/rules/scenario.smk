# From the user's maps to all that a simulation reads.


rule generate_scenario:
    """Read the maps, lay out the epochs, choose the sample and estimate the cost."""
    input:
        unpack(JOBS.planned("generate_scenario", "pause", "draw")),
    output:
        scenario=update(f"{CASE}/scenario.nc"),
    log:
        f"{LOGS}/generate_scenario/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("generate_scenario"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule generate_clearing:
    """Learn the risk of a future's clearing, and draw when each place goes. The case is the future's folder."""
    input:
        unpack(JOBS.planned("generate_clearing", "start", "draw")),
    output:
        clearing=update(f"{CASE}/clearing.nc"),
    log:
        f"{LOGS}/generate_clearing/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("generate_clearing"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_clearing:
    """Gather the chance of clearing, and one draw, from each future that has any."""
    input:
        unpack(JOBS.planned("summarise_clearing", "futures")),
    output:
        clearing=update(f"{EXPERIMENT}/forecast_clearing.nc"),
    log:
        f"{LOGS}/summarise_clearing/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_clearing"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule check_inputs:
    """Hold the simulations back until every map and census has been read, and say what they will cost."""
    input:
        unpack(JOBS.planned("check_inputs", "scenarios", "checks")),
    output:
        flag=update(CHECKED),
    log:
        f"{LOGS}/check_inputs.log",
    localrule: True
    run:
        JOBS.perform(input, output, threads, resources)
        JOBS.begin_simulating()


rule build_ladder:
    """Coarsen a landscape, rung by rung, for the multiscale engine."""
    input:
        unpack(JOBS.planned("build_ladder", "scenario")),
        checked=ancient(CHECKED),
    output:
        ladder=update(f"{CASE}/ladder.nc"),
    log:
        f"{LOGS}/build_ladder/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("build_ladder"),
    retries: MACHINE.retries
    threads: JOBS.threads("build_ladder")
    resources:
        **JOBS.resources("build_ladder"),
    run:
        JOBS.perform(input, output, threads, resources)


rule solve_speciation:
    """Find the speciation probability that gives `richness`, in trials that start from a first guess."""
    input:
        unpack(JOBS.planned("solve_speciation", "guess", "ladder", "draw")),
        checked=ancient(CHECKED),
    output:
        scenario=update(f"{CASE}/scenario.nc"),
    log:
        f"{LOGS}/solve_speciation/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("solve_speciation"),
    retries: MACHINE.retries
    threads: JOBS.threads("solve_speciation")
    resources:
        **JOBS.resources("solve_speciation"),
    run:
        JOBS.perform(input, output, threads, resources)
