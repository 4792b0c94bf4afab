"""Maps: cut to what they show, with north up, coordinates and a scale bar."""

import math
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib.pyplot as plt
import numpy as np
import xarray as xr
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Colormap, Normalize
from matplotlib.figure import Figure
from matplotlib.image import AxesImage
from matplotlib.ticker import FuncFormatter, MaxNLocator
from mpl_toolkits.axes_grid1.anchored_artists import AnchoredSizeBar
from scipy.ndimage import gaussian_filter, maximum_filter

from driftlab.figures import layout
from driftlab.maps import projections
from driftlab.maps.grid import Grid
from driftlab.study.names import counted, length, number

MOST_PIXELS = 600  # along a map's side
PROBES = 33  # places along an edge at which its coordinate is worked out
LETTERS_ALONG = 40  # of the ticks' size, along the longer side of a small map
MARGIN, FOOT = 0.03, 0.12  # shares of the longer side; the scale bar lies in the foot
SMOOTHING = 60  # standard deviations in a map's longer side
BARE = "#E9E2D4"


class Sheet:
    """The part of a dataset's `y` and `x` in which anything is `shown`.

    Axes count its cells, so that any grid is drawn alike. `cell_size` serves where it has no georeferencing.
    """

    def __init__(self, dataset: xr.Dataset, shown: np.ndarray, cell_size: float | None = None) -> None:
        self.shown = shown if shown.any() else ~shown
        self.grid = Grid.of(dataset) if "spatial_ref" in dataset.coords else Grid(shown.shape)
        self.first = [0 if self.grid.transform else int(dataset[name][0]) for name in "xy"]
        self.cell_size = None if self.grid.transform else cell_size
        rows, columns = (np.flatnonzero(self.shown.any(axis=axis)) for axis in (1, 0))
        self.left, self.right, self.top, self.bottom = columns[0], columns[-1] + 1, rows[0], rows[-1] + 1
        self.window = np.s_[self.top : self.bottom, self.left : self.right]
        self.areas: Any = self.grid.known_areas  # of the cells, in square metres
        self.sides = np.ones(2)  # of the middle cell, in metres if `areas` are known
        if self.areas is not None:
            middle = self.grid.to_map([(self.left + self.right) / 2], [(self.top + self.bottom) / 2])
            steps = self.grid.affine[:2, :2]
            self.sides = np.sqrt(np.diag(steps.T @ projections.metric(self.grid.crs, *middle)[0] @ steps))
        elif self.cell_size:
            self.areas, self.sides = np.array(self.cell_size**2), np.full(2, self.cell_size)
        self.size = self.sides * (self.right - self.left, self.bottom - self.top)
        self.block = math.ceil(max(self.right - self.left, self.bottom - self.top) / MOST_PIXELS)

    @property
    def ratio(self) -> float:
        """Its height over its width, with the margins."""
        width, height = self.size + self.size.max() * np.array([2 * MARGIN, MARGIN + FOOT])
        return float(height / width)

    def pixels(self, values: np.ndarray, per: float | None = None) -> np.ndarray:
        """Means over blocks of cells, NaN where nothing is shown; or sums `per` so many square metres."""
        values = values[self.window].astype(np.float32)
        if per:
            values *= per / np.broadcast_to(self.areas, self.shown.shape)[self.window]
        if self.block == 1:
            return np.where(self.shown[self.window], values, np.nan)
        sums, known, shown = map(
            self._sums, (np.nan_to_num(values), np.isfinite(values), self.shown[self.window])
        )
        return sums / np.where(shown, known, np.nan)

    @property
    def reach(self) -> float:
        """The standard deviation with which `smoothed` spreads, in the unit of `sides`."""
        return float(f"{self.size.max() / SMOOTHING:.1g}")

    def smoothed(self, pixels: np.ndarray) -> np.ndarray:
        """Weighted means over what is shown nearby."""
        shown, sigmas = np.isfinite(pixels), self.reach / self.sides[::-1] / self.block
        sums, weights = (
            gaussian_filter(each, sigmas, mode="constant") for each in (np.nan_to_num(pixels), 1.0 * shown)
        )
        return sums / np.where(shown, weights, np.nan)

    def ring_peaks(self, axes: Axes, pixels: np.ndarray, colour: Any) -> None:
        """Around the places that hold most, which may be too small to see."""
        sigmas = self.reach / self.sides[::-1] / self.block
        held = gaussian_filter(np.nan_to_num(pixels), sigmas, mode="constant")
        peaks = held == maximum_filter(held, 2 * np.ceil(3 * sigmas).astype(int) + 1)
        rows, columns = np.nonzero(peaks & (held > 0) & (held > held.max() / 10))
        x, y = self.left + (columns + 0.5) * self.block, self.top + (rows + 0.5) * self.block
        axes.scatter(x, y, 130, facecolors="none", edgecolors=colour, linewidths=1)

    def distance(self, span: float) -> str:
        """In words, from the unit of `sides`."""
        return counted(span, "cell") if self.areas is None else length(span)

    def _sums(self, values: np.ndarray) -> np.ndarray:
        for axis, size in enumerate(values.shape):
            values = np.add.reduceat(values, np.arange(0, size, self.block), axis, np.float32)
        return values

    def draw(self, axes: Axes, pixels: np.ndarray, colours: Colormap | str, norm: Normalize) -> AxesImage:
        image = axes.imshow(
            pixels,
            colours,
            norm=norm,
            aspect=self.sides[1] / self.sides[0],
            extent=(self.left, self.right, self.bottom, self.top),
            interpolation="nearest",
        )
        across, down = self.size.max() / self.sides
        x = self.left - MARGIN * across, self.right + MARGIN * across
        if self.grid.affine[1, 1] > 0 and self.grid.transform:  # its rows run north
            y = self.top - FOOT * down, self.bottom + MARGIN * down
        else:
            y = self.bottom + FOOT * down, self.top - MARGIN * down
        axes.set(xlim=x[:: -1 if self.grid.affine[0, 0] < 0 else 1], ylim=y)
        axes.spines[:].set(visible=True, linewidth=0.6, color="0.4")
        axes.tick_params(labelsize="x-small", length=3, width=0.6, color="0.4", pad=2)
        axes.tick_params("y", labelrotation=90)
        axes.grid(False)
        self._coordinates(axes)
        plt.setp(axes.get_yticklabels(), va="center")
        self._scale_bar(axes)
        return image

    def _coordinates(self, axes: Axes) -> None:
        """Along the left and lower edges. Degrees are of no use around a pole, or where the Earth ends."""
        columns, rows = np.linspace(*axes.get_xlim(), PROBES), np.linspace(*axes.get_ylim(), PROBES)
        edges = (columns, np.full(PROBES, rows[0])), (np.full(PROBES, columns[0]), rows)
        grid, systems = self.grid, list[tuple[Any, ...]]()
        if self.areas is not None and grid.transform:
            x, y = (np.array(grid.to_map(*edge)) for edge in edges)
            if projections.on_earth(grid.crs):
                east, north = (projections.project(a, b, grid.crs, projections.WGS84) for a, b in (x, y))
                systems.append((np.unwrap(east[0], period=360), north[1], _longitude, _latitude, "", ""))
            if not grid.in_degrees:
                scale = projections.unit(grid.crs) / 1000
                systems.append((x[0] * scale, y[1] * scale, _km, _km, "Easting (km)", "Northing (km)"))
        columns_on, rows_on = columns + self.first[0], rows + self.first[1]
        if self.cell_size:
            metres = (each * self.cell_size for each in (columns_on, rows_on))
            systems.append((*metres, number, number, "x (m)", "y (m)"))
        systems.append((columns_on - 0.5, rows_on - 0.5, number, number, "Column", "Row"))
        along_x, along_y, x_words, y_words, x_name, y_name = next(
            each for each in systems if _is_steady(each[0]) and _is_steady(each[1])
        )
        for axis, cells, values, words, name, room in (
            (axes.xaxis, columns, along_x, x_words, x_name, min(1, 1 / self.ratio)),
            (axes.yaxis, rows, along_y, y_words, y_name, min(1, self.ratio)),
        ):
            _ticks(axis, cells, values, words, room, whole=name in ("Column", "Row"))
            axis.set_label_text(name, fontsize="x-small")

    def _scale_bar(self, axes: Axes) -> None:
        longest = max(self.size[0] / 3, self.sides[0] * (self.areas is None))
        power = 10.0 ** math.floor(math.log10(longest))
        span = max(step * power for step in (1, 2, 5) if step * power <= longest)
        uneven = self.areas is not None and np.ptp(self.areas) > 0.1 * np.max(self.areas)
        bar = AnchoredSizeBar(
            axes.transData,
            span / self.sides[0],
            self.distance(span) + (" at the centre" if uneven else ""),
            "lower left",
            pad=0.3,
            sep=2,
            frameon=False,
            label_top=True,
            size_vertical=0.005 * self.size.max() / self.sides[1],
            fill_bar=True,
            fontproperties={"size": "x-small"},  # type: ignore[arg-type]
        )
        axes.add_artist(bar)


