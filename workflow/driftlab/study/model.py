"""The top level of a study."""

import re
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from driftlab.study.accuracy import Accuracy
from driftlab.study.base import Count, InputFile, Positive, Section, expanded, listed, plain_path, switch
from driftlab.study.benchmarks.section import Benchmarks
from driftlab.study.experiment import Experiment
from driftlab.study.validation import Validation

NAME = r"\w[\w.\-]{0,99}"


def _name(name: str) -> str:
    if not re.fullmatch(NAME, name):
        raise ValueError("names a folder, so use up to 100 letters, digits, '_', '-' and '.', a letter first")
    return name


def _folder(path: str) -> str:
    if not path.strip():
        raise ValueError("should be a folder's path")
    expanded(path)
    return plain_path(path)


def _bare(value: Any) -> Any:
    value = switch(value)
    return {} if value is True else None if value is False else value


def _text(value: Any) -> Any:
    # YAML reads a title such as `2020` as a number.
    return "" if value is None else value if isinstance(value, dict | list) else str(value)


Text = Annotated[str, BeforeValidator(_text)]
Name = Annotated[str, BeforeValidator(str), AfterValidator(_name)]
Word = Annotated[str, Field(pattern=r"^[\w.,:@+\-]+$")]


class Figures(Section):
    """How figures are drawn. Changing these simulates nothing."""

    dpi: Annotated[Count, Field(ge=30, le=1200)] = 150
    """Dots per inch of the PNG files."""
    context: Literal["paper", "notebook", "talk", "poster"] = "notebook"
    """Seaborn's scale for text and lines."""
    style: Literal["ticks", "white", "whitegrid", "darkgrid"] = "ticks"
    """Seaborn's style for axes."""
    interval: Annotated[Positive, Field(le=100)] = 95.0
    """The level of error bars and bands, in per cent."""
    error_bars: Literal["confidence", "replicates"] = "confidence"
    """They are the mean's `confidence` interval, or cover the central `replicates`. The second is the default
    where `interval` is given."""

    @model_validator(mode="before")
    @classmethod
    def _interval_alone_is_of_replicates(cls, keys: Any) -> Any:
        return {"error_bars": "replicates", **keys} if isinstance(keys, dict) and "interval" in keys else keys

    @model_validator(mode="after")
    def _bars_end(self) -> Self:
        if self.error_bars == "confidence" and self.interval == 100:
            raise ValueError("a confidence interval of 100% has no ends; lower `interval`")
        return self


class Cluster(Section):
    """What jobs ask of Slurm, with `--profile slurm`."""

    account: Word | None = None
    """The account to charge."""
    partition: Word | None = None
    """The partition for all jobs."""
    gpu_partition: Word | None = None
    """The partition for jobs that use a GPU, if that is another."""
    gpus: Literal[0, 1] | None = None
    """GPUs for each simulation job. The default is 1 with `backend: cuda`, and otherwise 0."""
    gpu_model: Word | None = None
    """The kind of GPU, as Slurm names it."""
    threads: Count = 8
    """The most CPU cores for a job."""
    max_minutes: Count = 1440
    """The longest time to ask for. A job that runs out of time resumes from its checkpoint."""


class Study(Section):
    """The top level of a study file."""

    title: Text = "A driftlab study"
    """The report's heading."""
    question: Text = ""
    """What the study asks. It opens the report."""
    backend: Literal["auto", "cuda", "cpu"] = "auto"
    """Where kernels run. `cuda` with no GPU is an error."""
    results: Annotated[str, AfterValidator(_folder)] = "results"
    """The output folder, relative to the working folder."""
    inputs: str = "."
    """The folder that input paths start from, relative to the study file."""
    memory_gb: Positive | None = None
    """Memory for a simulation's lineages. Larger samples are streamed. It changes no result."""
    experiments: dict[Name, Experiment] = {}
    """The experiments, by name."""
    validation: Annotated[Validation | None, BeforeValidator(_bare)] = None
    """Checks of the engines against exact theory."""
    accuracy: Annotated[Accuracy | None, BeforeValidator(_bare)] = None
    """Checks of the device's arithmetic."""
    benchmarks: Annotated[Benchmarks | None, BeforeValidator(_bare)] = None
    """Timings of the kernels beside their rivals."""
    figures: Figures = Figures()
    """How figures are drawn."""
    cluster: Cluster = Cluster()
    """What jobs ask of Slurm."""
    rules: Annotated[list[InputFile], BeforeValidator(listed)] = []
    """Your own `.smk` files. The outputs of their rules join `all` and the report."""
    extra: dict[str, Any] = {}
    """Free settings for those rules."""
