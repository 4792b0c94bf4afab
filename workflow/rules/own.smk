# The rules of the study's `rules` files. docs/extending.md lists the names that they may use.

from snakemake.io import get_flag_value, is_flagged

from driftlab.report import PICTURES

BUILT_IN_RULES = {each.name for each in workflow.rules}

for own_rules in STUDY.rules:
    if not Path(own_rules).is_file():
        sys.exit(f"error: {PLAN.file} has a mistake:\n  rules: there is no file {own_rules}; check the path")

    include: Path(own_rules).absolute()


def own_caption(own_rule, output):
    """The caption that `report()` names, or else the rule's docstring."""
    marked = get_flag_value(output, "report")
    if marked and marked.caption:
        with workflow.sourcecache.open(marked.caption) as caption:
            return caption.read()
    return own_rule.docstring or ""


# The caption of each file that the report shows, and the inputs of each picture, for the `figures` target.
OWN_OUTPUTS, OWN_FIGURES = {}, {}
for own_rule in [each for each in workflow.rules if each.name not in BUILT_IN_RULES]:
    if own_rule.has_wildcards():
        continue
    if not own_rule.output:  # a target, which names what rules with wildcards should make
        OWN_OUTPUTS |= {str(path): own_rule.docstring or "" for path in own_rule.input if not callable(path)}
    for output in own_rule.output:
        if not any(is_flagged(output, flag) for flag in ("temp", "pipe", "service")):
            OWN_OUTPUTS[str(output)] = own_caption(own_rule, output)
            if Path(output).suffix in PICTURES and not any(map(callable, own_rule.input)):
                OWN_FIGURES[str(output)] = list(own_rule.input)

TARGETS["own"] += OWN_OUTPUTS
HELD += ["own"] + ["benchmarks"] * bool(OWN_SUITES)
