"""The one way to make a figure: a `Sheet` of panels, whose text and legends are fitted by measuring them.

Matplotlib's constrained layout makes room for the height of a title and a legend, but not for their width,
and lets tick labels collide. So text is wrapped to the room that it has, and shrunk only if that fails.
"""

import math
import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, NamedTuple

from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.backends.backend_agg import RendererAgg
from matplotlib.colorbar import Colorbar
from matplotlib.figure import Figure
from matplotlib.legend import Legend
from matplotlib.text import Text

from jaxlb.plots import fitting, legends, markers, style

# Lengths are in inches, and sizes of text in points.
_PANEL_HEIGHT = 2.5  # of a panel with its own labels, and without its legend
_SHARED_ROW_HEIGHT = 1.9  # of a row of panels that share their labels,
_SHARED_TEXT_HEIGHT = 0.5  # and of those labels and the title
_MARGIN = 0.05  # between wrapped text and the figure's edge
_LABEL_SIZE = 8
_SMALL_SIZE = 7  # of ticks, legends and the titles of shared panels
_HEADING_SIZE = 8.5
_NOTE_SIZE = 6.5  # about the least that reads well in print
_SCALES = (1, 0.86, 0.72)  # of all text, tried in turn until the panels have room
_FAIR_SHARE = 0.3  # of the figure's area, which the panels must keep
_ANGLES = (0, 30, 90)  # of the names of categories, tried in turn


@dataclass(frozen=True)
class Dress:
    """What a user may choose about a plot's look. `Results.plot` documents each."""

    xlabel: str | None = None
    ylabel: str | None = None
    title: str | None = None
    legend: str = "below"
    size: tuple[float, float] | None = None

    def __post_init__(self) -> None:
        if self.legend not in legends.PLACES:
            raise ValueError(f"legend must be one of {', '.join(legends.PLACES)}, not {self.legend!r}")
        if self.size is not None and (len(self.size) != 2 or not all(1 <= each <= 100 for each in self.size)):
            raise ValueError(f"size must be a width and a height from 1 to 100 inches, not {self.size}")


class _Label(NamedTuple):
    """A text to fit. Its room, in pixels, changes with the layout."""

    artist: Text
    text: str
    room: Callable[[], float]
    size: float = _LABEL_SIZE


def is_alone(ax: Axes | None) -> bool:
    """Whether the whole figure is ours to lay out."""
    return ax is None or (ax.figure.figure.axes == [ax] and ax.get_subplotspec() is not None)


