# Neutral biodiversity experiments. The study is config/config.yaml, or the file after --configfile.


include: "workflow/rules/study.smk"
include: "workflow/rules/resources.smk"
include: "workflow/rules/figures.smk"
include: "workflow/rules/experiments.smk"
include: "workflow/rules/loss.smk"
include: "workflow/rules/diversity.smk"
include: "workflow/rules/analyses.smk"
include: "workflow/rules/genealogy.smk"
include: "workflow/rules/exports.smk"
include: "workflow/rules/validation.smk"
include: "workflow/rules/accuracy.smk"
include: "workflow/rules/benchmarks.smk"
include: "workflow/rules/own.smk"
include: "workflow/rules/report.smk"


rule all:
    """Everything that the study holds, with its figures and the report."""
    default_target: True
    input:
        reported(HELD),


rule experiments:
    input:
        TARGETS["experiments"],


rule figures:
    input:
        redrawn,


rule validation:
    input:
        reported(["validation"]),


rule accuracy:
    input:
        reported(["accuracy"]),


rule benchmarks:
    input:
        TARGETS["benchmarks"],


rule tune:
    input:
        TARGETS["tune"],


include: "workflow/rules/start.smk"
