"""The default plot over two parameters: a map per learner, hatched where the budget ran out."""

from collections.abc import Callable, Mapping, Sequence
from typing import Any, NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.collections import QuadMesh
from matplotlib.colors import LogNorm, Normalize
from matplotlib.patches import Rectangle

from jaxlb.core import ArrayLike
from jaxlb.plots import series, style
from jaxlb.plots.layout import Sheet
from jaxlb.reports import labels
from jaxlb.reports.cases import Case, Values, along
from jaxlb.reports.statistic import Reading, Statistic
from jaxlb.store.manifest import Manifest

Boundaries = Callable[[Values, str], Mapping[str, float]]  # as in `Experiment`

MOST_MAPS = 12  # three rows of four on a page
LEAST_VALUES = 3  # of each parameter; fewer read better as curves
MOST_TICKED = 12  # rows that get a tick each
BOUNDARY_POINTS = 40  # enough for a smooth line
HALF_A_DOUBLING = 0.35  # in natural logarithms: how far a lone cell reaches to each side
CENSORED: Any = {"facecolor": "0.92", "edgecolor": "0.55", "hatch": "/////", "linewidth": 0}


class Maps(NamedTuple):
    """The cases of each map, and the parameters across and up it."""

    cases: list[list[Case]]
    x: str
    y: str


def maps(manifest: Manifest, cases: Sequence[Case], x: str, insist: bool = False) -> Maps | None:
    """`None` unless the sweep fills at least half of a plane. With `insist`, a narrow plane will do."""
    y = manifest.plot.plane
    if y is None or y == x or x not in manifest.plot.axes:
        return None
    xs = {case.values[x] for case in cases}
    ys = {case.values[y] for case in cases}
    is_narrow = min(len(xs), len(ys)) < LEAST_VALUES
    if (is_narrow and not insist) or min(xs | ys) <= 0:
        return None
    by_map = along(cases, x, y)
    cells = max(map(len, by_map)) + len(manifest.skipped)
    return Maps(by_map, x, y) if 2 * cells >= len(xs) * len(ys) and len(by_map) <= MOST_MAPS else None


def draw(sheet: Sheet, manifest: Manifest, shown: Maps, statistic: Statistic, boundaries: Boundaries) -> Axes:
    """Draw a map in each panel, and return the first."""
    readings = [[statistic.of(case) for case in cases] for cases in shown.cases]
    heights = [np.array([_height(reading) for reading in own]) for own in readings]
    norm = _norm(statistic, np.concatenate(heights))
    limits = []
    for ax, cases, own in zip(sheet.axes, shown.cases, heights, strict=True):
        skipped = _skipped(manifest, cases[0], shown)
        points = [case.values for case in cases] + skipped
        across = [point[shown.x] for point in points]
        up = [point[shown.y] for point in points]
        mesh = paint(ax, across, up, np.append(own, np.full(len(skipped), np.nan)), norm)
        limits.append([ax.get_xlim(), ax.get_ylim()])
        ax.lines[0].set_label(style.SKIPPED if skipped else "")
        if ax.patches:
            ax.patches[0].set_label(
                style.OVER_BUDGET if statistic.censoring == style.OVER_BUDGET else "not known"
            )

    left, bottom = np.min(limits, axis=(0, 2))
    right, top = np.max(limits, axis=(0, 2))
    sheet.axes[0].set(xlim=(left, right), ylim=(bottom, top))
    ys = np.geomspace(bottom, top, BOUNDARY_POINTS)
    for ax, cases in zip(sheet.axes, shown.cases, strict=True):
        crossings = [boundaries(cases[0].values | {shown.y: y}, shown.x) for y in ys.tolist()]
        for index, label in enumerate(crossings[0]):
            xs = np.array([crossing[label] for crossing in crossings])
            if (xs >= left).any() and (xs <= right).any():
                boundary(ax, xs, ys, index, style.plain(label))

    words = statistic.label([reading for own in readings for reading in own])
    bar = sheet.figure.colorbar(mesh, ax=sheet.axes, label=style.plain(words), pad=0.02, aspect=25)
    own_values, common = series.told_apart(shown.cases, shown.x, shown.y)
    subtitles = [_subtitle(name) for name in series.names(own_values, without=())]
    name = f"{manifest.experiment}, {subtitles[0]}" if len(subtitles) == 1 else manifest.experiment
    title = labels.title(name, common, [case for cases in shown.cases for case in cases])
    return sheet.finish(shown.x, shown.y, title, subtitles, bar)


