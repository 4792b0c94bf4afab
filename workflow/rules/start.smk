# What applies to every rule, users' own included. So this file comes last.

for each_rule in workflow.rules:
    for key, value in MACHINE.defaults.items():
        if key not in each_rule.resources:
            each_rule.resources[key] = value

OWN_ONSTART = globals().get("onstart", lambda: None)
OWN_ONSUCCESS = globals().get("onsuccess", lambda: None)
OWN_ONERROR = globals().get("onerror", lambda: None)


onstart:
    # In place of Snakemake's lock, which a killed run leaves behind.
    with exit_on_mistake():
        locks.hold_results(RESULTS)
    MACHINE.say_why_no_gpu()
    OWN_ONSTART()


onsuccess:
    RUN.repeat_logs()
    OWN_ONSUCCESS()


onerror:
    RUN.repeat_logs()
    OWN_ONERROR()
