"""Figures of the search suite."""

import pandas as pd
from matplotlib.figure import Figure


def draw(rows: pd.DataFrame) -> dict[str, Figure]:
    return {}
