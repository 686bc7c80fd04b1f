"""What a result of the atlas is."""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import Computed, Sweep
from jaxlb.atlas.verdict import Verdict
from jaxlb.plots.layout import Sheet


@dataclass(frozen=True, kw_only=True)
class Entry:
    """A result. Only its `measurements` run learners: `draw` and `judge` read what those stored.

    Attributes:
        title: What it is, and whose.
        finding: The figure's heading, or a function that works it out from the evidence.
        note: The lines under the figure, on its sources, its floor and its control.
        draw: `(evidence, column)`. With `column`, the figure must be one column of a paper wide.
        judge: Gives a verdict for each claim.
        sketch: Draws the construction, small, from its own tensors.
        companion: A second figure from the same rows, where one would need more than four panels.
    """

    name: str
    title: str
    finding: str | Callable[[Evidence], str]
    note: str
    measurements: Sequence[Sweep | Computed]
    draw: Callable[[Evidence, bool], Sheet]
    judge: Callable[[Evidence], Iterable[Verdict]]
    sketch: Callable[[], Sheet] | None = None
    companion: "Entry | None" = None
