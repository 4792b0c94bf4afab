"""The look that all figures share."""

from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.pyplot as plt
import seaborn as sns
from matplotlib.figure import Figure

from driftlab.runtime.files import PathLike, atomic

# Okabe and Ito's colours, which stay distinct under the common kinds of colour blindness.
PALETTE = ["#0072B2", "#D55E00", "#009E73", "#E69F00", "#CC79A7", "#56B4E9", "#000000", "#999999"]
COLOUR_MAP = "viridis"
VERDICTS = {"pass": PALETTE[0], "fail": PALETTE[1], "not run": PALETTE[7]}


def use(settings: Mapping[str, Any]) -> None:
    """Apply a study's `figures` section."""
    matplotlib.use("agg")
    sns.set_theme(
        context=settings["context"],
        style=settings["style"],
        palette=PALETTE,
        rc={
            "axes.spines.top": False,
            "axes.spines.right": False,
            "figure.constrained_layout.use": True,
            "figure.dpi": settings["dpi"],
            "image.cmap": COLOUR_MAP,
            "legend.frameon": False,
            "pdf.fonttype": 42,
        },
    )


def literal(text: object) -> str:
    """Users' text as a label: matplotlib would read what stands between dollar signs as a formula."""
    return str(text).replace("$", r"\$")


def save(figure: Figure, paths: Iterable[PathLike]) -> None:
    """Write a figure to each path, in the format of its suffix, and close it."""
    # Laid out once for all formats, since that takes longer than drawing.
    figure.draw_without_rendering()
    box = figure.get_tightbbox().padded(matplotlib.rcParams["savefig.pad_inches"])
    with matplotlib.rc_context({"figure.constrained_layout.use": False}):
        figure.set_layout_engine(None)
        for path in paths:
            undated = {"CreationDate": None} if Path(path).suffix == ".pdf" else {}
            with atomic(path) as temporary:
                figure.savefig(temporary, bbox_inches=box, metadata=undated)
    plt.close(figure)
