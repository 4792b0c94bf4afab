"""Comparing two benchmark results, case by case."""

from pathlib import Path

import numpy as np
import pandas as pd

from driftlab.benchmarking import results
from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike

EVENT_BLUR = 2e-6  # seconds; a difference of two times involves four CUDA events, each good to about 0.5 us
VERDICTS = ("slower", "faster", "within noise", "only in A", "only in B")


def compare(before: PathLike, after: PathLike, threshold: float = 0.05) -> pd.DataFrame:
    """A verdict on each case in `after`, against the same case in `before`.

    A change counts if the medians differ by more than `threshold` and than the two runs' noise together.
    More samples do not lower that noise, so a long run does not make a machine's drift look like a change.
    """
    if not 0 <= threshold < np.inf:
        raise InputError(f"the threshold is {100 * threshold:g}%; it should be 0 or more")
    a, b = _timed(before), _timed(after)
    keys = list(results.IDENTITY)
    if a.machine.nunique() > 1 and b.machine.nunique() > 1:
        keys.append("machine")
    elif a.machine.nunique() > 1 or b.machine.nunique() > 1:
        shared = set(a.machine) & set(b.machine)
        a, b = a[a.machine.isin(shared)], b[b.machine.isin(shared)]
    pairs = a.merge(b, "outer", keys, suffixes=("_a", "_b"))
    ratio = pairs.seconds_b / pairs.seconds_a
    if ratio.isna().all():
        raise InputError(
            f"{before} and {after} have no timed case in common. To compare two machines, name each one's "
            "folder under results/benchmarks."
        )
    blur = (pairs.clock_a == "events") * EVENT_BLUR / np.fmin(pairs.seconds_a, pairs.seconds_b)
    least = 1 + np.maximum(threshold, np.fmax(blur, pairs.noise_a.fillna(0) + pairs.noise_b.fillna(0)))
    tests = [ratio > least, 1 / ratio > least, ratio.notna(), pairs.seconds_a.notna()]
    pairs = pairs.assign(change=ratio - 1, verdict=np.select(tests, VERDICTS[:-1], VERDICTS[-1]))
    return pairs.assign(noise=least - 1)[[*keys, "seconds_a", "seconds_b", "change", "noise", "verdict"]]


def _timed(path: PathLike) -> pd.DataFrame:
    rows = results.joined(_files(Path(path)))
    return rows[rows.status == "timed"]


def _files(path: Path) -> list[Path]:
    """A file, or the summary in a study's or a results folder, or the suites in a machine's folder."""
    if not path.is_dir():
        if path.suffix == ".csv":
            raise InputError(f"{path} holds no samples; name {path.with_suffix('.nc')} instead")
        return [path]
    summaries = [path / folder / "summary.nc" for folder in ("results/benchmarks", "benchmarks", ".")]
    if files := [file for file in summaries if file.exists()][:1] or sorted(path.glob("[!.]*.nc")):
        return files
    raise InputError(f"{path} holds no benchmark results; `snakemake benchmarks` makes them")


def text(compared: pd.DataFrame) -> str:
    """A line for each case, and a last one that counts the verdicts."""
    shown = compared.iloc[:, :-5].assign(
        A=compared.seconds_a.map(_duration, na_action="ignore"),
        B=compared.seconds_b.map(_duration, na_action="ignore"),
        change=compared.change.map("{:+.1%}".format, na_action="ignore"),
        noise=compared.noise.map("{:.1%}".format),
        verdict=compared.verdict,
    )
    counts = compared.verdict.value_counts()
    tally = ", ".join(f"{counts[verdict]} {verdict}" for verdict in VERDICTS if verdict in counts)
    table = shown.to_string(index=False, na_rep="-")
    return f"{table}\n\nB against A: {tally}. The median change is {compared.change.median():+.1%}."


def _duration(seconds: float) -> str:
    scale, unit = (1, "s") if seconds >= 1 else (1e3, "ms") if seconds >= 1e-3 else (1e6, "us")
    return f"{seconds * scale:.4g} {unit}"
