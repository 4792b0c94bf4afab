# Statistics of the simulated communities, and their comparison with a field census.

from driftlab.study.analyses import input_files as survey_files
from driftlab.study.analyses import job_settings as analysis_settings

ANALYSIS_SETTINGS = {folder: analysis_settings(point.experiment) for folder, point in POINTS.items()}


def shared_analyses(name):
    """The analyses that all points of an experiment have."""
    points = [ANALYSIS_SETTINGS[folder] for folder in FOLDERS[name]]
    shared = [each for each in points[0]["analyses"] if all(each in point["analyses"] for point in points)]
    return shared + ["census"] * all(point["observed"] for point in points)


def found_survey_files(folders):
    # A file that is missing is left for the job to report.
    return [path for path in survey_files(*map(ANALYSIS_SETTINGS.get, folders)) if Path(path).exists()]


if COMPUTING:

    rule check_analyses:
        """Read an experiment's plots, labels and census, ahead of its simulations."""
        input:
            scenarios=lambda wildcards: [
                f"{EXPERIMENTS}/{folder}/scenario.nc" for folder in FOLDERS[wildcards.experiment]
            ],
            files=lambda wildcards: found_survey_files(FOLDERS[wildcards.experiment]),
        output:
            checked=touch(f"{EXPERIMENTS}/{{experiment}}/analyses/.checked"),
        log:
            f"{LOGS}/check_analyses/{{experiment}}.log",
        priority: 100
        params:
            settings=lambda wildcards: [ANALYSIS_SETTINGS[folder] for folder in FOLDERS[wildcards.experiment]],
        script:
            "../scripts/check_analyses.py"

    rule analyse_communities:
        """Take every statistic of each run of one point of a sweep."""
        input:
            scenario=f"{EXPERIMENTS}/{{point}}/scenario.nc",
            community=f"{EXPERIMENTS}/{{point}}/community.nc",
            files=lambda wildcards: found_survey_files([wildcards.point]),
        output:
            statistics=f"{EXPERIMENTS}/{{point}}/statistics.nc",
        log:
            f"{LOGS}/analyse_communities/{{point}}.log",
        threads: lambda wildcards: max(1, workflow.cores // len(FOLDERS[wildcards.point.split("/")[0]]))
        params:
            settings=lambda wildcards: ANALYSIS_SETTINGS[wildcards.point],
            code=code("driftlab.analysis.point"),
        script:
            "../scripts/analyse_communities.py"


# A rule's outputs cannot depend on a wildcard, so each experiment gets these two rules of its own.
for name in filter(shared_analyses, FOLDERS):
    analysed = {each: f"{EXPERIMENTS}/{name}/analyses/{each}.nc" for each in shared_analyses(name)}
    tidy = [path.removesuffix("nc") + "csv" for each, path in analysed.items() if each != "richness_map"]
    drawn = {
        stem: f"experiments/{name}/{stem}" for stem in [*analysed, *["census_fit"] * ("census" in analysed)]
    }
    if survey_files(*map(ANALYSIS_SETTINGS.get, FOLDERS[name])):
        CHECKS[name].append(f"{EXPERIMENTS}/{name}/analyses/.checked")
        TARGETS["analyses"].append(CHECKS[name][-1])
    TARGETS["analyses"] += [*analysed.values(), *tidy]
    show("analyses", drawn.values(), analysed.values())

    if COMPUTING:

        rule:
            """Join the points of a sweep, and rank them by their fit to the census."""
            name:
                f"gather_analyses_{name}"
            input:
                statistics=[f"{EXPERIMENTS}/{folder}/statistics.nc" for folder in FOLDERS[name]],
            output:
                netcdf=list(analysed.values()),
                csv=tidy,
            log:
                f"{LOGS}/gather_analyses/{name}.log",
            params:
                coordinates=[POINTS[folder].coordinates for folder in FOLDERS[name]],
                code=code("driftlab.analysis.gather"),
            script:
                "../scripts/gather_analyses.py"

    rule:
        """Draw an experiment's analyses."""
        name:
            f"plot_analyses_{name}"
        input:
            **analysed,
        output:
            **{stem: figure(place) for stem, place in drawn.items()},
        log:
            f"{LOGS}/plot_analyses/{name}.log",
        params:
            settings=FIGURE_SETTINGS,
            code=code("driftlab.figures.analyses"),
        script:
            "../scripts/plot_analyses.py"


if TARGETS["analyses"]:
    HELD.append("analyses")
