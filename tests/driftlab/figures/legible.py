"""Whether a figure can be read."""

import itertools

from matplotlib.text import Text


def texts_of(figure):
    """Those that a figure, once laid out, draws. That leaves out ticks beyond an axis's ends."""
    figure.set_layout_engine("none")
    drawn, draw = [], Text.draw

    def noting(text, renderer):
        if text.get_visible() and text.get_text().strip():
            drawn.append(text)
        draw(text, renderer)

    Text.draw = noting
    try:
        figure.draw_without_rendering()
    finally:
        Text.draw = draw
    return list(dict.fromkeys(drawn))


def collisions(texts):
    """The pairs of texts that lie on each other, other than a title and the letter in its indent."""
    boxes = {text: text.get_window_extent().padded(-text.figure.dpi / 100) for text in texts}
    return [
        (one.get_text(), other.get_text())
        for one, other in itertools.combinations(boxes, 2)
        if boxes[one].overlaps(boxes[other])
        and getattr(one, "xycoords", None) is not other
        and getattr(other, "xycoords", None) is not one
    ]


def shows(texts, name):
    """Whether some text has all of the name, wherever its lines are broken."""
    return any("".join(name.split()) in "".join(text.get_text().split()) for text in texts)
