"""The outputs of a user's own rules."""

import os
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from snakemake.io import get_flag_value, is_flagged

from driftlab.report import PICTURES
from driftlab.runtime.errors import InputError, exit_on_mistake
from driftlab.study.benchmarks.section import SUITES


@dataclass
class Own:
    benchmarks: str  # the folder for this machine's times
    captions: dict[str, str] = field(default_factory=dict)  # of each file that joins `all`
    pictures: dict[str, list[str]] = field(default_factory=dict)  # the inputs of each, for `figures`
    suites: dict[str, str] = field(default_factory=dict)  # the file of each suite that they time
    logs: list[str] = field(default_factory=list)  # with their wildcards

    def benchmark_file(self, suite: str) -> str:
        """The output for a user's rule that times a suite of its own, which then joins the summary."""
        with exit_on_mistake():
            if not re.fullmatch(r"\w[\w\-]*", suite) or suite in SUITES:
                raise InputError(
                    f"benchmark_file({suite!r}): use a word that is not the name of a built-in suite"
                )
        return self.suites.setdefault(suite, f"{self.benchmarks}/{suite}.nc")

    def of_target(self, name: str) -> list[str]:
        """The files that join one of driftlab's targets."""
        if name == "all":
            return list(dict.fromkeys([*self.captions, *self.suites.values()]))
        if name == "figures":
            return [path for path, inputs in self.pictures.items() if all(map(os.path.exists, inputs))]
        return list(self.suites.values()) if name == "benchmarks" else []

    def add(self, rules: Iterable[Any]) -> None:
        rules = list(rules)
        self.logs += [str(path) for rule in rules for path in rule.log]
        for rule in (rule for rule in rules if not rule.has_wildcards()):
            if not rule.output:  # a target, which names what rules with wildcards should make
                self.captions |= {
                    str(path): rule.docstring or "" for path in rule.input if not callable(path)
                }
            for output in rule.output:
                if not any(is_flagged(output, flag) for flag in ("temp", "pipe", "service")):
                    self.captions[str(output)] = _caption(rule, output)
                    if Path(output).suffix in PICTURES and not any(map(callable, rule.input)):
                        self.pictures[str(output)] = list(map(str, rule.input))


def _caption(rule: Any, output: Any) -> str:
    """The caption that `report()` names, or else the rule's docstring."""
    marked = get_flag_value(output, "report")
    return Path(str(marked.caption)).read_text("utf-8") if marked and marked.caption else rule.docstring or ""
