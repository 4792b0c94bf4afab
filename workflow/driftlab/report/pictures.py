"""Pictures, taken into the page with their captions."""

import base64
import contextlib
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from PIL import Image

from driftlab.figures import style
from driftlab.figures.captions import caption
from driftlab.report import PICTURES

PIXELS_PER_INCH = 90  # all figures are shown at this scale, whatever their dpi, if the page is wide enough


@dataclass(frozen=True)
class Picture:
    name: str
    finding: str
    caption: str
    source: str
    width: int | None  # in CSS pixels


def picture(file: Path, caption: str, name: str, finding: str = "") -> Picture:
    source = f"data:{PICTURES[file.suffix]};base64,{base64.b64encode(file.read_bytes()).decode()}"
    facts = _facts(file)
    dpi = facts.get("dpi", [0])[0]  # an SVG file, or a picture that states none, keeps its own size
    width = round(facts["width"] / dpi * PIXELS_PER_INCH) if dpi else None
    return Picture(name, finding, caption.strip(), source, width)


def figures(results: str, names: list[str], folder: str) -> dict[str, Picture | str]:
    """Those of this folder that are stored, by their names within it. A single point is put in words."""
    found: dict[str, Picture | str] = {}
    for name in (name for name in names if name.startswith(f"{folder}/")):
        if (file := Path(results, "figures", f"{name}.png")).exists():
            facts, key = _facts(file), name.removeprefix(f"{folder}/")
            finding = facts.get(style.FINDING, "")
            in_words = finding and style.SINGLE_POINTS in facts
            found[key] = (
                finding if in_words else picture(file, caption(file.stem), f"figures/{name}.png", finding)
            )
    return found


def _facts(file: Path) -> dict[Any, Any]:
    with contextlib.suppress(OSError), Image.open(file) as image:
        return image.info | {"width": image.width}
    return {}
