# From a community to the species that each future loses.


rule generate_zones:
    """Lay the zones over the starting landscape."""
    input:
        unpack(JOBS.planned("generate_zones")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
    output:
        zones=update(f"{CASE}/futures/zoning.nc"),
    log:
        f"{LOGS}/generate_zones/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("generate_zones"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule simulate_future:
    """Find which of today's individuals have descendants at each time of a future."""
    input:
        unpack(JOBS.planned("simulate_future", "stages", "zones")),
        scenario=JOBS.result(f"{CASE}/scenario.nc"),
        community=JOBS.result(f"{CASE}/community.nc"),
        checked=ancient(CHECKED),
    output:
        tally=update(f"{CASE}/futures/{{future}}/{{tally}}.nc"),
    log:
        f"{LOGS}/simulate_future/{{case}}/{{future}}/{{tally}}.log",
    wildcard_constraints:
        **JOBS.cases("simulate_future"),
    retries: MACHINE.retries
    threads: JOBS.threads("simulate_future")
    resources:
        **JOBS.resources("simulate_future"),
    run:
        JOBS.perform(input, output, threads, resources)


COUNTED = {
    "counts": f"{CASE}/futures/counts.nc",
    "map": f"{CASE}/futures/map.nc",  # where there is space
    "zones": f"{CASE}/futures/zones.nc",  # with `forecast.zones`
    "community": f"{CASE}/forecast_community.nc",  # with `forecast.community`
}

for each_name, each_step in JOBS.variants("count_species").items():

    rule:
        """Count the species of every future, from the tallies of their descent, and map their homes."""
        name:
            each_name
        input:
            unpack(JOBS.planned("count_species", "futures", "stages", "zones", "ladder")),
            scenario=JOBS.result(f"{CASE}/scenario.nc"),
            community=JOBS.result(f"{CASE}/community.nc"),
        output:
            **{part: update(COUNTED[part]) for part in each_step.arguments["outputs"]},
        log:
            f"{LOGS}/count_species/{{case}}.log",
        wildcard_constraints:
            **JOBS.cases("count_species", each_step.variant),
        retries: MACHINE.retries
        threads: JOBS.threads("count_species")
        resources:
            **JOBS.resources("count_species"),
        run:
            JOBS.perform(input, output, threads, resources)


rule summarise_forecast:
    """The species that each future loses, with their intervals, over the sweep."""
    input:
        unpack(JOBS.planned("summarise_forecast")),
        points=JOBS.of_each_point("futures/counts.nc"),
    output:
        netcdf=update(f"{EXPERIMENT}/forecast.nc"),
        csv=update(f"{EXPERIMENT}/forecast.csv"),
    log:
        f"{LOGS}/summarise_forecast/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_forecast"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_forecast_zones:
    """The same for each zone."""
    input:
        unpack(JOBS.planned("summarise_forecast_zones")),
        points=JOBS.of_each_point("futures/zones.nc"),
    output:
        netcdf=update(f"{EXPERIMENT}/forecast_zones.nc"),
        csv=update(f"{EXPERIMENT}/forecast_zones.csv"),
    log:
        f"{LOGS}/summarise_forecast_zones/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_forecast_zones"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_forecast_map:
    """Where the lost species live today, over the sweep."""
    input:
        unpack(JOBS.planned("summarise_forecast_map")),
        points=JOBS.of_each_point("futures/map.nc"),
    output:
        map=update(f"{EXPERIMENT}/forecast_map.nc"),
    log:
        f"{LOGS}/summarise_forecast_map/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_forecast_map"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_forecast_habitat:
    """The habitat at the end of each future."""
    input:
        unpack(JOBS.planned("summarise_forecast_habitat", "points")),
    output:
        habitat=update(f"{EXPERIMENT}/forecast_habitat.nc"),
    log:
        f"{LOGS}/summarise_forecast_habitat/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_forecast_habitat"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule export_forecast_map:
    """A point's map of losses, as GeoTIFF."""
    input:
        unpack(JOBS.planned("export_forecast_map")),
        map=JOBS.result(f"{CASE}/futures/map.nc"),
    output:
        geotiff=update(f"{CASE}/forecast_map.tif"),
    log:
        f"{LOGS}/export_forecast_map/{{case}}.log",
    wildcard_constraints:
        **JOBS.cases("export_forecast_map"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)
