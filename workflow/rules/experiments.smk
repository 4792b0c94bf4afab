# From each experiment's settings to its summary.

import json
import os
import re

from snakemake.dag import DAG

from driftlab.study.experiment import label
from driftlab.study.scenario import input_files as map_files

EXPERIMENTS = f"{RESULTS}/experiments"
SIMULATION_CODE = code("driftlab.simulation.legs")

# A case is what one chain of jobs simulates: a point of a sweep, or one time of a point's loss of habitat.
CASES = {folder: (point.experiment, None) for folder, point in POINTS.items()}
for folder, point in POINTS.items():
    for loss in point.experiment.loss.cases() if point.experiment.loss else []:
        without_extras = point.experiment.model_copy(update={"community": False, "pause_before": []})
        CASES[f"{folder}/loss/{label(loss)}"] = (without_extras, loss)

SIMULATIONS_AT_ONCE = sum(experiment.shards for experiment, _ in CASES.values())

for name in FOLDERS:
    TARGETS["experiments"] += [f"{EXPERIMENTS}/{name}/summary.{suffix}" for suffix in ("nc", "csv")]
TARGETS["communities"] += [
    f"{EXPERIMENTS}/{at}/community.nc" for at, p in POINTS.items() if p.experiment.community
]
HELD += ["experiments", "communities"]


def scenario_settings(case):
    experiment, loss = CASES[case]
    return experiment.simulated() | ({} if loss is None else {"loss": experiment.loss.map_settings()})


def renew_if_outdated(case):
    """A copied scenario is judged by the settings stored in it, so that its simulations are kept if they fit."""
    made, kept = (f"{EXPERIMENTS}/{case}/{name}" for name in (".scenario", "scenario.nc"))
    if unrecorded(kept):
        from driftlab.runtime import artefacts  # slow to import, and seldom needed here

        with exit_on_mistake(), artefacts.open_lazily(kept, "scenario") as stored:
            if artefacts.settings_of(stored) != json.loads(json.dumps(scenario_settings(case))):
                workflow.dag.forcefiles.update([made, kept])


def scenario_files(wildcards):
    renew_if_outdated(wildcards.case)
    experiment = type(CASES[wildcards.case][0])(**scenario_settings(wildcards.case))
    paths = map_files(experiment) + [path for path in [experiment.sample.lineages] if path]
    # A file that is missing is left for the job to report, with its key and the remedy.
    return [own_pause(path) or path for path in paths if own_pause(path) or Path(path).exists()]


SCENARIO_PARAMS = {
    "settings": lambda wildcards: scenario_settings(wildcards.case),
    "loss": lambda wildcards: CASES[wildcards.case][1],
    "code": code("driftlab.scenario.preparation"),
}


def legs(case):
    """The pause that ends each leg, by the leg's name."""
    return {f"before-{label(time)}": time for time in sorted(CASES[case][0].pause_before)} | {"end": None}


PAUSES = [f"{EXPERIMENTS}/{case}/pauses/{leg}.nc" for case in CASES for leg in list(legs(case))[:-1]]
PAUSE_AT = {os.path.realpath(path): path for path in PAUSES}


def own_pause(path):
    """The workflow's name for a path, if it is a pause of this very study."""
    return path and PAUSE_AT.get(os.path.realpath(path))


# Every simulation waits for the gate, which waits for these files of each experiment. Other rules add theirs.
CHECKS = defaultdict(list)
for case in CASES:
    CHECKS[case.split("/")[0]].append(f"{EXPERIMENTS}/{case}/scenario.nc")

GATE = f"{EXPERIMENTS}/.checked"
if workflow.is_main_process and os.access(EXPERIMENTS, os.W_OK) and not os.path.exists(GATE):
    # Snakemake reruns all that depends on a missing file, however `ancient`.
    Path(GATE).touch()
    os.utime(GATE, (1, 1))


def bfs_up_to_the_gate(dag, direction, *jobs, stop=lambda job: False, bfs=DAG.bfs):
    """Snakemake examines no job downstream of one that must run, as it expects those to run too. Behind an
    `ancient` input they do not, so their missing files and changed settings would go unnoticed."""
    downstream = direction is dag.depending
    return bfs(dag, direction, *jobs, stop=lambda job: stop(job) or downstream and job.name == "check_inputs")


DAG.bfs = bfs_up_to_the_gate


def checked_first(wildcards):
    """An experiment that starts from another's pause cannot be checked before that is simulated."""
    return [
        path
        for name, points in PLAN.points.items()
        if not any(own_pause(point.experiment.sample.lineages) for point in points)
        for path in CHECKS[name]
    ]


def previous_pause(case, leg):
    names = list(legs(case))
    return [f"{EXPERIMENTS}/{case}/pauses/{name}.nc" for name in names[: names.index(leg)][-1:]]


def earlier_lineages(wildcards):
    """What a job goes on from: its leg's shards, the pause before, or nothing."""
    case, leg, shards = wildcards.case, wildcards.get("leg", "end"), CASES[wildcards.case][0].shards
    if shards == 1 or wildcards.get("shard"):
        return previous_pause(case, leg)
    return [f"{EXPERIMENTS}/{case}/shards/{leg}/{shard}-of-{shards}.nc" for shard in range(1, shards + 1)]