def _is_steady(values: np.ndarray) -> bool:
    return bool((np.diff(values) > 0).all() or (np.diff(values) < 0).all())


def _ticks(
    axis: Axis, cells: np.ndarray, values: np.ndarray, words: Callable[[float], str], room: float, whole: bool
) -> None:
    """`room` is the axis's share of the map's longer side. No label passes the frame's ends."""
    order = values.argsort()
    low, high = values[order[[0, -1]]]
    bins, fewest = (4, 2) if room > 0.6 else (2, 1)
    locator = MaxNLocator(bins, steps=[1, 2, 5, 10], integer=whole, min_n_ticks=fewest)
    labels = {each: words(round(each, 9)) for each in map(float, locator.tick_values(low, high))}
    margin = (high - low) * min(max(map(len, labels.values())) / 2 / (room * LETTERS_ALONG), 0.3)
    low, high = low + margin, high - margin
    ticks = [each for each in labels if low <= each <= high]
    if len(ticks) < fewest:  # finer ones, unless they would crowd each other
        finer = [each for each in map(float, locator.tick_values(low, high)) if low <= each <= high]
        labels |= {each: words(round(each, 9)) for each in finer}
        if not ticks or sum(len(labels[each]) + 2 for each in finer) <= 0.75 * room * LETTERS_ALONG:
            ticks = finer
    axis.set_ticks(np.interp(ticks, values[order], cells[order]), [labels[each] for each in ticks])


