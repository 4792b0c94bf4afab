"""The manual's pages, and the code that they show."""

import re

from driftlab.runtime.locations import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    return re.findall(rf"^```{language}\n(.*?)^```", (ROOT / page).read_text("utf-8"), re.M | re.S)


def execute(page, **names):
    """Run a page's Python blocks one after another, and return the names that they leave."""
    for block in blocks(page, "python"):
        exec(block, names)
    return names
