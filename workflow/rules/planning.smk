# From a budget to the land that is chosen.

FUTURE = f"{CASE}/futures/{{future}}"


rule generate_units:
    """Divide the land into a plan's units, each with its cost, its locks and its neighbours."""
    input:
        unpack(JOBS.planned("generate_units", "start", "clearing")),
    output:
        units=update(f"{FUTURE}/units.nc"),
    log:
        f"{LOGS}/generate_units/{{case}}/{{future}}.log",
    wildcard_constraints:
        **JOBS.cases("generate_units"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule choose_land:
    """Rank the units by the species that they are expected to save for their cost, and spend the budget."""
    input:
        unpack(JOBS.planned("choose_land", "start", "clearing", "ladder", "draw")),
        units=JOBS.result(f"{FUTURE}/units.nc"),
        checked=ancient(CHECKED),
    output:
        chosen=update(f"{FUTURE}/chosen.nc"),
    log:
        f"{LOGS}/choose_land/{{case}}/{{future}}.log",
    wildcard_constraints:
        **JOBS.cases("choose_land"),
    retries: MACHINE.retries
    threads: MACHINE.cores
    resources:
        **MACHINE.whole,
    run:
        JOBS.perform(input, output, threads, resources)


rule choose_reference:
    """Spend the same budget on random units, on the cheapest, or on one block."""
    input:
        unpack(JOBS.planned("choose_reference", "units")),
    output:
        chosen=update(f"{FUTURE}/chosen.nc"),
    log:
        f"{LOGS}/choose_reference/{{case}}/{{future}}.log",
    wildcard_constraints:
        **JOBS.cases("choose_reference"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule summarise_plans:
    """Each plan's maps and curve, and the species that it and its references saved, over the sweep."""
    input:
        unpack(JOBS.planned("summarise_plans", "points")),
    output:
        netcdf=update(f"{EXPERIMENT}/plans.nc"),
        csv=update(f"{EXPERIMENT}/plans.csv"),
    log:
        f"{LOGS}/summarise_plans/{{experiment}}.log",
    wildcard_constraints:
        **JOBS.cases("summarise_plans"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)


rule export_plan:
    """A plan for a GIS: its maps as GeoTIFF, and its units with the user's own columns as a GeoPackage."""
    input:
        unpack(JOBS.planned("export_plan")),
        units=JOBS.result(f"{FUTURE}/units.nc"),
        chosen=JOBS.result(f"{FUTURE}/chosen.nc"),
    output:
        geotiff=update(f"{CASE}/plans/{{future}}.tif"),
        geopackage=update(f"{CASE}/plans/{{future}}.gpkg"),
    log:
        f"{LOGS}/export_plan/{{case}}/{{future}}.log",
    wildcard_constraints:
        **JOBS.cases("export_plan"),
    resources:
        **MACHINE.small,
    run:
        JOBS.perform(input, output, threads, resources)
