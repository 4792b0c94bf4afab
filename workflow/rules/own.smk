# The rules of the study's `rules` files, and then what applies to every rule. So this file comes last.

JOBS.end_of_rules()
BUILT_IN_RULES = {each.name for each in workflow.rules}

for own_rules in STUDY.rules:
    if not Path(own_rules).is_file():
        sys.exit(
            f"error: {LOADED.file} has a mistake:\n  rules: there is no file {own_rules}; check the path"
        )

    include: Path(own_rules).absolute()


JOBS.own.add(each for each in workflow.rules if each.name not in BUILT_IN_RULES)

for each_rule in workflow.rules:
    for key, value in MACHINE.defaults.items():
        each_rule.resources.setdefault(key, value)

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
    JOBS.repeat_logs()
    OWN_ONSUCCESS()


onerror:
    JOBS.repeat_logs()
    OWN_ONERROR()