def paint(ax: Axes, x: ArrayLike, y: ArrayLike, value: ArrayLike, norm: Normalize) -> QuadMesh:
    """Colour the cell around each (x, y) on log axes. An infinite value is hatched and a NaN is crossed."""
    xs, column = np.unique(x, return_inverse=True)
    ys, row = np.unique(y, return_inverse=True)
    across = _edges(xs)
    up = _edges(ys)
    value = np.asarray(value, float)
    image = np.full((len(ys), len(xs)), np.nan)
    image[row, column] = np.maximum(value, norm.vmin or 0)
    mesh = ax.pcolormesh(across, up, np.ma.masked_invalid(image), norm=norm, cmap="viridis", rasterized=True)
    for i, j in zip(column[np.isinf(value)], row[np.isinf(value)], strict=True):
        ax.add_patch(Rectangle((across[i], up[j]), across[i + 1] - across[i], up[j + 1] - up[j], **CENSORED))
    ax.plot(xs[column[np.isnan(value)]], ys[row[np.isnan(value)]], "x", color="0.3")
    ax.set(xscale="log", yscale="log", xlim=across[[0, -1]], ylim=up[[0, -1]])
    if len(ys) <= MOST_TICKED:
        ax.set_yticks(ys, [f"{each:g}" for each in ys])
        ax.set_yticks([], minor=True)
    return mesh


def boundary(ax: Axes, x: ArrayLike, y: ArrayLike, series: int, label: str = "") -> None:
    """A line of the theory, on a white one so that it shows on any colour."""
    ax.plot(x, y, color="white", lw=2, alpha=0.85, solid_capstyle="butt")
    ax.plot(x, y, color="black", lw=0.9, dashes=style.DASHES[series % len(style.DASHES)], label=label)


def _height(reading: Reading) -> float:
    """A cell with no value is hatched, since a cross stands for a skipped point."""
    value = reading.estimate.value
    return value if np.isfinite(value) and not reading.censored else np.inf


def _norm(statistic: Statistic, heights: np.ndarray) -> Normalize:
    """The range of the colours. It never has no width, and for a count it spans at least a doubling."""
    if statistic.is_chance:
        return Normalize(0, 1)
    finite = heights[np.isfinite(heights)].tolist()
    least = min(finite, default=1)
    most = max(finite, default=1)
    if statistic.counts:
        return LogNorm(max(1, least), max(2, 2 * least, most))
    return Normalize(least, most if most > least else least + 1)


def _skipped(manifest: Manifest, case: Case, shown: Maps) -> list[Values]:
    """The skipped points of this case's map that have a place on it."""
    rest = case.chosen(shown.x, shown.y)
    points = [point.values for point in manifest.skipped]
    return [point for point in points if rest.items() <= point.items() and point[shown.x]]


def _subtitle(name: str) -> str:
    return name.replace(" = ", labels.unbroken(" = "))


def _edges(centres: np.ndarray) -> np.ndarray:
    logs = np.log(centres.astype(float))
    if len(logs) == 1:
        return np.exp(logs + np.array([-HALF_A_DOUBLING, HALF_A_DOUBLING]))
    middles = (logs[1:] + logs[:-1]) / 2
    return np.exp([2 * logs[0] - middles[0], *middles, 2 * logs[-1] - middles[-1]])
