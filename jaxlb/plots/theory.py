"""The theory's lines beside a plot's measurements. No two different bounds share a label."""

from collections.abc import Sequence
from dataclasses import dataclass, field

import numpy as np
from matplotlib.axes import Axes

from jaxlb.plots import style
from jaxlb.plots.series import Curve
from jaxlb.reports import labels
from jaxlb.store.manifest import StoredBound

Spot = tuple[float, float | None]  # a place on the horizontal axis, and the bound's value there if it has one
MOST_NAMED = 3  # learners in one entry of a legend


@dataclass
class _Line:
    bound: StoredBound
    spots: Sequence[Spot]
    curves: list[Curve] = field(default_factory=list)  # those that it is the theory for

    @property
    def label(self) -> str:
        return self.bound.label or self.bound.name

    @property
    def learners(self) -> frozenset[str]:
        return frozenset(curve.learner for curve in self.curves)


class Theory:
    """Collects each panel's lines, and then draws them. A label has the same dashes in every panel."""

    def __init__(self) -> None:
        self._lines: list[_Line] = []
        self._dashes: dict[str, int] = {}

    def add(self, curve: Curve, bound: StoredBound, spots: Sequence[Spot]) -> None:
        """A line that lies within another of its label, or holds one, is drawn only once."""
        new = _Line(bound, spots, [curve])
        for line in self._lines:
            if line.label == new.label and (set(spots) <= set(line.spots) or set(line.spots) <= set(spots)):
                line.spots = max(line.spots, spots, key=len)
                line.curves.append(curve)
                return
        self._lines.append(new)

    def draw(self, ax: Axes) -> None:
        """The lines added since the last call. Several of one label have the colours of their curves."""
        by_label: dict[str, list[_Line]] = {}
        for line in self._lines:
            by_label.setdefault(self._distinct_label(line), []).append(line)
        for label, lines in by_label.items():
            dashes = self._dashes.setdefault(label, len(self._dashes))
            if len(lines) > 1:
                label += ", in the colour of its curve"
            for line in lines:
                x, y = np.array(line.spots, float).T
                style.formula(ax, x, y, label=style.plain(label), series=dashes)
                if len(lines) > 1:
                    ax.lines[-1].set_color(style.colour_of(line.curves[0].series))
        self._lines = []

    def _distinct_label(self, line: _Line) -> str:
        namesakes = [other for other in self._lines if other.label == line.label]
        label = line.label
        if len({other.bound.name for other in namesakes}) > 1:
            label += f" ({line.bound.name})"
        same_bound = [other for other in namesakes if other.bound.name == line.bound.name]
        if len({other.learners for other in same_bound}) > 1:
            label += f", beside {labels.listed(sorted(line.learners), MOST_NAMED)}"
        return label