def _longitude(degrees: float) -> str:
    degrees = (degrees + 180) % 360 - 180
    return f"{abs(degrees):.8g}°" + ("" if degrees % 180 == 0 else "E" if degrees > 0 else "W")


def _latitude(degrees: float) -> str:
    return f"{abs(degrees):.8g}°" + ("" if degrees == 0 else "N" if degrees > 0 else "S")


def _km(value: float) -> str:
    return number(value, 9)


def panels(count: int, ratio: float, columns: int = 3) -> tuple[Figure, list[Axes]]:
    """For maps whose height is `ratio` times their width."""
    columns = 2 if count == 4 or (count > 1 and ratio < 0.5) else min(count, columns)
    side = {1: 4.6, 2: 3.6}.get(columns, 3)
    height = side * float(np.clip(ratio, 0.2, 1.5))
    return layout.panels(count, columns, side + 0.5 + 1.2 / columns, height + 0.7, layout="compressed")


def colour_bar(figure: Figure, image: AxesImage, beside: Sequence[Axes], label: str, **more: Any) -> None:
    rows = beside[0].get_gridspec().nrows  # type: ignore[union-attr]
    bar = figure.colorbar(image, ax=beside, shrink=0.85 / rows**0.6, aspect=25, pad=0.02, **more)
    bar.set_label(label, fontsize="small")
    bar.outline.set(linewidth=0.5)  # type: ignore[operator]
    bar.ax.tick_params(labelsize="x-small", length=3, width=0.6)
    bar.formatter = FuncFormatter(lambda value, _: number(round(value, 12), 3))
