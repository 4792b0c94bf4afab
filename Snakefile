# Neutral biodiversity experiments. The study is config/config.yaml, or the file after --configfile.
# Its steps are planned in workflow/driftlab/plan, and these rules run those that are due.

AS_MODULE = workflow.snakefile != workflow.main_snakefile


include: "workflow/rules/study.smk"
include: "workflow/rules/jobs.smk"
include: "workflow/rules/results.smk"
include: "workflow/rules/own.smk"


rule all:
    """Everything that the study holds, with its figures and the report."""
    default_target: True
    input:
        target("all"),


rule experiments:
    input:
        target("experiments"),


rule pauses:
    """Simulate each experiment that has a `pause_before` up to its last pause, and no further."""
    input:
        target("pauses"),


rule fit:
    input:
        target("fit"),


rule forecast:
    input:
        target("forecast"),


rule loss:
    input:
        target("loss"),


rule figures:
    """Draw what is stored, and compute nothing."""
    input:
        target("figures"),


rule validation:
    input:
        target("validation"),


rule accuracy:
    input:
        target("accuracy"),


rule benchmarks:
    input:
        target("benchmarks"),


rule tune:
    input:
        target("tune"),


include: "workflow/rules/start.smk"
