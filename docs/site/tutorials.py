"""A Sphinx extension that follows each tutorial in an empty folder, and shows what comes of it.

The pages stay plain Markdown. In one whose title starts with "Tutorial":

- `sh` and `python` blocks are run in order, and what they print follows them. As in a notebook, so does the
  value of a last expression. A block that fails stops the build.
- A `yaml` block whose first line is `# PATH` is that file.
- `<!-- show PATH -->` shows a picture or a study that they made, or links to a report.
"""

import ast
import contextlib
import io
import logging
import os
import re
import shutil
import subprocess
import sysconfig
from pathlib import Path
from typing import Any

from matplotlib.figure import Figure
from sphinx.application import Sphinx
from sphinx.errors import ExtensionError

from driftlab.runtime.locations import ROOT

STEP = re.compile(
    r"^```(?P<language>sh|python|yaml)\n(?P<code>.*?)^```$"
    r"|^<!-- show (?P<shown>\S+) -->$",
    re.M | re.S,
)


class Reader:
    """Does as the page says, in the working folder."""

    def __init__(self, sources: Path) -> None:
        self.sources = sources
        self.names: dict[str, Any] = {}

    def follow(self, step: re.Match[str]) -> str:
        if step["shown"]:
            return self.shown(Path(step["shown"]))
        return f"{step[0]}\n\n{getattr(self, step['language'])(step['code'])}"

    def sh(self, code: str) -> str:
        env = os.environ | {"PATH": os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])}
        done = subprocess.run(
            ["bash", "-ec", code], env=env, stdout=subprocess.PIPE, stderr=subprocess.STDOUT
        )
        printed = re.sub(r".*\r", "", done.stdout.decode())  # a progress bar writes over itself
        if done.returncode:
            raise ExtensionError(f"a tutorial's commands failed:\n{code}\n{printed}")
        return _printed(printed)

    def python(self, code: str) -> str:
        *body, last = ast.parse(code).body
        with contextlib.redirect_stdout(io.StringIO()) as printed:
            logging.basicConfig(stream=printed, level="WARNING", format="%(message)s", force=True)
            exec(compile(ast.Module(body, []), "tutorial", "exec"), self.names)
            value = (eval if isinstance(last, ast.Expr) else exec)(ast.unparse(last), self.names)
        if isinstance(value, Figure):
            value.savefig(picture := Path(f"figure-{len(list(Path().glob('figure-*')))}.png"), dpi=150)
            return _printed(printed.getvalue()) + self.shown(picture)
        return _printed(printed.getvalue() + repr(value) * (value is not None))

    def yaml(self, code: str) -> str:
        if not (named := re.match(r"# (\S+)\n", code)):
            raise ExtensionError(f"a tutorial's YAML must start with `# PATH`, or nothing runs it:\n{code}")
        Path(named[1]).parent.mkdir(parents=True, exist_ok=True)
        Path(named[1]).write_text(code, "utf-8")
        return ""

    def shown(self, file: Path) -> str:
        link = f"/{file.resolve(strict=True).relative_to(self.sources).as_posix()}"
        if file.suffix == ".png":
            return f"```{{image}} {link}\n:alt: The figure {file.stem}\n:width: 100%\n```\n"
        if file.suffix == ".html":
            return f"[Here is the report]({link}) that these steps wrote.\n"
        return f"```{{literalinclude}} {link}\n:language: {file.suffix[1:]}\n```\n"


def _printed(text: str) -> str:
    text = text.replace(f"{Path.cwd()}/", "").replace(f"{ROOT}/", "").rstrip()
    return f"````{{code-block}} text\n:class: printed\n\n{text}\n````\n" if text else ""


def run_tutorial(app: Sphinx, page: str, source: list[str]) -> None:
    if source[0].startswith("# Tutorial"):
        folder = Path(app.srcdir, "build/tutorials", Path(page).name)
        shutil.rmtree(folder, ignore_errors=True)
        folder.mkdir(parents=True)
        with contextlib.chdir(folder):
            source[0] = STEP.sub(Reader(Path(app.srcdir)).follow, source[0])


def setup(app: Sphinx) -> None:
    app.connect("source-read", run_tutorial)
