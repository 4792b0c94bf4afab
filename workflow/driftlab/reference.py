"""The manual's pages of commands and of the API, from their help texts and docstrings.

`make reference` writes them, and the page of keys that `driftlab.study.reference` gives.
"""

import argparse
import importlib
import inspect
import operator
import re
import textwrap
from typing import Any

from driftlab import cli, plot
from driftlab.runtime import locations
from driftlab.study import reference as keys
from driftlab.study.names import capital

COMMANDS = """\
# Commands

<!-- `make reference` writes this page from the help texts in workflow/driftlab/cli.py. -->

Each command takes `--help`, and `driftlab --version` gives the release. [Running a study](running.md) has the
targets.
"""
API = """\
# Python API

<!-- `make reference` writes this page from the docstrings of what workflow/driftlab/reference.py lists. -->

These names stay in every release. [The tutorial](python.md) shows the first few at work, and
[extending driftlab](extending.md) those for your own scripts. Each example may use names from those above it.
"""
PUBLIC = {
    "driftlab": ["run_experiment", "open_results", "simulate", "tree_sequences", "InputError"],
    "driftlab.plot": [],
    "driftlab.community": ["communities", "Community"],
    "driftlab.tracing.event_log": ["runs"],
    "driftlab.jobs": ["job"],
    "driftlab.artefacts": ["read", "provenance", "derived", "write", "write_csv"],
    "driftlab.figures.style": ["use", "save"],
    "driftlab.benchmarking.harness": [
        "recording",
        *(f"Bench.{method}" for method in ("time", "add", "not_run", "published", "rounds")),
    ],
    "driftkernels.partition": ["partition", "two_way", "three_way"],
    "driftkernels.search": ["nearest", "within", "count_within", "Index"],
}


def commands() -> str:
    # argparse has no public way to list what a parser takes.
    (listed,) = (each for each in cli.parser()._actions if isinstance(each, argparse._SubParsersAction))
    parts = [COMMANDS]
    for entry in listed._choices_actions:
        command = listed.choices[entry.dest]
        usage = " ".join(command.format_usage().replace("[-h]", "").split()[1:])
        parts += [f"## driftlab {entry.dest}\n", f"`{usage}`\n", f"{capital(str(entry.help))}.\n"]
        if rows := [_argument(each) for each in command._actions if each.help and each.dest != "help"]:
            parts.append("\n".join(["| argument | meaning |", "| --- | --- |", *rows, ""]))
    return "\n".join(parts)


def _argument(action: argparse.Action) -> str:
    value = "..." if action.nargs == argparse.REMAINDER else action.metavar or action.dest.upper()
    name = " ".join([*action.option_strings, *([] if action.nargs == 0 else [str(value)])])
    return f"| `{name}` | {(action.help or '') % vars(action)} |"


def api() -> str:
    parts = [API]
    for name, members in PUBLIC.items():
        module = importlib.import_module(name)
        parts.append(f"## {name}\n")
        if module is plot:
            parts += [f"{inspect.getdoc(plot)}\n", ", ".join(f"`{each}`" for each in dir(plot)) + "\n"]
        for member in members:
            found = operator.attrgetter(member)(module)
            parts += [f"### {member}\n", *_call(member.rpartition(".")[2], found), _markdown(found.__doc__)]
    return "\n".join(parts)


def _markdown(docstring: str) -> str:
    """From a docstring with the sections Args, Returns and Example."""
    summary, *rest = re.split(r"\n\n(Args|Returns|Example):\n", inspect.cleandoc(docstring))
    parts = [summary]
    for title, text in zip(rest[::2], map(textwrap.dedent, rest[1::2]), strict=True):
        if title == "Args":
            parts.append(re.sub(r"^(\w+):", r"- `\1`:", text, flags=re.MULTILINE))
        elif title == "Returns":
            parts.append(f"**Returns:** {text}")
        else:
            parts.append(f"```pycon\n{text}\n```")
    return "\n\n".join(parts) + "\n"


def _call(name: str, function: Any) -> list[str]:
    """Without annotations, whose text differs between versions of Python."""
    if inspect.isclass(function) and issubclass(function, Exception):
        return []
    parameters = [
        each.replace(annotation=each.empty)
        for each in inspect.signature(function).parameters.values()
        if each.name != "self"
    ]
    return [f"`{name}{inspect.Signature(parameters)}`\n"]


def files() -> dict[str, str]:
    return keys.files() | {"docs/commands.md": commands(), "docs/api.md": api()}


if __name__ == "__main__":
    for name, text in files().items():
        (locations.ROOT / name).write_text(text, "utf-8")
