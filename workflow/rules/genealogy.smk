# Event logs, and what is computed from them.

# For each point, what its logs hold, by the stem of their files.
EVENT_LOGS = {
    folder: ({"events": point.experiment.events} if point.experiment.events else {})
    | ({"ancestry": "ancestry"} if set(point.experiment.traced_for()) - {"events"} else {})
    for folder, point in POINTS.items()
}
REPLAYED = [
    folder for folder, point in POINTS.items() if point.experiment.events or point.experiment.genealogy
]


def fullest_log(folder):
    logs = EVENT_LOGS[folder]
    return "ancestry" if "ancestry" in logs and logs.get("events") != "all" else "events"


for folder, logs in EVENT_LOGS.items():
    CHECKS[folder.split("/")[0]] += [f"{EXPERIMENTS}/{folder}/.{stem}-checked" for stem in logs]

for folder in REPLAYED:
    traced = POINTS[folder].experiment
    files = ["replay.nc", "species_ages.csv"] + ["genealogy"] * traced.genealogy
    files += ["events.nc"] * bool(traced.events) + ["replayed_community.nc"] * (traced.events == "all")
    TARGETS["genealogy"] += [f"{EXPERIMENTS}/{folder}/{file}" for file in files]

if COMPUTING:

    rule check_tracing:
        """Refuse a log that would be too large, ahead of the simulation."""
        input:
            scenario=f"{EXPERIMENTS}/{{point}}/scenario.nc",
        output:
            checked=touch(f"{EXPERIMENTS}/{{point}}/.{{stem}}-checked"),
        log:
            f"{LOGS}/check_tracing/{{point}}/{{stem}}.log",
        wildcard_constraints:
            stem="events|ancestry",
        priority: 100
        params:
            holds=lambda wildcards: EVENT_LOGS[wildcards.point][wildcards.stem],
        script:
            "../scripts/check_tracing.py"

    rule trace_lineages:
        """Run a point again, in one piece, and store its events."""
        input:
            scenario=f"{EXPERIMENTS}/{{point}}/scenario.nc",
            diversity=f"{EXPERIMENTS}/{{point}}/diversity.nc",
            checked=f"{EXPERIMENTS}/{{point}}/.{{stem}}-checked",
        output:
            events=f"{EXPERIMENTS}/{{point}}/{{stem}}.nc",
        log:
            f"{LOGS}/trace_lineages/{{point}}/{{stem}}.log",
        wildcard_constraints:
            stem="events|ancestry",
        threads: workflow.cores
        resources:
            **WHOLE_MACHINE,
            backend=STUDY.backend,
        params:
            holds=lambda wildcards: EVENT_LOGS[wildcards.point][wildcards.stem],
            code=code("driftlab.genealogy.trace"),
        script:
            "../scripts/trace_lineages.py"

    rule replay_events:
        """Count a log's events, and find species ages and lineages through time."""
        input:
            events=lambda wildcards: f"{EXPERIMENTS}/{wildcards.point}/{fullest_log(wildcards.point)}.nc",
        output:
            netcdf=f"{EXPERIMENTS}/{{point}}/replay.nc",
            csv=f"{EXPERIMENTS}/{{point}}/species_ages.csv",
        log:
            f"{LOGS}/replay_events/{{point}}.log",
        params:
            code=code("driftlab.genealogy.replay"),
        script:
            "../scripts/replay_events.py"

    rule replay_community:
        """Rebuild the communities from a log of all events."""
        input:
            events=f"{EXPERIMENTS}/{{point}}/events.nc",
        output:
            community=f"{EXPERIMENTS}/{{point}}/replayed_community.nc",
        log:
            f"{LOGS}/replay_community/{{point}}.log",
        params:
            code=code("driftlab.genealogy.replay"),
        script:
            "../scripts/replay_community.py"

    rule build_genealogy:
        """Write a tree sequence for each run."""
        input:
            ancestry=f"{EXPERIMENTS}/{{point}}/ancestry.nc",
        output:
            folder=directory(f"{EXPERIMENTS}/{{point}}/genealogy"),
        log:
            f"{LOGS}/build_genealogy/{{point}}.log",
        params:
            code=code("driftlab.genealogy.trees"),
        script:
            "../scripts/build_genealogy.py"


for name, folders in FOLDERS.items():
    if not set(folders) <= set(REPLAYED):
        continue
    replays = [f"{EXPERIMENTS}/{folder}/replay.nc" for folder in folders]
    have_merges = all(EVENT_LOGS[folder][fullest_log(folder)] != "speciations" for folder in folders)
    stems = ["species_ages"] + ["lineages_through_time"] * have_merges
    show("genealogy", [f"experiments/{name}/{stem}" for stem in stems], replays)

    rule:
        name:
            f"plot_genealogy_{name}"
        input:
            replays=replays,
        output:
            **{stem: figure(f"experiments/{name}/{stem}") for stem in stems},
        log:
            f"{LOGS}/plot_genealogy/{name}.log",
        params:
            coordinates=[POINTS[folder].coordinates for folder in folders],
            settings=FIGURE_SETTINGS,
            code=code("driftlab.figures.genealogy"),
        script:
            "../scripts/plot_genealogy.py"


if REPLAYED:
    HELD.append("genealogy")
