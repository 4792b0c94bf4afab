"""What the sections of all benchmark suites share."""

from typing import Annotated, ClassVar

from pydantic import Field

from driftlab.study.base import Count, Positive, Section, Share


class Limits(Section):
    """When the timing of a case stops."""

    noise: Share = 0.01
    """Stop once the samples' relative standard deviation is below this."""
    seconds: Annotated[Positive, Field(le=3600)] = 0.1
    """Otherwise stop after this long."""
    repeats: Annotated[Count, Field(le=1000)] = 5
    """But take at least this many samples."""


class Suite(Section):
    """A suite's section. Its defaults are the quick subset."""

    FIGURES: ClassVar[tuple[str, ...]] = ()  # the stems of what its figure module draws
    BY_DEFAULT: ClassVar[bool] = True  # whether it runs where no suite is named
    TUNED: ClassVar[bool] = False  # whether its module has `tune`
    IGNORED_BY_TUNING: ClassVar[set[str]] = set()  # keys whose change is no reason to tune again

    def bare_figures(self) -> list[str]:
        """Those that would show a single bar or point at most, and so are drawn only by name."""
        return []
