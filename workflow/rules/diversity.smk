# The figures that every experiment has.

MOST_LANDSCAPES = 6


def landscape_files(name):
    """The scenario files, by point, of the first points whose maps differ. `loss` draws its own maps."""
    first = {}
    for at, point in enumerate(PLAN.points[name]):
        scenario = point.experiment.scenario
        if scenario.kind == "map" and not point.experiment.loss:
            first.setdefault(repr([scenario.habitat, scenario.density]), at)
    return {
        at: f"{EXPERIMENTS}/{FOLDERS[name][at]}/scenario.nc" for at in [*first.values()][:MOST_LANDSCAPES]
    }


for name in FOLDERS:
    landscapes = landscape_files(name)
    stems = ["landscape"] * bool(landscapes) + ["diversity"]
    summary = f"{EXPERIMENTS}/{name}/summary.nc"
    show("diversity", [f"experiments/{name}/{stem}" for stem in stems], [summary, *landscapes.values()])

    rule:
        name:
            f"plot_diversity_{name}"
        input:
            summary=summary,
            scenarios=list(landscapes.values()),
        output:
            **{stem: figure(f"experiments/{name}/{stem}") for stem in stems},
        log:
            f"{LOGS}/plot_diversity/{name}.log",
        params:
            points=list(landscapes),
            settings=FIGURE_SETTINGS,
            code=code("driftlab.figures.diversity"),
        script:
            "../scripts/plot_diversity.py"


HELD.append("diversity")
