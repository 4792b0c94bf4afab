# Result files by name, for the command line and for other rules. They apply only to results that are due.


rule await_step:
    input:
        lambda wildcards: RUN.before_ready(wildcards.step),
    output:
        touch(RUN.ready("{step}")),
    localrule: True


rule provide_file:
    """The step's job has written the file by now, and `update` keeps it."""
    input:
        lambda wildcards: RUN.before_result(wildcards.result),
    output:
        touch(update(f"{RESULTS}/{{result}}")),
    wildcard_constraints:
        result=r".+\.[a-z]+",
    localrule: True


rule provide_folder:
    input:
        lambda wildcards: RUN.before_result(wildcards.result),
    output:
        update(directory(f"{RESULTS}/{{result}}")),
    wildcard_constraints:
        result=r".+/\w+",
    localrule: True
