# From a scenario to its communities at equilibrium. `earlier` are the shards or the pause to go on from.


rule simulate:
    """Trace the sampled lineages back until each has merged or speciated."""
    input:
        unpack(JOBS.planned("simulate", "earlier", "ladder")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
        checked=ancient(CHECKED),
    output:
        diversity=update(f"{CASE}/diversity.nc"),
        community=update(f"{CASE}/community.nc"),
    log:
        f"{LOGS}/simulate/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("simulate"),
    retries: MACHINE.retries
    threads: JOBS.threads("simulate")
    resources:
        **JOBS.resources("simulate"),
    run:
        JOBS.perform(input, output, threads, resources)


rule simulate_diversity:
    """The same, where the community is not kept: with `community: false`, and for the cases of a loss."""
    input:
        unpack(JOBS.planned("simulate", "earlier", "ladder")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
        checked=ancient(CHECKED),
    output:
        diversity=update(f"{CASE}/diversity.nc"),
    log:
        f"{LOGS}/simulate/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("simulate", "diversity"),
    retries: MACHINE.retries
    threads: JOBS.threads("simulate")
    resources:
        **JOBS.resources("simulate"),
    run:
        JOBS.perform(input, output, threads, resources)


rule simulate_shard:
    """Trace a part of the sample by itself, until few of its lineages are left."""
    input:
        unpack(JOBS.planned("simulate_shard", "earlier", "ladder")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
        checked=ancient(CHECKED),
    output:
        lineages=update(f"{CASE}/shards/{{leg}}/{{part}}.nc"),
    log:
        f"{LOGS}/simulate_shard/{{case}}/{{leg}}/{{part}}.log",
    wildcard_constraints:
        **JOBS.cases("simulate_shard"),
    retries: MACHINE.retries
    threads: JOBS.threads("simulate_shard")
    resources:
        **JOBS.resources("simulate_shard"),
    run:
        JOBS.perform(input, output, threads, resources)


rule simulate_pause:
    """Trace the lineages back to a time in `pause_before`, and store them."""
    input:
        unpack(JOBS.planned("simulate_pause", "earlier")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
        checked=ancient(CHECKED),
    output:
        lineages=update(f"{CASE}/pauses/{{leg}}.nc"),
    log:
        f"{LOGS}/simulate_pause/{{case}}/{{leg}}.log",
    wildcard_constraints:
        **JOBS.cases("simulate_pause"),
    retries: MACHINE.retries
    threads: JOBS.threads("simulate_pause")
    resources:
        **JOBS.resources("simulate_pause"),
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_experiment:
    """The diversity of every run, over the sweep."""
    input:
        unpack(JOBS.planned("summarise_experiment")),
        points=JOBS.of_each_point("diversity.nc"),
    output:
        netcdf=update(f"{EXPERIMENT}/summary.nc"),
        csv=update(f"{EXPERIMENT}/summary.csv"),
    log:
        f"{LOGS}/summarise_experiment/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_experiment"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_loss:
    """The net change in richness at each time after a past loss of habitat."""
    input:
        unpack(JOBS.planned("summarise_loss", "files")),
    output:
        netcdf=update(f"{EXPERIMENT}/loss.nc"),
        csv=update(f"{EXPERIMENT}/loss.csv"),
    log:
        f"{LOGS}/summarise_loss/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_loss"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)
