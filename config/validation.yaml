# The thorough validation: snakemake --cores all --configfile config/validation.yaml
# docs/validation.md describes the checks.
title: Validation of driftlab
question: Do the engines give what the model's exact theory predicts, in every scenario and on either back end?

validation:
  suite: thorough
  replicates: 20000
  false_alarm_rate: 1e-3