class Sheet:
    """A figure and its panels. Draw into `axes`, and then call `finish`.

    A new figure is a column of a paper wide if it has one column of panels, and otherwise a page wide. It
    grows by the height of its legends and its heading, unless the dress gives a size.

    Args:
        ax: A user's axes to draw in. If they are alone in their figure, they are divided into the panels.
        count: The number of panels.
        shared: Whether the panels share their axes, their labels and if possible their legend. If not, set
            each panel's labels and title on its axes.
        columns: The number of panels in a row. By default the grid is near to square.
        height: The height of a row in inches, without its legends.
        widths: The relative widths of the columns.
        width: The figure's width in inches.

    >>> sheet = Sheet(count=2, shared=False)
    >>> for ax in sheet.axes:
    ...     style.formula(ax, [1, 2], [1, 4], label="a law")
    >>> sheet.finish().get_legend().get_texts()[0].get_text()
    'a law'
    """

    def __init__(
        self,
        ax: Axes | None = None,
        count: int = 1,
        dress: Dress | None = None,
        *,
        shared: bool = True,
        columns: int | None = None,
        height: float | None = None,
        widths: Sequence[float] | None = None,
        width: float | None = None,
    ) -> None:
        self.dress = dress or Dress()
        self._shared = shared
        self._columns = columns or _columns_for(count)
        self._rows = math.ceil(count / self._columns)
        self._alone = is_alone(ax)
        self._grows = ax is None and self.dress.size is None
        self._borrows_engine = ax is not None and not ax.figure.figure.get_constrained_layout()
        self._legends: list[Legend] = []
        self._title: Text | None = None  # above several shared panels
        self._collapsed = False

        if ax is None:
            ax = Figure(figsize=self._new_size(count, width, height)).add_subplot()
            ax.tick_params(which="both", labelsize=_SMALL_SIZE)
        self.figure: Figure = ax.figure.figure
        if self.dress.size:
            self.figure.set_size_inches(self.dress.size)
        if self._alone:
            gap = 0.02 if shared else 0.05  # of the figure. Labels between panels need more.
            self.figure.set_layout_engine("constrained", w_pad=0.03, h_pad=0.03, wspace=gap, hspace=gap)
        self.axes = self._divide(ax, count, widths) if count > 1 else [ax]
        self._renderer = RendererAgg(1, 1, self.figure.dpi)

    def head(self, finding: str, note: str) -> None:
        """Put a finding above panels that are not shared, and a note below them. Both are prose."""
        look: dict[str, Any] = {"x": 0.01, "ha": "left", "wrap": True}
        above = self.figure.suptitle(finding, size=_HEADING_SIZE, weight="bold", **look)
        below = self.figure.supxlabel(note, size=_NOTE_SIZE, color="0.25", **look)
        pixels = sum(text.get_window_extent(self._renderer).height for text in (above, below))
        self.figure.set_figheight(self.figure.get_figheight() + pixels / self.figure.dpi)

    def finish(
        self,
        xlabel: str = "",
        ylabel: str = "",
        title: str = "",
        subtitles: Sequence[str] = (),
        bar: Colorbar | None = None,
    ) -> Axes:
        """Add the legends and fit all the text. Returns the first panel.

        The texts are for shared panels, and are plain. The dress's take their place.

        Args:
            subtitles: A title for each panel, if there are several.
            bar: The colour bar, if there is one.
        """
        if self._shared:
            labels = self._shared_labels(xlabel, ylabel, title, subtitles)
        else:
            labels = [label for ax in self.axes for label in self._own_labels(ax)]
        numbered = self._numbered_axes()
        if bar:
            labels.append(_Label(bar.ax.yaxis.label, bar.ax.get_ylabel(), partial(self._bar_room, bar)))
            numbered.append(bar.ax.yaxis)
        for ax in self.axes:
            markers.arrange(ax)
        for axis in numbered:
            fitting.write_out(axis)

        bare_height = self.figure.get_figheight()
        for scale in _SCALES:
            self._fit(labels, scale, bare_height)
            if self._grows or not self._alone or self._panels_have_room():
                break
        for axis in numbered:
            fitting.thin(axis, self._renderer)
        if bar and self._alone and self._borrows_engine:
            self.figure.set_layout_engine(None)  # with a bar and our engine, a user's `tight_layout` raises
        return self.axes[0]

    # The panels

    def _new_size(self, count: int, width: float | None, height: float | None) -> tuple[float, float]:
        width = width or (style.COLUMN if self._columns == 1 else style.PAGE)
        if self._shared and count > 1:
            return width, _SHARED_TEXT_HEIGHT + self._rows * (height or _SHARED_ROW_HEIGHT)
        return width, self._rows * (height or _PANEL_HEIGHT)

    def _divide(self, first: Axes, count: int, widths: Sequence[float] | None) -> list[Axes]:
        grid = self.figure.add_gridspec(self._rows, self._columns, width_ratios=widths)
        first.set_subplotspec(grid[0])
        sharing = {"sharex": first, "sharey": first} if self._shared else {}
        axes = [first, *(self.figure.add_subplot(grid[at], **sharing) for at in range(1, count))]
        for at, ax in enumerate(axes):
            ax.tick_params(which="both", labelsize=_SMALL_SIZE)
            ax.spines[["top", "right"]].set_visible(False)
            if self._shared:
                is_leftmost = at % self._columns == 0
                is_lowest = at + self._columns >= count
                ax.tick_params(which="both", labelleft=is_leftmost, labelbottom=is_lowest)
        return axes

    def _categorical_panels(self) -> list[Axes]:
        """Those with names along the x axis. Of shared panels, the first is marked for all."""
        if self._shared:
            return self.axes if self.axes[0].xaxis.get_gid() == fitting.CATEGORIES else []
        return [ax for ax in self.axes if ax.xaxis.get_gid() == fitting.CATEGORIES]

    def _numbered_axes(self) -> list[Axis]:
        """Those whose ticks are numbers. Of a shared axis, one copy that shows its labels stands for all."""
        across = self.axes[-1:] if self._shared else self.axes
        up = self.axes[:1] if self._shared else self.axes
        categorical = self._categorical_panels()
        return [*(ax.xaxis for ax in across if ax not in categorical), *(ax.yaxis for ax in up)]

    # The labels, and the room that each has

    def _shared_labels(self, xlabel: str, ylabel: str, title: str, subtitles: Sequence[str]) -> list[_Label]:
        xlabel = _chosen(xlabel, self.dress.xlabel)
        ylabel = _chosen(ylabel, self.dress.ylabel)
        title = _chosen(title, self.dress.title)
        first = self.axes[0]
        width = partial(_width, first)

        # The first layout is made with texts of a single letter, which always fit.
        labels = [_Label(ax.set_xlabel("x"), xlabel, width) for ax in self.axes[-self._columns :]]
        beside = self.figure.supylabel("y") if self._rows > 1 else first.set_ylabel("y")
        labels.append(_Label(beside, ylabel, self._shared_height))
        if len(self.axes) == 1:
            return [*labels, _Label(first.set_title(""), title, width)]

        self._title = self.figure.suptitle("", x=0.01, ha="left")
        labels.append(_Label(self._title, title, self._figure_width))
        for ax, subtitle in zip(self.axes, subtitles, strict=False):
            labels.append(_Label(ax.set_title("", pad=3), style.plain(subtitle), width, _SMALL_SIZE))
        return labels

    def _own_labels(self, ax: Axes) -> list[_Label]:
        title = ax.get_title(loc="left") or ax.get_title()
        ax.set_title("", loc="center")
        return [
            _Label(ax.xaxis.label, ax.get_xlabel(), partial(_width, ax)),
            _Label(ax.yaxis.label, ax.get_ylabel(), partial(self._height_with_ticks, ax)),
            _Label(ax.set_title("", loc="left"), title, partial(_width, ax)),
        ]

    def _figure_width(self) -> float:
        return self.figure.bbox.width - 3 * _MARGIN * self.figure.dpi

    def _height_with_ticks(self, ax: Axes) -> float:
        """A y label may reach a little past its panel, since the title and the x label leave that free."""
        return ax.bbox.height + 6 * _MARGIN * self.figure.dpi

    def _shared_height(self) -> float:
        """The y label is centred, so it has twice the way to the nearer of the title and the lower edge."""
        panel = self.axes[0].bbox
        if not self._alone:
            return panel.height
        top = self.figure.bbox.y1
        middle = top / 2 if self._rows > 1 else (panel.y0 + panel.y1) / 2
        if self._title and self._title.get_text():
            top = self._title.get_window_extent(self._renderer).y0
        return 2 * (min(middle, top - middle) - _MARGIN * self.figure.dpi)

    def _bar_room(self, bar: Colorbar) -> float:
        return max(bar.ax.bbox.height, 0.6 * self._shared_height())  # a short bar's label may pass its ends

    # Fitting

    def _fit(self, labels: Sequence[_Label], scale: float, bare_height: float) -> None:
        """Lay the figure out with its text at one scale."""
        for legend in self._legends:
            legend.remove()
        self._legends = []
        if scale < 1 or len(self.axes) > 1:  # otherwise a user's own axes keep their sizes
            for label in labels:
                label.artist.set_fontsize(label.size * scale)
        if scale < 1:
            for ax in self.figure.axes:
                ax.tick_params(which="both", labelsize=_SMALL_SIZE * scale, pad=1.5)
        self._turn_categories()

        for _ in range(2):  # the text changes the room that it was wrapped to
            self._lay_out()
            rooms = [label.room() for label in labels]
            for label, room in zip(labels, rooms, strict=True):
                fitting.wrap(label.artist, label.text, room, self._renderer)
            self._legends = self._legends or self._add_legends(_SMALL_SIZE * scale)
            if self._grows and self.dress.legend == "below":
                self.figure.set_figheight(bare_height + self._legends_height())
        self._lay_out()

    def _add_legends(self, size: float) -> list[Legend]:
        """Shared panels have one legend, unless a colour means different things in different ones."""
        place = self.dress.legend
        listed = legends.handles(self.axes)
        if place == "none" or not listed:
            return []
        add = partial(legends.add, place=place, size=size, renderer=self._renderer)
        several = len(self.axes) > 1
        if not self._shared or (several and legends.reuse_a_colour(listed)):
            bare = [ax for ax in self.axes if ax.get_legend() is None]
            own = legends.without_repeats(bare)
            all_need_one = len(bare) == len(self.axes) and all(legends.handles([ax]) for ax in bare)
            if several and all_need_one and len(own) == 1:  # it serves all, so it goes below all
                bottom_left = self.axes[(self._rows - 1) * self._columns]
                own = {bottom_left: listed}
            return [add(ax, handles) for ax, handles in own.items()]
        is_outside = several and place in ("below", "right")
        return [add(self.figure if is_outside else self.axes[0], listed)]

    def _legends_height(self) -> float:
        """In inches, the sum over the rows of panels of each row's tallest legend."""
        tallest: dict[int, float] = {}
        for legend in self._legends:
            row = self.axes.index(legend.parent) // self._columns if isinstance(legend.parent, Axes) else 0
            tallest[row] = max(tallest.get(row, 0), legend.get_window_extent(self._renderer).height)
        return sum(tallest.values()) / self.figure.dpi

    def _turn_categories(self) -> None:
        """Turn the names of categories until they clear each other."""
        panels = self._categorical_panels()
        if not panels:
            return
        for angle in _ANGLES:
            is_slanted = angle % 90 != 0
            for ax in panels:
                for name in ax.get_xticklabels():
                    name.set(rotation=angle, ha="right" if is_slanted else "center", rotation_mode="default")
            self._lay_out()
            if not any(fitting.collide(fitting.tick_labels(ax.xaxis), self._renderer) for ax in panels):
                return

    def _panels_have_room(self) -> bool:
        panels = sum(math.prod(ax.bbox.size) for ax in self.axes)
        return not self._collapsed and panels >= _FAIR_SHARE * math.prod(self.figure.bbox.size)

    def _lay_out(self) -> None:
        engine = self.figure.get_layout_engine()
        with warnings.catch_warnings(record=True) as caught:  # a size that is being tried may leave no room
            warnings.simplefilter("always")
            if engine:
                engine.execute(self.figure)
        self._collapsed = any("collapsed" in str(each.message) for each in caught)


def _columns_for(count: int) -> int:
    if count == 4:
        return 2
    return min(count, 3) if count <= 9 else 4


def _chosen(ours: str, users: str | None) -> str:
    return style.plain(ours if users is None else users)


def _width(ax: Axes) -> float:
    return ax.bbox.width
