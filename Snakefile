# Neutral biodiversity experiments. The study is config/config.yaml, or the file after --configfile.
# docs/code.md shows the graph of these rules, and how to add one.


include: "workflow/rules/study.smk"
include: "workflow/rules/scenario.smk"
include: "workflow/rules/simulation.smk"
include: "workflow/rules/futures.smk"
include: "workflow/rules/planning.smk"
include: "workflow/rules/forecast.smk"
include: "workflow/rules/fit.smk"
include: "workflow/rules/analysis.smk"
include: "workflow/rules/validation.smk"
include: "workflow/rules/accuracy.smk"
include: "workflow/rules/benchmarks.smk"
include: "workflow/rules/figures.smk"


rule all:
    """Everything that the study holds, with its figures and the report."""
    default_target: True
    input:
        JOBS.target("all"),


rule experiments:
    """Each experiment's summary."""
    input:
        JOBS.target("experiments"),


rule pauses:
    """Each experiment that has a `pause_before`, up to its last pause and no further."""
    input:
        JOBS.target("pauses"),


rule fit:
    """Each fit, with its figures."""
    input:
        JOBS.target("fit"),


rule forecast:
    """Each forecast, with its figures."""
    input:
        JOBS.target("forecast"),


rule loss:
    """The net change after each past loss of habitat, with its figures."""
    input:
        JOBS.target("loss"),


rule figures:
    """Plot what is stored, and compute nothing."""
    input:
        JOBS.target("figures"),


rule validation:
    """The engines against exact theory and published results."""
    input:
        JOBS.target("validation"),


rule accuracy:
    """The device's arithmetic against exact values."""
    input:
        JOBS.target("accuracy"),


rule benchmarks:
    """The kernels' times, beside those of their rivals."""
    input:
        JOBS.target("benchmarks"),


rule tune:
    """The best launch settings for this machine."""
    input:
        JOBS.target("tune"),


include: "workflow/rules/own.smk"
