"""From an entry to its files."""

from importlib import import_module
from pathlib import Path

import jax

from atlas.entry import Entry, Size, Verdict
from jaxlb import precision
from jaxlb.reports import style

NAMES = (
    "phase-diagram",
    "frames",
    "widths",
    "eluder",
    "classification",
    "tree",
    "tree-features",
    "offline",
    "hypercube",
    "gap",
)


def find(name: str) -> Entry:
    if name not in NAMES:
        raise ValueError(f"unknown result {name!r}; choose from {', '.join(NAMES)}")
    return import_module(f"atlas.{name.replace('-', '_')}").ENTRY


def rows(entry: Entry, out: Path, size: Size) -> Path:
    """Where an entry's rows are kept: beside its figure, and apart for each size."""
    return out / f"{entry.name}-rows" / size


def render(entry: Entry, out: Path, size: Size, redraw: bool = False, sketch: bool = True) -> list[Verdict]:
    """Measure whatever is missing, unless only redrawing. Then write the figures, and judge the claims."""
    folder = rows(entry, out, size)
    if redraw and not folder.exists():
        raise ValueError(f"{folder} has no rows to redraw from; run once without --redraw")
    with precision.pinned(), style.styled():
        if not redraw:
            entry.measure(folder, size)
            jax.clear_caches()  # no later result uses these programs
        figures = {entry.name: entry.draw(folder)}
        if sketch and entry.sketch:
            figures[f"{entry.name}-construction"] = entry.sketch()
        for name, figure in figures.items():
            style.save(figure, out / f"{name}.png")
            figure.set_layout_engine("none")  # the layout is settled, and is slow to find again
            style.save(figure, out / f"{name}.pdf")
        return entry.judge(folder)
