"""A panel of curves over time: mean regret or the share of right recommendations, and the theory."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes

from jaxlb.plots import along, style
from jaxlb.plots.series import Curve
from jaxlb.plots.theory import Theory
from jaxlb.reports.over_time import History

MOST_CURVES = 12  # past this, the default plot shows the last regret against a parameter
WIDEST_LINEAR = 50  # with a larger factor between the ends, the lowest curve would lie on the axis


def draw(
    ax: Axes,
    curves: Sequence[Curve],
    histories: Sequence[History],
    shares: bool,
    level: float,
    theory: Theory,
) -> None:
    """Each curve has one case, whose history is given."""
    for curve, history in zip(curves, histories, strict=True):
        failed = max(runs["failed"].sum() for runs in history.picks)
        name = f"{curve.name} (without {failed:,} failed runs)" if failed else curve.name
        y, low, high = history.correct if shares else history.regret
        style.over_time(ax, history.times, y, low, high, label=style.plain(name), series=curve.series)
        if shares:
            continue
        for bound in history.case.bounds_at(level).values():
            if bound.curve and len(bound.curve) == len(history.times):
                theory.add(curve, bound, list(zip(history.times.tolist(), bound.curve, strict=True)))
    theory.draw(ax)


def scale(axes: Sequence[Axes], shares: bool) -> None:
    """The axes share their scales.

    On logarithmic axes, all learners start as one diagonal. So regret gets linear ones, unless the curves or
    their bounds end too far apart for that.
    """
    lines = [line for ax in axes for line in ax.lines if line.get_gid() == style.MEASURED]
    times, heights = np.concatenate([line.get_xydata() for line in lines]).T
    heights = heights[~np.isnan(heights)]
    positive = heights[heights > 0]
    ax = axes[0]
    ends = np.array([np.asarray(line.get_ydata(), float)[-1] for each in axes for line in each.lines])
    ends = ends[np.isfinite(ends)]
    if not shares and len(ends) and 0 < ends.max() <= WIDEST_LINEAR * ends.min():
        ax.set_xlim(left=0)
        ax.set_ylim(bottom=min(heights.min(), 0))
        return
    ax.set_xscale("log" if times.min() > 0 else "linear")
    if shares:
        ax.set_ylim(*along.SHARE_LIMITS)
    elif 0 < len(positive) == len(heights):
        ax.set_yscale("log")
    else:
        ax.set_yscale("symlog", linthresh=positive.min() if len(positive) else 1)
        ax.set_ylim(bottom=0 if (heights >= 0).all() else None)
