# The species that a loss of habitat costs. Its simulations are among the cases of experiments.smk.

LOSS_FOLDERS = {name: folders for name, folders in FOLDERS.items() if POINTS[folders[0]].experiment.loss}
MOST_HABITAT_MAPS = 4


def loss_times(name):
    after = POINTS[LOSS_FOLDERS[name][0]].experiment.loss.after
    return ["equilibrium" if time is None else label(time) for time in after]


def loss_files(name):
    """Each case's diversity at every point. The experiment itself is the new equilibrium."""
    cases = {case: f"/loss/{case}" for case in ["baseline", *loss_times(name)]} | {"equilibrium": ""}
    return {
        case: [f"{EXPERIMENTS}/{folder}{within}/diversity.nc" for folder in LOSS_FOLDERS[name]]
        for case, within in cases.items()
    }


def loss_points(wildcards):
    return [
        {
            "coordinates": point.coordinates,
            "folder": point.subfolder,
            "generation_years": point.experiment.loss.generation_years,
            "sampled": point.experiment.sample.fraction < 1
            or bool(point.experiment.sample.mask)
            or point.experiment.scenario.edges == "infinite",
        }
        for point in PLAN.points[wildcards.experiment]
    ]


def habitat_maps(name):
    """The scenario files before and after the loss, by point, for the first points whose habitats differ."""
    first = {}
    for at, point in enumerate(PLAN.points[name]):
        scenario = point.experiment.scenario
        first.setdefault(repr([point.experiment.loss.baseline, scenario.habitat, scenario.density]), at)
    return {
        at: [f"{EXPERIMENTS}/{FOLDERS[name][at]}{within}/scenario.nc" for within in ("/loss/baseline", "")]
        for at in list(first.values())[:MOST_HABITAT_MAPS]
    }


for name in LOSS_FOLDERS:
    TARGETS["loss"] += [f"{EXPERIMENTS}/{name}/loss.{suffix}" for suffix in ("nc", "csv")]
    show(
        "loss",
        [f"experiments/{name}/{stem}" for stem in ("loss", "loss_habitat")],
        [f"{EXPERIMENTS}/{name}/loss.nc", *sum(habitat_maps(name).values(), [])],
    )
HELD.append("loss")


rule loss:
    input:
        TARGETS["loss"],


if COMPUTING:

    rule summarise_loss:
        """Count the species lost and the extinction debt at each time."""
        input:
            cases=lambda wildcards: sum(loss_files(wildcards.experiment).values(), []),
        output:
            netcdf=f"{EXPERIMENTS}/{{experiment}}/loss.nc",
            csv=f"{EXPERIMENTS}/{{experiment}}/loss.csv",
        log:
            f"{LOGS}/summarise_loss/{{experiment}}.log",
        params:
            cases=lambda wildcards: list(loss_files(wildcards.experiment)),
            times=lambda wildcards: loss_times(wildcards.experiment),
            points=loss_points,
            code=code("driftlab.analysis.loss"),
        script:
            "../scripts/summarise_loss.py"


rule plot_loss:
    """Draw the loss of species against time, and the habitat before and after."""
    input:
        loss=f"{EXPERIMENTS}/{{experiment}}/loss.nc",
        before=lambda wildcards: [pair[0] for pair in habitat_maps(wildcards.experiment).values()],
        after=lambda wildcards: [pair[1] for pair in habitat_maps(wildcards.experiment).values()],
    output:
        loss=figure("experiments/{experiment}/loss"),
        loss_habitat=figure("experiments/{experiment}/loss_habitat"),
    log:
        f"{LOGS}/plot_loss/{{experiment}}.log",
    params:
        points=lambda wildcards: list(habitat_maps(wildcards.experiment)),
        settings=FIGURE_SETTINGS,
        code=code("driftlab.figures.loss"),
    script:
        "../scripts/plot_loss.py"
