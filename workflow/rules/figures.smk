# From stored results to pictures and a page.

from driftlab.figures import captions


rule plot_figure:
    """Plot one figure of driftlab.figures.catalogue."""
    input:
        unpack(JOBS.planned("plot_figure", "sources")),
    output:
        png=report(
            update(f"{RESULTS}/figures/{{figure}}.png"),
            caption="../report/figure.rst",
            category=lambda wildcards: wildcards.figure.split("/")[0],
            subcategory=lambda wildcards: os.path.dirname(wildcards.figure.partition("/")[2]) or None,
            labels=lambda wildcards: {"figure": wildcards.figure.split("/")[-1]},
        ),
        pdf=update(f"{RESULTS}/figures/{{figure}}.pdf"),
    log:
        f"{LOGS}/plot_figure/{{figure}}.log",
    wildcard_constraints:
        **JOBS.cases("plot_figure"),
    resources:
        **MACHINE.small,
    params:
        caption=captions.of_job,
    run:
        JOBS.perform(input, output, threads, resources)


rule write_report:
    """Put the answer, the warnings, the figures and the methods on one page."""
    input:
        unpack(JOBS.planned("write_report")),
    output:
        page=update(f"{RESULTS}/report.html"),
    log:
        f"{LOGS}/write_report.log",
    localrule: True
    run:
        JOBS.perform(input, output, threads, resources)
