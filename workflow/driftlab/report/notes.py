"""Every warning behind the stored results, and what was read from each file, once."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence

import xarray as xr

from driftlab.fit import wording
from driftlab.forecast import specks
from driftlab.plan.ledger import Ledger
from driftlab.report.diversity import NET_LOSS
from driftlab.runtime import artefacts, logs
from driftlab.simulation.replicates import CONFIDENCE, drawn_keys, fewest_for
from driftlab.study.names import listing, name_of

Note = tuple[str, str]  # the experiment that it is about or "", and its text


def of_results(name: str, results: Mapping[str, xr.Dataset]) -> Iterator[Note]:
    """Those that an experiment's files hold, which are given by their stems."""
    texts: list[str | None] = []
    if "fit" in results:
        texts += wording.warnings_of(results["fit"])
    if "forecast" in results:
        texts += [specks.warning(results["forecast"]), results["forecast"].attrs.get("comment")]
    if "loss" in results:
        texts.append(NET_LOSS)
        if results["loss"].attrs.get("sampled", 1):
            texts.append(results["loss"].attrs["comment"])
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
    texts += [each.attrs.get(key) for each in results.values() for key in ("approximation", "cut_by_region")]
    texts += [text for each in results.values() for text in artefacts.warnings_in(each.attrs)]
    return ((name, text) for text in texts if text)


def of_steps(results: str, steps: Mapping[str, str], kind: str) -> Iterator[Note]:
    """The notes of a kind, `warnings` or `read`, in these steps' records. Each comes with its experiment."""
    ledger = Ledger(results, {})
    for name, experiment in steps.items():
        texts = ledger.record(name).get(kind)
        if texts is None and kind == "warnings":  # release 0.1 kept them only in the log
            texts = logs.warnings_in(ledger.path(f"logs/{name}.log"))
        yield from ((experiment, text) for text in texts or [])


def of_rules(patterns: Iterable[str]) -> Iterator[Note]:
    """From the logs of the user's rules, whose names may have wildcards."""
    for pattern in patterns:
        from snakemake.utils import listfiles  # it is slow to import

        for path in sorted(path for path, _ in listfiles(pattern)):
            yield from (("", text) for text in logs.warnings_in(path))


def merged(notes: Iterable[Note], experiments: Sequence[str]) -> dict[str, list[str]]:
    """Each text, with the experiments that it is about."""
    found: dict[str, list[str]] = defaultdict(list)
    for about, text in notes:
        start, _, rest = text.partition(": ")
        if start.startswith("experiment ") and (name := start.removeprefix("experiment ")) in experiments:
            about, text = name, rest
        if about not in found[text] and about:
            found[text].append(about)
    return dict(found)
