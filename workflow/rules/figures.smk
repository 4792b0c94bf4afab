"""How plot rules name their outputs."""


def figure(name):
    """A plot rule's outputs for results/figures/NAME, with the caption of that file name in workflow/report."""
    caption = locations.CAPTIONS / f"{Path(name).name}.rst"
    png = report(f"{RESULTS}/figures/{name}.png", caption=str(caption), category=name.split("/")[0])
    return [png, f"{RESULTS}/figures/{name}.pdf"]


def show(stage, names, drawn_from):
    """Add figures to a stage's target, to `figures` and to the report."""
    for name in names:
        FIGURES[name] = list(drawn_from)
        TARGETS[stage] += [f"{RESULTS}/figures/{name}.{suffix}" for suffix in ("png", "pdf")]