def leg_settings(wildcards):
    experiment, leg, shard = CASES[wildcards.case][0], wildcards.get("leg", "end"), wildcards.get("shard")
    return {
        "before": legs(wildcards.case)[leg],
        "checkpoint": f"{EXPERIMENTS}/{wildcards.case}/checkpoints/{leg}{f'-{shard}' if shard else ''}.nc",
        "community": experiment.community,
        "engine": experiment.engine,
        "shard": (int(shard.split("-")[0]) - 1, experiment.shards, experiment.shard_by) if shard else None,
    }


def cases_with(community):
    return "|".join(re.escape(case) for case in CASES if CASES[case][0].community == community) or "/"


wildcard_constraints:
    case=r"[^/]+(/sweep/[0-9a-f]{12})?(/loss/[^/]+)?",
    leg=r"[^/]+",
    shard=r"\d+-of-\d+",


if COMPUTING:

    rule generate_scenario:
        """Read the maps, choose the sample and check the limits."""
        input:
            maps=scenario_files,
        output:
            scenario=f"{EXPERIMENTS}/{{case}}/.scenario",
        log:
            f"{LOGS}/generate_scenario/{{case}}.log",
        priority: 100
        params:
            **SCENARIO_PARAMS,
        script:
            "../scripts/generate_scenario.py"

    rule keep_scenario:
        """Snakemake deletes a job's output before it starts, so only a sound scenario may replace the last."""
        input:
            made=f"{EXPERIMENTS}/{{case}}/.scenario",
            # With the maps and settings, a job that failed stays due even though the last scenario is there.
            maps=scenario_files,
        output:
            scenario=f"{EXPERIMENTS}/{{case}}/scenario.nc",
        log:
            f"{LOGS}/keep_scenario/{{case}}.log",
        priority: 100
        localrule: True
        params:
            **SCENARIO_PARAMS,
        shell:
            "ln -- {input.made:q} {output:q} 2>{log:q}"
            " || (cp -- {input.made:q} {input.made:q}.copy && mv -- {input.made:q}.copy {output:q})"

    rule check_inputs:
        """Hold back every simulation until all of the study's inputs have been read."""
        input:
            checked=checked_first,
        output:
            gate=touch(GATE),
        priority: 100
        localrule: True

    rule simulate:
        """Trace every lineage to its end, joining the shards if there are any."""
        input:
            scenario=f"{EXPERIMENTS}/{{case}}/scenario.nc",
            earlier=earlier_lineages,
            gate=ancient(GATE),
        output:
            diversity=f"{EXPERIMENTS}/{{case}}/diversity.nc",
            community=f"{EXPERIMENTS}/{{case}}/community.nc",
        log:
            f"{LOGS}/simulate/{{case}}.log",
        wildcard_constraints:
            case=cases_with(community=True),
        retries: 3 if ON_CLUSTER else None
        threads: simulation_threads
        resources:
            **SIMULATION_RESOURCES,
        params:
            leg=leg_settings,
            code=SIMULATION_CODE,
        script:
            "../scripts/simulate.py"

    use rule simulate as simulate_diversity with:
        output:
            diversity=f"{EXPERIMENTS}/{{case}}/diversity.nc",
        wildcard_constraints:
            case=cases_with(community=False),

    use rule simulate as simulate_to_pause with:
        output:
            lineages=f"{EXPERIMENTS}/{{case}}/pauses/{{leg}}.nc",
        log:
            f"{LOGS}/simulate/{{case}}/{{leg}}.log",
        wildcard_constraints:
            case=f"{cases_with(True)}|{cases_with(False)}",

    use rule simulate as simulate_shard with:
        output:
            lineages=f"{EXPERIMENTS}/{{case}}/shards/{{leg}}/{{shard}}.nc",
        log:
            f"{LOGS}/simulate/{{case}}/{{leg}}-{{shard}}.log",
        wildcard_constraints:
            case=f"{cases_with(True)}|{cases_with(False)}",

    rule pauses:
        """Simulate each experiment that has a `pause_before` up to its last pause, and no further."""
        input:
            PAUSES,

    rule summarise_experiment:
        """Gather the points of a sweep."""
        input:
            points=lambda wildcards: [
                f"{EXPERIMENTS}/{at}/diversity.nc" for at in FOLDERS[wildcards.experiment]
            ],
        output:
            netcdf=f"{EXPERIMENTS}/{{experiment}}/summary.nc",
            csv=f"{EXPERIMENTS}/{{experiment}}/summary.csv",
        log:
            f"{LOGS}/summarise_experiment/{{experiment}}.log",
        params:
            coordinates=lambda wildcards: [point.coordinates for point in PLAN.points[wildcards.experiment]],
            folders=lambda wildcards: [point.subfolder for point in PLAN.points[wildcards.experiment]],
            code=SIMULATION_CODE,
        script:
            "../scripts/summarise_experiment.py"
