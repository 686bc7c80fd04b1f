"""The one look of every figure, and how it is saved.

Measurements have markers, colour and a band. Formulas are thin broken lines without markers, in black or
grey. A censored point is a hollow triangle at the budget. Series differ in marker as well as in colour, so
figures survive greyscale and colour blindness.
"""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

import matplotlib as mpl
import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from numpy.typing import ArrayLike

COLUMN = 3.25  # the width of a column of most papers, in inches,
PAGE = 7.0  # and of both columns
# Okabe and Ito's, and then two of Tol's.
COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#E69F00", "#56B4E9", "#666666", "#882255", "#999933")
MARKERS = ("o", "s", "D", "v", "P", "X", "*", "h", "<")
DASHES = ((5, 2), (1, 1.5), (6, 1.5, 1, 1.5), (2.5, 2.5), (4, 1.2, 1, 1.2, 1, 1.2))
FORMATS = (".png", ".pdf", ".svg")

# The gids by which a legend finds these lines again.
MEASURED = "measured"
CENSORED = "censored"
OPEN_ENDED = "open-ended"
# What a legend calls the two kinds of point that have no value.
SKIPPED = "skipped: no such point"
OVER_BUDGET = "more than the budget"

_BAND_OPACITY = 0.2  # light enough that several bands can overlap


@contextmanager
def styled() -> Iterator[None]:
    """Draw in jaxlb's style without changing the caller's. Also a decorator: `@styled()`."""
    with mpl.rc_context(fname=Path(__file__).with_name("jaxlb.mplstyle")):
        yield


def plain(text: object) -> str:
    """A user's text, safe from being read as mathematics or hidden from a legend."""
    escaped = str(text).replace("$", r"\$")
    return f" {escaped}" if escaped.startswith("_") else escaped


def colour_of(series: int) -> str:
    return COLOURS[series % len(COLOURS)]


def marker_of(series: int) -> str:
    return MARKERS[series % len(MARKERS)]


def measured(
    ax: Axes,
    x: ArrayLike,
    y: ArrayLike,
    low: ArrayLike | None = None,
    high: ArrayLike | None = None,
    *,
    label: str,
    series: int = 0,
    budget: ArrayLike | None = None,
    joined: bool = True,
) -> None:
    """Draw measurements with their 95% band. An infinite `y` is censored, and is marked at `budget`."""
    x = np.asarray(x, float)
    y = np.asarray(y, float)
    colour = colour_of(series)
    known = np.where(np.isfinite(y), y, np.nan)
    line = "-" if joined else ""
    ax.plot(x, known, color=colour, marker=marker_of(series), ls=line, label=label, gid=MEASURED)
    if low is not None:
        _band(ax, x, y, np.asarray(low, float), np.asarray(high, float), colour, joined)
    censored = np.isinf(y)
    if budget is not None and censored.any():
        budgets = np.broadcast_to(np.asarray(budget, float), x.shape)
        ax.plot(x[censored], budgets[censored], "^", color=colour, mfc="none", markersize=5, gid=CENSORED)


def _band(
    ax: Axes, x: np.ndarray, y: np.ndarray, low: np.ndarray, high: np.ndarray, colour: str, joined: bool
) -> None:
    """A bar at each point, shaded between neighbours. An interval with no upper end gets an arrow."""
    known = np.isfinite(y)
    closed = known & np.isfinite(high)
    low = np.where(np.isfinite(low), low, y)
    shaded_to = np.where(closed, high, low)
    ax.fill_between(x, low, shaded_to, where=list(closed & joined), fc=colour, alpha=_BAND_OPACITY, lw=0)
    bar_to = np.where(closed, high, y)
    ax.vlines(x[known], low[known], bar_to[known], color=colour, lw=0.6)
    open_ended = known & ~closed
    arrow = {"arrowstyle": "<-", "color": colour, "lw": 0.6, "shrinkA": 0}
    for point in zip(x[open_ended], y[open_ended], strict=True):
        ax.annotate("", point, (0, 12), textcoords="offset points", arrowprops=arrow, gid=OPEN_ENDED)


def over_time(
    ax: Axes, x: ArrayLike, y: ArrayLike, low: ArrayLike, high: ArrayLike, *, label: str, series: int = 0
) -> None:
    """Draw a curve with its 95% band. It has many checkpoints, so `markers` picks the few to mark."""
    colour = colour_of(series)
    ax.plot(x, y, color=colour, marker=marker_of(series), markevery=[-1], label=label, gid=MEASURED)
    ax.fill_between(x, low, high, fc=colour, alpha=_BAND_OPACITY, lw=0)


def formula(ax: Axes, x: ArrayLike, y: ArrayLike, *, label: str, series: int = 0) -> None:
    """Draw a bound or an exact law. At a single point it is a short level stroke."""
    marker = "_" if np.size(x) == 1 else ""
    dashes = DASHES[series % len(DASHES)]
    colour = "black" if series < len(DASHES) else "0.55"
    ax.plot(x, y, color=colour, linewidth=0.8, dashes=dashes, marker=marker, markersize=12, label=label)


def require_format(path: Path) -> None:
    if path.suffix.lower() not in FORMATS:
        raise ValueError(f"out must end in {', '.join(FORMATS)}, not {path.name!r}")


@styled()
def save(figure: Figure | SubFigure, path: str | Path, crop: bool = True) -> None:
    """Write a figure as PNG, PDF or SVG, by the path's ending. Uncropped, it has exactly its size."""
    path = Path(path)
    require_format(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    figure.figure.savefig(path, bbox_inches="tight" if crop else None, pad_inches=0.03)
