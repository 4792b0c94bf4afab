"""Sphinx's settings. The site's sources are the README, as its home page, and the pages under docs/."""

import re
import shutil
import sys
from importlib import metadata
from pathlib import Path

from sphinx.application import Sphinx

sys.path.insert(0, str(Path(__file__).parent))

project = html_title = "driftlab"
release = metadata.version("driftlab")
extensions = ["myst_parser", "tutorials"]
root_doc = "README"
include_patterns = ["README.md", "CHANGELOG.md", "CONTRIBUTING.md", "docs/*.md"]
exclude_patterns = [".*", "build", "results"]

myst_enable_extensions = ["html_image"]
myst_heading_anchors = 3
smartquotes = False
highlight_language = "text"

html_theme = "furo"
html_static_path = ["static"]
html_css_files = ["manual.css"]
html_show_copyright = html_show_sphinx = html_copy_source = html_use_index = False


def add_menu(app: Sphinx, page: str, source: list[str]) -> None:
    """The README's table of pages is the menu, so a page that it leaves out fails the build."""
    if page == root_doc:
        for part, links in re.findall(r"^\| (.+) \| (\[.+) \|$", source[0], re.M):
            pages = "\n".join(re.findall(r"\(([\w/-]+)\.md\)", links))
            source[0] += f"\n```{{toctree}}\n:hidden:\n:caption: {part}\n\n{pages}\n```\n"


def add_index(app: Sphinx, error: Exception | None) -> None:
    if not error:
        shutil.copyfile(app.outdir / f"{root_doc}.html", app.outdir / "index.html")


def setup(app: Sphinx) -> None:
    app.connect("source-read", add_menu)
    app.connect("build-finished", add_index)
