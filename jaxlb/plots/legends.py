"""What a legend lists, and where it goes."""

from collections.abc import Sequence
from typing import Any, TypeGuard

from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.lines import Line2D
from matplotlib.text import Text
from matplotlib.transforms import offset_copy

from jaxlb.plots import fitting, style

PLACES = tuple(dict.fromkeys(("below", "right", "none", *Legend.codes)))
_OPEN_ENDED = "an interval with no upper end"
_POINTS_PER_INCH = 72
_MOST_COLUMNS = 5
_SHARE_AT_RIGHT = 0.33  # of the figure's width, which leaves the panels the greater part
_SHARE_ELSEWHERE = 0.92  # of the owner's width. The rest is for text that is wider at another resolution.
_TIGHT: dict[str, Any] = {  # in units of the font's size
    "borderpad": 0,
    "labelspacing": 0.25,
    "columnspacing": 0.9,
    "handletextpad": 0.4,
    "handlelength": 1.8,
}
_KEY_WIDTH = 2.4  # the handle and its pad, with a little to spare


def handles(axes: Sequence[Axes]) -> list[Artist]:
    """What a legend of some panels lists, each label once: measurements, formulas, then censored points."""
    by_label: dict[str, Artist] = {}
    for ax in axes:
        for handle, label in zip(*ax.get_legend_handles_labels(), strict=True):
            by_label.setdefault(label, handle)
    listed = sorted(by_label.values(), key=lambda handle: not _is_measurement(handle))
    if any(line.get_gid() == style.CENSORED for ax in axes for line in ax.lines):
        listed.append(Line2D([], [], ls="", marker="^", color="0.3", mfc="white", label=style.OVER_BUDGET))
    if any(text.get_gid() == style.OPEN_ENDED for ax in axes for text in ax.texts):
        listed.append(
            Line2D([], [], ls="", marker=r"$\uparrow$", ms=6, mew=0, color="0.3", label=_OPEN_ENDED)
        )
    return listed


def without_repeats(axes: Sequence[Axes]) -> dict[Axes, list[Artist]]:
    """Each panel's own legend. A panel goes without if another's says all that its own would."""
    listed = {ax: handles([ax]) for ax in axes}
    keys = {ax: {(each.get_label(), _look(each)) for each in own} for ax, own in listed.items()}
    for ax in axes:
        if not keys[ax] or any(keys[ax] <= keys[other] for other in listed if other is not ax):
            del listed[ax]
    return listed


def _look(handle: Artist) -> str:
    return f"{handle.get_color()} {handle.get_marker()}" if isinstance(handle, Line2D) else ""


def reuse_a_colour(listed: Sequence[Artist]) -> bool:
    """Whether two measurements have one colour, so that one legend could not tell them apart."""
    colours = [str(handle.get_color()) for handle in listed if _is_measurement(handle)]
    return len(set(colours)) < len(colours)


def _is_measurement(handle: object) -> TypeGuard[Line2D]:
    return isinstance(handle, Line2D) and handle.get_gid() == style.MEASURED


def add(
    owner: Axes | Figure, listed: Sequence[Artist], place: str, size: float, renderer: RendererAgg
) -> Legend:
    """Add a legend with wrapped labels. One that lies below its owner has as many columns as fit."""
    figure = owner.get_figure(root=True)
    assert figure is not None
    at_right = place == "right"
    room = _SHARE_AT_RIGHT * figure.bbox.width if at_right else _SHARE_ELSEWHERE * owner.bbox.width
    key_width = _KEY_WIDTH * size * figure.dpi / _POINTS_PER_INCH

    scratch = Text(fontsize=size, figure=figure)
    texts = []
    for handle in listed:
        fitting.wrap(scratch, str(handle.get_label()), room - key_width, renderer)
        texts.append(scratch.get_text())

    options: dict[str, Any] = _TIGHT | _position(owner, figure, place, renderer) | {"fontsize": size}
    most_columns = min(len(listed), _MOST_COLUMNS) if place == "below" else 1
    for columns in range(most_columns, 0, -1):
        legend = owner.legend(listed, texts, ncols=columns, **options)
        if columns == 1 or legend.get_window_extent(renderer).width <= room:
            break
        legend.remove()
    return legend


def _position(owner: Axes | Figure, figure: Figure, place: str, renderer: RendererAgg) -> dict[str, Any]:
    if isinstance(owner, Figure):
        outside = "outside lower center" if place == "below" else "outside right center"
        return {"loc": outside, "borderaxespad": 0.3}
    if place == "right":
        return {"loc": "upper left", "bbox_to_anchor": (1.02, 1), "borderaxespad": 0}
    if place != "below":
        return {"loc": place}
    labels = owner.xaxis.get_tightbbox(renderer)
    depth = max(owner.bbox.y0 - labels.y0, 0) * _POINTS_PER_INCH / figure.dpi if labels else 0
    drop = 3 + 1.11 * depth  # in points, with room for labels that are taller at another resolution
    anchor = offset_copy(owner.transAxes, figure, y=-drop, units="points")
    return {"loc": "upper left", "bbox_to_anchor": (0, 0), "bbox_transform": anchor, "borderaxespad": 0}
