"""The steps in which the product checks and times itself."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

from driftlab.plan.figures import figure
from driftlab.plan.step import Reads, Scratch, Staged, Step, Writes
from driftlab.study.accuracy import USUAL_WORST_CASES, Accuracy
from driftlab.study.base import expanded
from driftlab.study.benchmarks.section import Benchmarks
from driftlab.study.load import StudyFile
from driftlab.study.model import Study
from driftlab.study.validation import GROUPS, Validation


def _tables(stage: str) -> dict[str, Writes]:
    return {"netcdf": Writes(f"{stage}/summary.nc"), "csv": Writes(f"{stage}/summary.csv")}


def validation(study: Study, machine: str) -> Staged:
    section = study.validation or Validation()
    published = {
        name: each.published.model_dump() for name, each in study.experiments.items() if each.published
    }
    # A study that only cites published results is checked against those alone.
    groups = GROUPS[section.suite] if study.validation or not published else []
    for group in groups:
        settings = section.model_dump(include={"replicates", "seed"})
        path = Writes(f"validation/groups/{group}.nc")
        given = {"group": group, "settings": settings, "backend": study.backend, "path": path}
        yield None, Step("check_engine", {"group": group}, given, settings, machine=machine)
    arguments = {
        "groups": [Reads(f"validation/groups/{group}.nc") for group in groups],
        "experiments": [Reads(f"experiments/{name}/summary.nc") for name in published],
        "settings": section.model_dump(),
        "published": published,
        **_tables("validation"),
    }
    settings = section.model_dump(exclude_defaults=True) | {"published": published}
    yield "validation", Step("judge_validation", {}, arguments, settings)
    stems = ["verdicts", "theory_curves"] if groups else []
    for stem in [*stems, "published_richness"] if published else stems:
        yield "validation", figure(f"validation/{stem}", "validation", ["summary"], study.figures)


def accuracy_files(loaded: StudyFile) -> dict[str, str]:
    """The user's files, by their keys."""
    section = loaded.study.accuracy or Accuracy()
    table = loaded.inputs / expanded(section.worst_cases or USUAL_WORST_CASES)
    files = {f"own.{name}.file": each.file for name, each in section.own.items()}
    files |= {"worst_cases": str(table)} if section.worst_cases or table.is_file() else {}
    return files


def accuracy(loaded: StudyFile, machine: str, results: str) -> Staged:
    """Each machine keeps its own file, and the summaries join them."""
    study, section = loaded.study, loaded.study.accuracy or Accuracy()
    files = accuracy_files(loaded)
    here = f"accuracy/machines/{machine}.nc"
    given = {"given": section.model_dump(), "asked": study.backend, "files": files, "output": Writes(here)}
    settings, read = section.model_dump(exclude_defaults=True), list(files.values())
    yield None, Step("measure_accuracy", {"machine": machine}, given, settings, machine=machine, files=read)
    others = [each for each in _stored(results, "accuracy/machines/[!.]*.nc") if each != here]
    arguments = {
        "files": [Reads(here), *map(Scratch, others)],
        "worst_cases": Writes("accuracy/worst_cases.nc"),
        **_tables("accuracy"),
    }
    yield "accuracy", Step("summarise_accuracy", {}, arguments, watches=[here, *others])
    for stem in ("error_bounds", "error_distribution", "edge_cases", "worst_cases"):
        yield "accuracy", figure(f"accuracy/{stem}", "accuracy", ["summary", "worst_cases"], study.figures)


def benchmarks(study: Study, machine: str, results: str, own_suites: Sequence[str]) -> Staged:
    section = study.benchmarks or Benchmarks()
    suites, limits = section.suites(), section.limits.model_dump()
    tuned = [name for name, suite in suites.items() if suite.TUNED]
    for name, suite in suites.items():
        wildcards = {"machine": machine, "suite": name}
        common: dict[str, Any] = {"suite": name, "backend": study.backend}
        tuning = f"tuning/{machine}/{name}.nc"
        if suite.TUNED:
            arguments = common | {"path": Writes(tuning), "store": Scratch("tuning/winners")}
            arguments["settings"] = suite.model_dump(exclude=suite.IGNORED_BY_TUNING)
            settings = suite.model_dump(exclude=suite.IGNORED_BY_TUNING, exclude_defaults=True)
            yield None, Step("tune_suite", wildcards, arguments, settings, machine=machine)
        path = Writes(f"benchmarks/{machine}/{name}.nc")
        arguments = common | {"settings": suite.model_dump(), "limits": limits, "path": path}
        settings = suite.model_dump(exclude_defaults=True)
        settings["limits"] = section.limits.model_dump(exclude_defaults=True)
        yield None, Step("time_suite", wildcards, arguments, settings, machine=machine, watches=[tuning])
    yield "tune", _times("tuning", machine, results, tuned, [])
    yield "benchmarks", _times("benchmarks", machine, results, list(suites), own_suites)
    for name in tuned:
        yield "tune", figure(f"tuning/{name}/tuning_times", "tuning", ["summary"], study.figures, suite=name)
    stems = [stem for suite in suites.values() for stem in suite.FIGURES]
    bare = [stem for suite in suites.values() for stem in suite.bare_figures()]
    if not own_suites:
        bare.append("own_benchmarks")
    for stem in [*stems, "own_benchmarks"]:
        stage = None if stem in bare else "benchmarks"
        yield stage, figure(f"benchmarks/{stem}", "benchmarks", ["summary"], study.figures)


def _times(kind: str, machine: str, results: str, suites: Sequence[str], own: Sequence[str]) -> Step:
    """The summary of this machine's times, the user's own suites, and other machines' files of both."""
    here = [Reads(f"{kind}/{machine}/{suite}.nc") for suite in suites]
    others = [f"{kind}/{machine}/{suite}.nc" for suite in dict.fromkeys(own)] + [
        each
        for each in _stored(results, f"{kind}/*/*.nc")
        if Path(each).parent.name != machine and Path(each).stem in (*suites, *own)
    ]
    arguments = {"files": [*here, *map(Scratch, others)], "kind": kind, **_tables(kind)}
    return Step("summarise_times", {"kind": kind}, arguments, watches=[*here, *others])


def _stored(results: str, pattern: str) -> list[str]:
    return sorted(file.relative_to(results).as_posix() for file in Path(results).glob(pattern))
