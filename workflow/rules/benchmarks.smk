# Timing the kernels beside their rivals, and tuning them. A timed job takes every core and the GPU.

import os

from driftlab.benchmarking import stored
from driftlab.study.benchmarks.section import Benchmarks

BENCHMARKS = STUDY.benchmarks or Benchmarks()
SUITES = BENCHMARKS.suites()
OWN_SUITES = []
TIMED = f"{RESULTS}/benchmarks"
TUNED = f"{RESULTS}/tuning"
TUNED_SUITES = [name for name, suite in SUITES.items() if suite.TUNED]
SUITE_FIGURES = {stem: f"benchmarks/{stem}" for suite in SUITES.values() for stem in suite.FIGURES}
TUNING_FIGURES = {name: f"tuning/{name}/tuning_times" for name in TUNED_SUITES}

# Every job inherits this, so the study's kernels use the study's winners.
os.environ["DRIFTLAB_TUNING"] = os.path.abspath(f"{TUNED}/winners")

if STUDY.benchmarks:
    HELD.append("benchmarks")
TARGETS["benchmarks"] += [f"{TIMED}/summary.nc", f"{TIMED}/summary.csv"]
TARGETS["tune"] += [f"{TUNED}/summary.nc", f"{TUNED}/summary.csv"]
show("benchmarks", SUITE_FIGURES.values(), [f"{TIMED}/summary.nc"])
show("tune", TUNING_FIGURES.values(), [f"{TUNED}/summary.nc"])


def benchmark_file(suite):
    """The output for a user's rule that times a suite of its own, which then joins the summary."""
    if not stored.is_free_name(suite):
        sys.exit(f"error: benchmark_file({suite!r}): use a word that is not the name of a built-in suite")
    if not OWN_SUITES:
        show("benchmarks", ["benchmarks/own_benchmarks"], [f"{TIMED}/summary.nc"])
    OWN_SUITES.append(suite)
    return f"{TIMED}/{MACHINE}/{suite}.nc"


def tuning_to_follow(wildcards):
    """A suite is timed after its tuning, if it has been tuned or is about to be."""
    tuned = f"{TUNED}/{wildcards.machine}/{wildcards.suite}.nc"
    asked = "tune" in (workflow.dag_settings.targets if workflow.dag_settings else ())
    return [tuned] if wildcards.suite in TUNED_SUITES and (asked or os.path.exists(tuned)) else []


if COMPUTING:

    rule time_suite:
        """Time one suite on this machine."""
        input:
            tuned=tuning_to_follow,
        output:
            times=f"{TIMED}/{{machine}}/{{suite}}.nc",
        log:
            f"{LOGS}/benchmarks/{{machine}}/{{suite}}.log",
        wildcard_constraints:
            suite="|".join(stored.BUILT_IN),
        threads: workflow.cores
        resources:
            **WHOLE_MACHINE,
        params:
            settings=lambda wildcards: SUITES[wildcards.suite].model_dump(),
            limits=BENCHMARKS.limits.model_dump(),
            backend=STUDY.backend,
            code=lambda wildcards: code(
                "driftlab.benchmarking.suites", f"driftlab.benchmarking.{wildcards.suite}.suite"
            ),
        script:
            "../scripts/time_suite.py"

    rule summarise_benchmarks:
        """Join the times of every suite and machine."""
        input:
            here=lambda _: [
                f"{TIMED}/{MACHINE}/{suite}.nc" for suite in dict.fromkeys([*SUITES, *OWN_SUITES])
            ],
        output:
            netcdf=f"{TIMED}/summary.nc",
            csv=f"{TIMED}/summary.csv",
        log:
            f"{LOGS}/benchmarks/summary.log",
        params:
            kind="benchmarks",
            elsewhere=lambda _: stored.elsewhere(TIMED, MACHINE, [*SUITES, *OWN_SUITES]),
            code=code("driftlab.benchmarking.results"),
        script:
            "../scripts/summarise_benchmarks.py"

    rule tune_suite:
        """Find the best launch settings of one suite's kernels on this machine, and store them."""
        output:
            times=f"{TUNED}/{{machine}}/{{suite}}.nc",
        log:
            f"{LOGS}/tuning/{{machine}}/{{suite}}.log",
        threads: workflow.cores
        resources:
            **WHOLE_MACHINE,
        params:
            settings=lambda wildcards: SUITES[wildcards.suite].model_dump(
                exclude=SUITES[wildcards.suite].IGNORED_BY_TUNING
            ),
            backend=STUDY.backend,
            store=f"{TUNED}/winners",
            code=lambda wildcards: code(
                "driftlab.benchmarking.suites", f"driftlab.benchmarking.{wildcards.suite}.suite"
            ),
        script:
            "../scripts/tune_suite.py"

    use rule summarise_benchmarks as summarise_tuning with:
        input:
            here=[f"{TUNED}/{MACHINE}/{suite}.nc" for suite in TUNED_SUITES],
        output:
            netcdf=f"{TUNED}/summary.nc",
            csv=f"{TUNED}/summary.csv",
        log:
            f"{LOGS}/tuning/summary.log",
        params:
            kind="tuning",
            elsewhere=lambda _: stored.elsewhere(TUNED, MACHINE, TUNED_SUITES),
            code=code("driftlab.benchmarking.results"),


rule plot_benchmarks:
    """Draw the figures of the built-in suites."""
    input:
        summary=f"{TIMED}/summary.nc",
    output:
        **{stem: figure(name) for stem, name in SUITE_FIGURES.items()},
    log:
        f"{LOGS}/benchmarks/figures.log",
    params:
        suites=list(SUITES),
        style=FIGURE_SETTINGS,
        code=code("driftlab.figures.benchmarks.common", *(f"driftlab.figures.benchmarks.{name}" for name in SUITES)),
    script:
        "../scripts/plot_benchmarks.py"


rule plot_own_benchmarks:
    """Draw the times of the suites that the user's rules ran."""
    input:
        summary=f"{TIMED}/summary.nc",
    output:
        figure=figure("benchmarks/own_benchmarks"),
    log:
        f"{LOGS}/benchmarks/own_figures.log",
    params:
        style=FIGURE_SETTINGS,
        code=code("driftlab.figures.benchmarks.common"),
    script:
        "../scripts/plot_own_benchmarks.py"


rule plot_tuning:
    """Draw a heat map of each tuned kernel's candidates."""
    input:
        summary=f"{TUNED}/summary.nc",
    output:
        **{suite: figure(name) for suite, name in TUNING_FIGURES.items()},
    log:
        f"{LOGS}/tuning/figures.log",
    params:
        style=FIGURE_SETTINGS,
        code=code("driftlab.figures.benchmarks.tuning"),
    script:
        "../scripts/plot_tuning.py"
