"""The workflow's figures, as in `driftlab.plot.diversity(tree)`.

Each takes the tree of an experiment, or for validation, accuracy and benchmarks that of a results folder.
Further arguments are the keys of a study's `figures` section.
"""

from collections.abc import Callable
from typing import Any

import matplotlib.pyplot as plt
import xarray as xr
from matplotlib.figure import Figure

from driftlab.figures import catalogue, style
from driftlab.figures.captions import caption
from driftlab.runtime.errors import InputError
from driftlab.study.mistakes import nearest, validated
from driftlab.study.model import Figures


def __dir__() -> list[str]:
    return sorted(catalogue.FIGURES)


def __getattr__(name: str) -> Callable[..., Figure]:
    if name not in catalogue.FIGURES:
        raise AttributeError(f"driftlab has no figure {name!r}; {nearest(name, __dir__())}")

    def plot(tree: xr.DataTree, **settings: Any) -> Figure:
        chosen, top = validated(Figures, settings).model_dump(), _top(tree, catalogue.FIGURES[name].folder)

        def results(node: str) -> xr.Dataset:
            if f"{top.path.rstrip('/')}/{node}" not in top.groups:
                raise InputError(
                    f"the figure `{name}` needs `{node}`, and the tree has: {', '.join(top.children)}"
                )
            return top[node].to_dataset(inherit=True)

        with style.temporarily(chosen):
            years = {"generation_years": _generation_years(top)} if name in catalogue.IN_YEARS else {}
            figure = catalogue.plot(name, results, chosen, **years)
            figure.draw_without_rendering()  # so that it is laid out in the study's look
        plt.close(figure)
        return figure

    plot.__name__, plot.__doc__ = name, caption(name)
    return plot


def _generation_years(experiment: Any) -> float | None:
    """As its forecast or loss has it, if that is the same for all settings."""
    for node in (experiment.children[name] for name in ("forecast", "loss") if name in experiment.children):
        if "years" in node.coords and node["years"].ndim == 1:
            lengths = (node["years"] / node["after"]).dropna("after")
            return lengths[0].item() if lengths.size else None
    return None


def _top(tree: xr.DataTree, folder: str) -> Any:
    """The node of that stage, or of the one experiment, where the tree is that of a whole folder."""
    if folder not in tree.children:
        return tree
    stage = tree.children[folder]
    if folder != "experiments":
        return stage
    if len(stage.children) > 1:
        raise InputError(f"choose one experiment, as in tree['experiments/{next(iter(stage.children))}']")
    return next(iter(stage.children.values()))
