# Results in the forms that other programs read.

for folder, point in POINTS.items():
    files = [export + ".tif" * (export == "richness_map") for export in point.experiment.exports]
    TARGETS["exports"] += [f"{EXPERIMENTS}/{folder}/exports/{file}" for file in files]

if TARGETS["exports"]:
    HELD.append("exports")

if COMPUTING:

    rule export_individuals:
        """Species by individual, as SQLite."""
        input:
            ancestry=f"{EXPERIMENTS}/{{point}}/ancestry.nc",
        output:
            folder=directory(f"{EXPERIMENTS}/{{point}}/exports/individuals"),
        log:
            f"{LOGS}/export_individuals/{{point}}.log",
        params:
            code=code("driftlab.exports.individuals"),
        script:
            "../scripts/export_individuals.py"

    rule export_locations:
        """Species by location, as Feather."""
        input:
            community=f"{EXPERIMENTS}/{{point}}/community.nc",
        output:
            folder=directory(f"{EXPERIMENTS}/{{point}}/exports/locations"),
        log:
            f"{LOGS}/export_locations/{{point}}.log",
        params:
            code=code("driftlab.exports.locations"),
        script:
            "../scripts/export_locations.py"

    rule export_events:
        """Moves and speciations, as CSV."""
        input:
            events=f"{EXPERIMENTS}/{{point}}/events.nc",
        output:
            folder=directory(f"{EXPERIMENTS}/{{point}}/exports/events"),
        log:
            f"{LOGS}/export_events/{{point}}.log",
        params:
            code=code("driftlab.exports.events"),
        script:
            "../scripts/export_events.py"

    rule export_sites:
        """Sites by species, as CSV for vegan."""
        input:
            community=f"{EXPERIMENTS}/{{point}}/community.nc",
        output:
            folder=directory(f"{EXPERIMENTS}/{{point}}/exports/sites"),
        log:
            f"{LOGS}/export_sites/{{point}}.log",
        params:
            code=code("driftlab.exports.sites"),
        script:
            "../scripts/export_sites.py"

    rule export_richness_map:
        """Local richness, as GeoTIFF."""
        input:
            statistics=f"{EXPERIMENTS}/{{point}}/statistics.nc",
        output:
            raster=f"{EXPERIMENTS}/{{point}}/exports/richness_map.tif",
        log:
            f"{LOGS}/export_richness_map/{{point}}.log",
        params:
            code=code("driftlab.exports.richness_map"),
        script:
            "../scripts/export_richness_map.py"
