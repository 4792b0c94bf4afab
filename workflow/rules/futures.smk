# From the maps of each future to its landscapes.


# A rule has fixed outputs, so there is one for each number of stages that the study's futures have.
for each_name, each_step in JOBS.variants("generate_future").items():

    rule:
        """Read the maps of a future into a landscape for each stage. Here the case is the future's folder."""
        name:
            each_name
        input:
            unpack(JOBS.planned("generate_future", "start", "draw", "clearing", "land")),
        output:
            [update(f"{CASE}/stage-{at}.nc") for at in range(len(each_step.outputs))],
        log:
            f"{LOGS}/generate_future/{{case}}.log",
        wildcard_constraints:
            **JOBS.cases("generate_future", each_step.variant),
        resources:
            **MACHINE.small,
        run:
            JOBS.perform(input, output, threads, resources)
