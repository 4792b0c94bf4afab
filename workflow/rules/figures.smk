# How plot rules name their outputs.


def caption_file(name):
    return locations.CAPTIONS / f"{Path(name).name}.rst"


def figure_files(name):
    return [f"{RESULTS}/figures/{name}.{suffix}" for suffix in ("png", "pdf")]


def figure(name):
    """A plot rule's outputs for results/figures/NAME, with the caption of that file name in workflow/report."""
    png, pdf = figure_files(name)
    stage, *within, stem = name.split("/")
    where = {"category": stage, "subcategory": "/".join(within) or None, "labels": {"figure": stem}}
    return [report(png, caption=str(caption_file(name)), **where), pdf]


def show(stage, names, drawn_from):
    """Add figures to a stage's target, to `figures` and to the report."""
    for name in names:
        FIGURES[name] = list(drawn_from)
        TARGETS[stage] += figure_files(name)
