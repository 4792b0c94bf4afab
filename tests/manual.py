"""The manual's pages, and the code and commands that they show."""

import re

from driftlab.runtime.locations import ROOT

PAGES = [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
TUTORIALS = [page for page in PAGES if page.read_text("utf-8").startswith("# Tutorial")]
FENCED = re.compile(r"^```(\w*)\n(.*?)^```", re.M | re.S)


def blocks(page, language):
    return [code for kind, code in FENCED.findall((ROOT / page).read_text("utf-8")) if kind == language]


def execute(page, **names):
    """Run a page's Python blocks one after another, and return the names that they leave."""
    for block in blocks(page, "python"):
        exec(block, names)
    return names


def commands(text):
    """The lines of blocks that are marked `sh`, not marked, or indented, without their comments."""
    code = [code for kind, code in FENCED.findall(text) if kind in ("sh", "")]
    code += re.findall(r"(?<=\n\n)(?:    .*\n)+", FENCED.sub("", text))
    lines = "".join(code).replace("\\\n", " ").splitlines()
    return [re.sub(r"\s+#.*", "", line).strip() for line in lines if line.strip()]


def mentions(text):
    """The commands that stand within sentences and tables."""
    spans = re.findall(r"`([^`]+)`", FENCED.sub("", text))
    return [
        " ".join(span.split())
        for span in spans
        if re.match(r"(driftlab|snakemake|make|pip|python3?)\s", span)
    ]
