# What applies to every rule, users' own included. So this file comes last.

import logging

logging.raiseExceptions = False  # on a full disk, tracebacks from Snakemake's log would bury the message

if ON_CLUSTER:
    for each_rule in workflow.rules:
        for key, value in ("slurm_account", CLUSTER.account), ("slurm_partition", CLUSTER.partition):
            if value and key not in each_rule.resources:
                each_rule.resources[key] = value
        if "runtime" not in each_rule.resources:
            each_rule.resources["runtime"] = min(60, CLUSTER.max_minutes)

OWN_ONSTART = globals().get("onstart", lambda: None)


onstart:
    # In place of Snakemake's lock, which a killed run leaves behind.
    with exit_on_mistake():
        locks.hold_results(RESULTS)
    OWN_ONSTART()
