"""What Chromium makes of a page."""

import html
import json
import os
import re
import shutil
import subprocess

import pytest

HEIGHT = 800
FLAGS = (
    "--headless --disable-gpu --disable-quic --no-first-run --disable-background-networking "
    "--disable-component-update --disable-sync --allow-file-access-from-files --dump-dom"
)
# A frame can be narrower than Chromium lets a window be.
FRAME = """<!DOCTYPE html><meta charset="utf-8"><output></output>
<script>
function look(page) {
  const all = (selector) => [...page.querySelectorAll(selector)];
  const seen = {
    title: page.title,
    sections: all("section").sort((a, b) => a.offsetTop - b.offsetTop).map((each) => each.id),
    answerTop: page.querySelector("#answer li").offsetTop,
    deadLinks: all("a").map((link) => link.hash).filter((hash) => !page.querySelector(hash)),
    pageWidth: page.documentElement.scrollWidth,
    pictures: all("img").filter((img) => img.naturalWidth && img.checkVisibility()).map((img) => img.width),
    text: page.body.innerText,
  };
  all("details:not([open]) > summary").forEach((each) => each.click());
  seen.unfoldedWidth = page.documentElement.scrollWidth;
  seen.unfoldedText = page.body.innerText;
  document.querySelector("output").textContent = JSON.stringify(seen);
}
</script>
<iframe src="report.html" width="%d" height="%d" onload="look(this.contentDocument)"></iframe>
"""


def look_at(report, width, folder):
    """The page is copied alone into the folder, so it has no other file to lean on."""
    if not (program := shutil.which("chromium")):
        pytest.skip("needs chromium on the PATH")
    shutil.copy(report, folder / "report.html")
    (folder / "frame.html").write_text(FRAME % (width, HEIGHT), "utf-8")
    command = [
        program,
        *FLAGS.split(),
        f"--user-data-dir={folder / 'profile'}",
        (folder / "frame.html").as_uri(),
    ]
    command += ["--no-sandbox"] * (os.geteuid() == 0)  # as root it starts no other way
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=120, check=True)
    return json.loads(html.unescape(re.search("<output>(.*?)</output>", done.stdout, re.DOTALL)[1]))
