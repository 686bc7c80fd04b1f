"""Which curve lies on top, and which markers are drawn, so that no curve hides another.

Markers keep their size and their place. Where those of several curves would coincide, the curves take turns.
A curve that would vanish by that, in whole or in part, is moved a little to the side instead.
"""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.lines import Line2D
from matplotlib.transforms import offset_copy

from jaxlb.plots import style

_MARKERS_OVER_TIME = 6  # enough to tell a curve in greyscale
_COVERED_WITHIN = 0.018  # of a panel's side, which is about the radius of a marker
_ASIDE = 4  # points by which a curve is moved if taking turns would hide it


def arrange(ax: Axes) -> None:
    """Call it once the curves are drawn and the scales are set. The first curve goes on top."""
    curves = [line for line in ax.lines if line.get_gid() == style.MEASURED]
    for rank, line in enumerate(curves):
        line.set_zorder(Line2D.zorder - rank / len(curves) / 2)  # above the bands, below the theory

    marked = [line for line in curves if line.get_marker()]
    ax.autoscale_view()
    to_panel = ax.transScale + ax.transLimits
    spots = [to_panel.transform(np.asarray(line.get_xydata())) for line in marked]
    wanted = []
    for rank, (line, own) in enumerate(zip(marked, spots, strict=True)):
        is_over_time = line.get_markevery() is not None
        wanted.append(_spaced(own[:, 0], rank / len(marked)) if is_over_time else np.arange(len(own)))

    moved = 0
    for line, own, shown in zip(marked, spots, _in_turns(spots, wanted), strict=True):
        if line.get_markevery() is not None or _is_all_seen(line, own, shown):
            line.set_markevery(shown or [len(own) - 1])
        else:
            moved += 1
            line.set_transform(
                offset_copy(ax.transData, ax.get_figure(root=True), _ASIDE * moved, units="points")
            )


def _is_all_seen(line: Line2D, spots: np.ndarray, shown: list[int]) -> bool:
    """Whether a curve keeps a marker, and its line passes through each point that has lost one."""
    is_known = np.isfinite(spots).all(axis=1)
    padded = np.pad(is_known, 1)
    is_seen = (padded[:-2] | padded[2:]) & (line.get_linestyle() != "None") & bool(shown)
    is_seen[shown] = True
    return bool((is_seen | ~is_known).all())


def _spaced(across: np.ndarray, phase: float) -> np.ndarray:
    """The checkpoints nearest to evenly spaced places. Each curve starts at another phase."""
    shares = (np.arange(_MARKERS_OVER_TIME) + 1 - phase) / _MARKERS_OVER_TIME
    places = across[0] + shares * (across[-1] - across[0])
    return np.unique(np.abs(across[:, None] - places).argmin(axis=0))


def _in_turns(spots: list[np.ndarray], wanted: list[np.ndarray]) -> list[list[int]]:
    """Each curve's markers to draw. In every round, a curve takes the next of its places that is still free.

    Args:
        spots: Each curve's points in the panel, [n, 2].
        wanted: The indices of those that it would mark if it were alone.
    """
    waiting = [
        [int(at) for at in indices if np.isfinite(own[at]).all()]
        for own, indices in zip(spots, wanted, strict=True)
    ]
    shown: list[list[int]] = [[] for _ in spots]
    while any(waiting):
        for curve, queue in enumerate(waiting):
            others = [spots[other][shown[other]] for other in range(len(spots)) if other != curve]
            taken = np.concatenate([np.zeros((0, 2)), *others])
            while queue:
                at = queue.pop(0)
                if not (np.linalg.norm(taken - spots[curve][at], axis=1) < _COVERED_WITHIN).any():
                    shown[curve].append(at)
                    break
    return shown
