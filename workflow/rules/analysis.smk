# From communities to statistics, genealogies and other programs' files.


rule analyse_communities:
    """Take the statistics in `analyses` of a point's communities, and of the census beside them."""
    input:
        unpack(JOBS.planned("analyse_communities")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
        community=JOBS.result(f"{CASE}/community.nc"),
    output:
        statistics=update(f"{CASE}/statistics.nc"),
    log:
        f"{LOGS}/analyse_communities/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("analyse_communities"),
    threads: JOBS.threads("analyse_communities")
    resources:
        **MACHINE.wide,
    run:
        JOBS.perform(input, output, threads, resources)


rule gather_analysis:
    """One analysis over the sweep."""
    input:
        unpack(JOBS.planned("gather_analysis")),
        points=JOBS.of_each_point("statistics.nc"),
    output:
        netcdf=update(f"{EXPERIMENT}/analyses/{{analysis}}.nc"),
        csv=update(f"{EXPERIMENT}/analyses/{{analysis}}.csv"),
    log:
        f"{LOGS}/gather_analysis/{{experiment}}/{{analysis}}.log",
    wildcard_constraints:
        **JOBS.cases("gather_analysis"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule gather_untabled_analysis:
    """The same, for one that makes no table, such as a map."""
    input:
        unpack(JOBS.planned("gather_analysis")),
        points=JOBS.of_each_point("statistics.nc"),
    output:
        netcdf=update(f"{EXPERIMENT}/analyses/{{analysis}}.nc"),
    log:
        f"{LOGS}/gather_analysis/{{experiment}}/{{analysis}}.log",
    wildcard_constraints:
        **JOBS.cases("gather_analysis", "untabled"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule trace_lineages:
    """Run a point again in one piece, and store its events or its ancestry."""
    input:
        unpack(JOBS.planned("trace_lineages")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
        diversity=JOBS.result(f"{CASE}/diversity.nc"),
        checked=ancient(CHECKED),
    output:
        events=update(f"{CASE}/{{events}}.nc"),
    log:
        f"{LOGS}/trace_lineages/{{case}}/{{events}}.log",
    wildcard_constraints:
        **JOBS.cases("trace_lineages"),
    retries: MACHINE.retries
    threads: JOBS.threads("trace_lineages")
    resources:
        **JOBS.resources("trace_lineages"),
    run:
        JOBS.perform(input, output, threads, resources)


rule replay_events:
    """The lineages through time and the ages of species, from the fullest log."""
    input:
        unpack(JOBS.planned("replay_events", "log")),
    output:
        netcdf=update(f"{CASE}/replay.nc"),
        csv=update(f"{CASE}/species_ages.csv"),
    log:
        f"{LOGS}/replay_events/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("replay_events"),
    threads: JOBS.threads("replay_events")
    resources:
        **MACHINE.wide,
    run:
        JOBS.perform(input, output, threads, resources)


rule replay_community:
    """The community as the events alone give it."""
    input:
        unpack(JOBS.planned("replay_community")),
        events=JOBS.result(f"{CASE}/events.nc"),
    output:
        community=update(f"{CASE}/replayed_community.nc"),
    log:
        f"{LOGS}/replay_community/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("replay_community"),
    threads: JOBS.threads("replay_community")
    resources:
        **MACHINE.wide,
    run:
        JOBS.perform(input, output, threads, resources)


rule build_genealogy:
    """A tree sequence for each run."""
    input:
        unpack(JOBS.planned("build_genealogy")),
        ancestry=JOBS.result(f"{CASE}/ancestry.nc"),
    output:
        trees=update(directory(f"{CASE}/genealogy")),
    log:
        f"{LOGS}/build_genealogy/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("build_genealogy"),
    threads: JOBS.threads("build_genealogy")
    resources:
        **MACHINE.wide,
    run:
        JOBS.perform(input, output, threads, resources)


rule export_runs:
    """A file for each run, in another program's format."""
    input:
        unpack(JOBS.planned("export_runs", "source")),
    output:
        folder=update(directory(f"{CASE}/exports/{{format}}")),
    log:
        f"{LOGS}/export_runs/{{case}}/{{format}}.log",
    wildcard_constraints:
        **JOBS.cases("export_runs"),
    threads: JOBS.threads("export_runs")
    resources:
        **MACHINE.wide,
    run:
        JOBS.perform(input, output, threads, resources)


rule export_richness_map:
    """The map of local richness, as GeoTIFF."""
    input:
        unpack(JOBS.planned("export_richness_map")),
        statistics=JOBS.result(f"{CASE}/statistics.nc"),
    output:
        geotiff=update(f"{CASE}/exports/richness_map.tif"),
    log:
        f"{LOGS}/export_richness_map/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("export_richness_map"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)
