"""The look that all figures share."""

import os
import re
from collections.abc import Iterable, Mapping
from contextlib import AbstractContextManager
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import matplotlib.rcsetup
import numpy as np
import seaborn as sns
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from driftlab.runtime.errors import InputError
from driftlab.runtime.files import PathLike, atomic

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#999999"]
COLOUR_MAP = "viridis"
PDF_FONTS = 42  # TrueType, whose text can be edited
FINDING = "Description"  # the text of a PNG file that holds its figure's label
SINGLE_POINTS = "Comment"  # one that it has if no panel shows more than a point
VERDICTS = {"pass": PALETTE[0], "fail": PALETTE[1], "not run": PALETTE[7]}


def _parameters(settings: Mapping[str, Any]) -> dict[Any, Any]:
    return {
        **sns.plotting_context(settings["context"]),
        **sns.axes_style(settings["style"]),
        "axes.prop_cycle": matplotlib.rcsetup.cycler(color=PALETTE),
        "axes.spines.top": False,
        "axes.spines.right": False,
        "figure.constrained_layout.use": True,
        "figure.dpi": settings["dpi"],
        "font.family": "DejaVu Sans",  # it comes with matplotlib, and has Greek letters and powers of ten
        "image.cmap": COLOUR_MAP,
        "legend.frameon": False,
        "pdf.fonttype": PDF_FONTS,
    }


def use(settings: Mapping[str, Any]) -> None:
    """Give all further figures the look of a study's, and plot them without a screen.

    Args:
        settings: The study's `figures` section, which a rule has as `FIGURE_SETTINGS`.

    Example:
        >>> use({"dpi": 150, "context": "paper", "style": "ticks"})
    """
    matplotlib.use("agg")
    matplotlib.rcParams.update(_parameters(settings))


def temporarily(settings: Mapping[str, Any]) -> AbstractContextManager[None]:
    """As `use`, but a notebook keeps its back end, and gets its own look back."""
    return matplotlib.rc_context(_parameters(settings))


def literal(text: object) -> str:
    """Users' text as a label.

    matplotlib would read a formula between dollar signs, and leave a leading underscore out of a legend.
    """
    return re.sub("^_", "\N{ZERO WIDTH SPACE}_", str(text)).replace("$", r"\$")


def _is_one_point(axes: Axes) -> bool:
    return len(axes.lines) == 1 and np.size(axes.lines[0].get_xdata()) == 1 and not axes.images


def save(figure: Figure, paths: PathLike | Iterable[PathLike]) -> None:
    """Write a figure, and close it.

    Args:
        figure: A matplotlib `Figure`.
        paths: One or more. Those without a picture's suffix are passed over, so a rule's whole output will
            do.

    Example:
        >>> save(summary["richness"].to_series().plot().figure, ["richness.png", "richness.pdf"])
    """
    given = [Path(path) for path in ([paths] if isinstance(paths, str | os.PathLike) else paths)]
    pictures = [path for path in given if path.suffix[1:].lower() in figure.canvas.get_supported_filetypes()]
    if not pictures:
        raise InputError(f"none of {', '.join(map(str, given))} is a picture; end one in .png, .pdf or .svg")
    # Laid out once for all formats, since that takes longer than drawing.
    figure.draw_without_rendering()
    box = figure.get_tightbbox().padded(matplotlib.rcParams["savefig.pad_inches"])
    single = "a single point" if all(map(_is_one_point, figure.axes)) else None
    texts = {FINDING: figure.get_label() or None, SINGLE_POINTS: single}
    metadata = {".pdf": {"CreationDate": None}, ".png": texts}
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        for path in pictures:
            with atomic(path) as temporary:
                figure.savefig(temporary, bbox_inches=box, metadata=metadata.get(path.suffix))
    plt.close(figure)
