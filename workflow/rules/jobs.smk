# A rule for each kind of job. A job runs the steps in its order, and its output only marks that it has ended:
# results are no outputs, as Snakemake would delete those before a job starts and if it fails.


RETRIES = 3 if MACHINE.is_cluster else None  # for the long jobs, which Slurm may cut short


def ended(rule):
    return temp(touch(RUN.ended(rule)))


rule generate_scenario:
    """Read the maps and other inputs, choose the sample and check the limits."""
    input:
        unpack(RUN.before_job),
    output:
        ended("generate_scenario"),
    priority: 1  # for the rules below too, but for those that would keep the whole machine from them
    resources:
        **MACHINE.for_files(RUN.order),
    script:
        "../scripts/run_job.py"


# Say what the simulations will cost, once every input has been read.
use rule generate_scenario as check_inputs with:
    output:
        ended("check_inputs"),
    localrule: True


# Simulate a census across the priors, and find the posterior.
use rule generate_scenario as fit_model with:
    output:
        ended("fit_model"),
    retries: RETRIES
    threads: MACHINE.cores
    resources:
        **MACHINE.for_fits(),


# Coarsen a landscape, rung by rung, for the multiscale engine.
use rule generate_scenario as build_ladder with:
    output:
        ended("build_ladder"),
    retries: RETRIES
    threads: lambda wildcards: MACHINE.share(RUN.order(wildcards))
    resources:
        **MACHINE.for_ladders(RUN.order),


# Trace lineages to the end of a shard, to a pause, or to their end.
use rule generate_scenario as simulate with:
    output:
        ended("simulate"),
    retries: RETRIES
    threads: lambda wildcards, input: MACHINE.threads(RUN.order(wildcards))
    resources:
        **MACHINE.for_simulations(RUN.order),


# Simulate a group of validation cases. They are small, so on one machine groups share its GPU and do not hold it.
use rule generate_scenario as check_engine with:
    output:
        ended("check_engine"),
    threads: MACHINE.cores if MACHINE.is_cluster else 1
    resources:
        **(WHOLE_MACHINE if MACHINE.is_cluster else {}),


# Measure this machine's functions and check its edge cases.
use rule generate_scenario as measure_accuracy with:
    output:
        ended("measure_accuracy"),
    priority: 0
    threads: MACHINE.accuracy_threads
    resources:
        **WHOLE_MACHINE,


# Find the best launch settings of a suite's kernels.
use rule generate_scenario as tune_suite with:
    output:
        ended("tune_suite"),
    priority: 0
    threads: MACHINE.cores
    resources:
        **WHOLE_MACHINE,


# Time a suite, with the machine to itself.
use rule generate_scenario as time_suite with:
    output:
        ended("time_suite"),
    priority: 0
    threads: MACHINE.cores
    resources:
        **WHOLE_MACHINE,


# Run a point again, in one piece, and store its events.
use rule generate_scenario as trace_lineages with:
    output:
        ended("trace_lineages"),
    retries: RETRIES
    threads: MACHINE.cores
    resources:
        **MACHINE.for_tracing(RUN.order),


# Take statistics, replay logs, build genealogies and export.
use rule generate_scenario as analyse_communities with:
    output:
        ended("analyse_communities"),
    threads: lambda wildcards: MACHINE.share(RUN.order(wildcards))
    resources:
        **MACHINE.for_analyses(RUN.order),


# Join the points of a sweep, or the results of several machines.
use rule generate_scenario as summarise_results with:
    output:
        ended("summarise_results"),


# Draw from stored results.
use rule generate_scenario as draw_figures with:
    output:
        ended("draw_figures"),


# Put the results on one page, and then fail if a verdict does.
use rule generate_scenario as write_report with:
    output:
        ended("write_report"),
    localrule: True
