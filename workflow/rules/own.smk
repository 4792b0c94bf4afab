# The rules of the study's `rules` files. docs/extending.md lists the names that they may use.


rule follow_own_rules:
    """Whether those rules ran is for Snakemake to know, so the steps that show their outputs look again."""
    input:
        lambda wildcards: RUN.before_follow(wildcards.target),
    output:
        touch(RUN.followed("{target}")),
    localrule: True
    resources:
        order=lambda wildcards: RUN.follow_order(wildcards.target),  # as an input, it would always be new
    script:
        "../scripts/run_job.py"


BUILT_IN_RULES = {each.name for each in workflow.rules}

for own_rules in STUDY.rules:
    if not Path(own_rules).is_file():
        sys.exit(
            f"error: {LOADED.file} has a mistake:\n  rules: there is no file {own_rules}; check the path"
        )

    include: Path(own_rules).absolute()


RUN.own.add(each for each in workflow.rules if each.name not in BUILT_IN_RULES)
