"""The list of the results, and the way from each to its files."""

import shutil
import time
from concurrent.futures import ThreadPoolExecutor
from importlib import import_module
from pathlib import Path

import jax
from matplotlib.figure import Figure

from jaxlb.atlas import scoreboard
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import Size, measure
from jaxlb.atlas.verdict import Verdict
from jaxlb.plots import style
from jaxlb.runtime import precision

# In the scoreboard's order. Each is a module of this package, with an `ENTRY`.
NAMES = (
    "band",
    "phase-diagram",
    "frames",
    "widths",
    "eluder",
    "lure",
    "regret-slope",
    "regret-growth",
    "regret-features",
    "noisy-band",
    "classification",
    "tree",
    "tree-features",
    "offline",
    "hypercube",
    "gap",
    "linearity",
    "exploration",
    "neural",
)
DOCS = Path(__file__).resolve().parents[2] / "docs"
PUBLISHED_RUNS = 1000  # at each random point in the manual


def find(name: str) -> Entry:
    if name not in NAMES:
        raise ValueError(f"unknown result {name!r}; choose from {', '.join(NAMES)}")
    return import_module(f"jaxlb.atlas.{name.replace('-', '_')}").ENTRY


def rows(entry: Entry, out: Path, size: Size) -> Path:
    """Where an entry's rows are kept: beside its figure, and apart for each size."""
    return out / f"{entry.name}-rows" / size


def render(
    entry: Entry,
    out: Path,
    size: Size,
    redraw: bool = False,
    sketch: bool = True,
    runs: int = 0,
    column: bool = True,
) -> list[Verdict]:
    """Measure whatever is missing, unless only redrawing. Then write the figures, and judge the claims."""
    folder = rows(entry, out, size)
    if redraw and not folder.exists():
        raise ValueError(f"{folder} has no rows to redraw from; run once without --redraw")
    with precision.pinned(), style.styled(), ThreadPoolExecutor(1) as aside:
        # A sketch mostly compiles, so it is drawn while the sweeps run.
        sketching = aside.submit(precision.pinned()(entry.sketch)) if sketch and entry.sketch else None
        if not redraw:
            measure(entry.measurements, folder, size, runs)
        if sketching:
            sheet = sketching.result()
            sheet.finish()
            _save(sheet.figure, out, f"{entry.name}-construction")

        evidence = Evidence(folder)
        for each in filter(None, [entry, entry.companion]):
            wide = figure(each, evidence, column=False)
            _save(wide, out, each.name)
            if column and wide.get_figwidth() > style.COLUMN:
                _save(figure(each, evidence, column=True), out, f"{each.name}-column")
        return list(entry.judge(evidence))


@style.styled()
def figure(entry: Entry, evidence: Evidence, column: bool) -> Figure:
    """An entry's figure, with its finding above and its note below."""
    sheet = entry.draw(evidence, column)
    finding = entry.finding if isinstance(entry.finding, str) else entry.finding(evidence)
    sheet.head(finding, entry.note)
    sheet.finish()
    return sheet.figure


def _save(drawn: Figure, out: Path, name: str) -> None:
    style.save(drawn, out / f"{name}.png")
    drawn.set_layout_engine("none")  # the layout is settled, and is slow to find again
    style.save(drawn, out / f"{name}.pdf")


def reproduce(names: list[str], size: Size, out: Path, redraw: bool, publish: bool, runs: int = 0) -> bool:
    """Render some results, or all, and write their scoreboard. Returns whether every claim held."""
    if publish and (names or size == "quick"):
        raise ValueError("--publish replaces the whole scoreboard, so it takes no names and no --quick")
    if publish and not (DOCS / "scoreboard.md").exists():
        raise ValueError("--publish writes into the manual, so it needs a clone of jaxlb")
    entries = [find(name) for name in names or NAMES]
    if publish and not redraw:
        runs = max(runs, PUBLISHED_RUNS)

    judged: dict[str, list[Verdict]] = {}
    for entry in entries:
        jax.clear_caches()  # no result uses the programs of an earlier one
        began = time.perf_counter()
        judged[entry.name] = render(entry, out, size, redraw, runs=runs, column=size != "quick")
        print(f"{entry.title}: {out / entry.name}.png, {time.perf_counter() - began:.0f} s")
        for verdict in judged[entry.name]:
            mark = "held" if verdict.held else "FAILED"
            print(f"  {mark:6} {verdict.claim}\n  {'':6} {verdict.test}", flush=True)

    board = out / (f"scoreboard-{'-'.join(names)}.md" if names else "scoreboard.md")
    board.write_text(scoreboard.markdown(judged, size, runs), encoding="utf-8")
    print(f"Wrote {board}")
    if publish:
        shutil.copy(board, DOCS)
        for picture in out.glob("*.png"):
            shutil.copy(picture, DOCS / "figures")
    return all(verdict.held for verdicts in judged.values() for verdict in verdicts)
