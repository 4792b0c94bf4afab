"""Every warning behind the stored results, once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import xarray as xr

from driftlab.fit import wording
from driftlab.forecast import specks
from driftlab.report.diversity import NET_LOSS
from driftlab.runtime import logs
from driftlab.simulation.replicates import CONFIDENCE, drawn_keys, fewest_for
from driftlab.study.names import listing, name_of

Caution = tuple[str, str]  # the experiment that it is about or "", and its text


def of_results(name: str, results: Mapping[str, xr.Dataset]) -> Iterator[Caution]:
    """Those that an experiment's files hold, which are given by their stems."""
    texts: list[str | None] = []
    if "fit" in results:
        texts += wording.warnings_of(results["fit"])
    if "forecast" in results:
        texts += [specks.warning(results["forecast"]), results["forecast"].attrs.get("comment")]
    if "loss" in results:
        texts += [NET_LOSS, results["loss"].attrs["comment"] * int(results["loss"].attrs.get("sampled", 1))]
    if "summary" in results and (drawn := drawn_keys(results["summary"])):
        keys, count = (
            listing(name_of(key, brief=True) for key in drawn),
            results["summary"].sizes["replicate"],
        )
        texts.append(
            f"Each replicate takes {keys} from one draw of a posterior, and shares any doubt about that fit."
        )
        if count < (fewest := fewest_for(CONFIDENCE)):
            texts.append(
                f"With only {count} draws of the posterior, no {CONFIDENCE:.0%} interval can be given; raise "
                f"`replicates` to {fewest} or more."
            )
        texts.append(results["summary"].attrs.get("misfit"))
    texts += [each.attrs.get("approximation") for each in results.values()]
    return ((name, text) for text in texts if text)


def of_steps(results: str, files: Mapping[str, str], experiments: Sequence[str]) -> Iterator[Caution]:
    """From the log `files`, by the name of each step. A log stands until its step runs again."""
    for step, file in files.items():
        about = [part for part in step.split("/")[1:2] if part in experiments]
        yield from (("".join(about), text) for text in logs.warnings_in(f"{results}/{file}"))


def of_rules(patterns: Iterable[str]) -> Iterator[Caution]:
    """From the logs of the user's rules, whose names may have wildcards."""
    for pattern in patterns:
        from snakemake.utils import listfiles  # it is slow to import

        for path in sorted(path for path, _ in listfiles(pattern)):
            yield from (("", text) for text in logs.warnings_in(path))


def merged(cautions: Iterable[Caution], experiments: Sequence[str]) -> dict[str, list[str]]:
    """Each text, with the experiments that it is about."""
    found: dict[str, list[str]] = defaultdict(list)
    for about, text in cautions:
        start, _, rest = text.partition(": ")
        if start.startswith("experiment ") and (name := start.removeprefix("experiment ")) in experiments:
            about, text = name, rest
        found[text] += [about] * (about not in ["", *found[text]])
    return dict(found)
