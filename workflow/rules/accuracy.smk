# The accuracy of this machine's arithmetic. Each machine keeps its own file, and the summaries join them.

from driftlab.study.accuracy import USUAL_WORST_CASES
from driftlab.study.accuracy import Accuracy

ACCURACY = STUDY.accuracy or Accuracy()
QUALIFIED = f"{RESULTS}/accuracy"
ACCURACY_TABLES = {"summary": f"{QUALIFIED}/summary.nc", "worst_cases": f"{QUALIFIED}/worst_cases.nc"}
ACCURACY_FIGURES = {
    stem: f"accuracy/{stem}" for stem in ("error_bounds", "error_distribution", "edge_cases", "worst_cases")
}

if STUDY.accuracy:
    HELD.append("accuracy")
TARGETS["accuracy"] += [f"{QUALIFIED}/summary.nc", f"{QUALIFIED}/summary.csv"]
show("accuracy", ACCURACY_FIGURES.values(), ACCURACY_TABLES.values())


def accuracy_input(key, path):
    if not Path(path).is_file():
        sys.exit(
            f"error: {PLAN.file} has a mistake:\n  accuracy.{key}: there is no file {path}; check the path"
        )
    return str(path)


def published_worst_cases():
    path = PLAN.inputs / Path(ACCURACY.worst_cases or USUAL_WORST_CASES).expanduser()
    return [accuracy_input("worst_cases", path)] if ACCURACY.worst_cases or path.is_file() else []


if COMPUTING:

    rule measure_accuracy:
        """Measure this machine's functions and check its edge cases."""
        input:
            own=[accuracy_input(f"own.{name}.file", each.file) for name, each in ACCURACY.own.items()],
            worst_cases=published_worst_cases(),
        output:
            machine=f"{QUALIFIED}/machines/{MACHINE}.nc",
        log:
            f"{LOGS}/accuracy/machines/{MACHINE}.log",
        # The quick set is mostly compiling, so other jobs may run beside it.
        threads: 1 if ACCURACY == Accuracy() and not GPUS else workflow.cores
        resources:
            **WHOLE_MACHINE,
        params:
            settings=ACCURACY.model_dump(),
            backend=STUDY.backend,
            code=code("driftlab.accuracy.machine"),
        script:
            "../scripts/measure_accuracy.py"

    rule summarise_accuracy:
        """Join the results of every machine."""
        input:
            here=rules.measure_accuracy.output.machine,
            elsewhere=[
                str(file)
                for file in sorted(Path(QUALIFIED).glob("machines/[!.]*.nc"))
                if file.stem != MACHINE
            ],
        output:
            netcdf=ACCURACY_TABLES["summary"],
            csv=f"{QUALIFIED}/summary.csv",
            worst_cases=ACCURACY_TABLES["worst_cases"],
        log:
            f"{LOGS}/accuracy/summary.log",
        params:
            code=code("driftlab.accuracy.results"),
        script:
            "../scripts/summarise_accuracy.py"


rule plot_accuracy:
    """Draw the errors against their bounds, their spread, the edge cases and the published worst cases."""
    input:
        **ACCURACY_TABLES,
    output:
        **{stem: figure(name) for stem, name in ACCURACY_FIGURES.items()},
    log:
        f"{LOGS}/accuracy/figures.log",
    params:
        settings=FIGURE_SETTINGS,
        code=code("driftlab.figures.accuracy"),
    script:
        "../scripts/plot_accuracy.py"
