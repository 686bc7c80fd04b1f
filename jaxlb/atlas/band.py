"""The grey band itself: what the best learner needs on the worst rewards, for fixed random features."""

from collections.abc import Iterator
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

import jaxlb
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Computed, Sweep
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import Verdict
from jaxlb.floors import brackets
from jaxlb.floors.game import Game
from jaxlb.plots import band_figure, style
from jaxlb.plots.layout import Sheet
from jaxlb.problems.bandit import hardest, theory

TOLERANCE = 0.25  # the experiment's default
_FEW = 3  # times d is few trials, for the heading


def _brackets(actions: int, dim: int, epsilons: list[float]) -> pd.DataFrame:
    features = hardest.features(actions, dim)
    games = [Game(features, epsilon, TOLERANCE) for epsilon in epsilons]
    return brackets.table(brackets.several(games, thorough=True))[brackets.COLUMNS]


def _attacks(actions: int, dim: int, searches: list[tuple[float, int]]) -> pd.DataFrame:
    """The longest run of `exact` that the adversary finds at each ε, with a search of so many runs."""
    features = hardest.features(actions, dim)
    lines = []
    for epsilon, runs in searches:
        worst = jaxlb.adversary("exact", features, epsilon, TOLERANCE, search=runs)
        lines.append({"epsilon": epsilon, "runs": runs, "trials": worst.trials, "sound": worst.sound})
    return pd.DataFrame(lines)


_SIZES = {"actions": BySize(64, 256, 1024), "dim": BySize(4, 16, 16)}
_GRID = [0.01, 0.02, 0.03, 0.035, 0.04, 0.045, 0.05, 0.055, 0.06, 0.065, 0.07, 0.075, 0.08, 0.085, 0.09, 0.1]
_BRACKETED = BySize([0.02, 0.06, 0.09, 0.11, 0.12], _GRID, _GRID)

# A short run is hard to lengthen, and a long one is slow, so the middle values of ε get the longest searches.
_RUNS_BY_EPSILON = {
    0.01: 16,
    0.02: 32,
    0.03: 96,
    0.04: 160,
    0.05: 192,
    0.06: 320,
    0.07: 96,
    0.08: 16,
    0.09: 16,
    0.1: 16,
}
_SEARCHES = BySize(
    quick=[(0.02, 32), (0.06, 64), (0.11, 32)],
    default=list(_RUNS_BY_EPSILON.items()),
    full=[(epsilon, 4 * runs) for epsilon, runs in _RUNS_BY_EPSILON.items()],
)
_EPSILONS = [0.01, 0.025, 0.04, 0.06, 0.075, 0.085, 0.15]
_PLAYED = BySize([0.02, 0.06, 0.11, 0.15], _EPSILONS, [*_EPSILONS, 0.092])
MEASUREMENTS: list[Sweep | Computed] = [
    Computed("bounds", _brackets, threaded=True, epsilons=_BRACKETED, **_SIZES),
    Computed("attacks", _attacks, threaded=True, searches=_SEARCHES, **_SIZES),
    Sweep(
        "exact",
        "bandit",
        runs=BySize(40, 40, 200),
        epsilon=_PLAYED,
        instance=["hardest", "masked"],
        learner="exact",
        **_SIZES,
    ),
]


def finding(evidence: Evidence) -> str:
    bounds = evidence.table("bounds")
    actions, dim = _sizes(evidence)
    easy = bounds[bounds["adaptive_ceiling"] <= _FEW * dim].iloc[-1]
    hard = bounds[bounds["sure_floor"] >= min(actions / 2, bounds["sure_floor"].max())].iloc[0]
    return (
        f"Here {easy['adaptive_ceiling']:.0f} trials always find a good action up to "
        f"ε = {easy['epsilon']:g}, but by ε = {hard['epsilon']:g} that takes {hard['sure_floor']:.0f} or more"
    )


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = Sheet(shared=False, width=style.COLUMN if column else style.PAGE, height=2.5 if column else 3.2)
    (ax,) = sheet.axes
    bounds = evidence.table("bounds")
    attacks = evidence.table("attacks")
    actions, dim = _sizes(evidence)

    band_figure.always_right(ax, bounds)
    ax.plot(attacks["epsilon"], attacks["trials"], "o-", color=style.colour_of(0), linewidth=1.6, zorder=3)
    _label_curves(ax, bounds, attacks, column)

    easy = theory.EASY_Z / np.sqrt(dim)
    hard = theory.hard_z(actions) / np.sqrt(dim)
    ticks = [dim * 2**power for power in range(actions.bit_length()) if dim * 2**power <= actions]
    names = {dim: f"d = {dim}", actions: f"K = {actions:,}"}
    ax.set(yscale="log", ylim=(dim / 1.7, actions * 1.2), ylabel="trials to be always right")
    ax.set_yticks(ticks, [names.get(tick, str(tick)) for tick in ticks])
    ax.set_yticks([], minor=True)
    ax.set_xlabel(f"misspecification ε (the theorems are silent from {easy:.2g} to {hard:.2g})")
    searches = f"The adversary tries up to {attacks['runs'].max():,} runs."
    ax.set_title(f"K random unit features in d dimensions, tolerance {TOLERANCE}. {searches}")
    return sheet


def _sizes(evidence: Evidence) -> tuple[int, int]:
    actions, dim = evidence.runs("exact")[["actions", "dim"]].iloc[0]
    return int(actions), int(dim)


def _label_curves(ax: Axes, bounds: pd.DataFrame, attacks: pd.DataFrame, column: bool) -> None:
    """Each label stands by a point of its curve, which is found by its share of the way along the axis."""

    def label(text: str, table: pd.DataFrame, name: str, share: float, **look: Any) -> None:
        wanted = bounds["epsilon"].min() + share * np.ptp(bounds["epsilon"])
        line = table.iloc[np.abs(table["epsilon"] - wanted).argmin()]
        point = (line["epsilon"], line[name])
        ax.annotate(text, point, textcoords="offset points", size=6.5 if column else 8, **look)

    edge: dict[str, Any] = {"color": band_figure.EDGE}
    ceiling = "ceiling: this many\nprovably suffice"
    label(ceiling, bounds, "adaptive_ceiling", 0.39, xytext=(-4, 8), ha="right", va="bottom", **edge)
    floor = "floor: no learner can do with fewer"
    label(floor, bounds, "sure_floor", 0.33, xytext=(0, -6), ha="center", va="top", **edge)
    learner = "exact" if column else "the learner exact,\nagainst an adversary"
    label(learner, attacks, "trials", 0.44, xytext=(5, -2), va="top", color=style.colour_of(0))


def judge(evidence: Evidence) -> Iterator[Verdict]:
    table = evidence.estimates("exact").sort_values("epsilon")
    worst = table.query("instance == 'hardest'")
    words = "its mean trials at ε = {epsilon:g}"
    trials = Quantity.estimated(worst, "mean", words)
    yield trials.at_least(worst["floor_mean"], "On hardest, exact does not beat the certified floor")

    runs = evidence.runs("exact")
    misses = Quantity.exact((~runs["success"]).sum(), f"runs that did not, of {len(runs):,}")
    yield misses.equals(0, "exact always stops, and is right")

    trials = Quantity.estimated(table.query("instance == 'masked'").tail(1), "mean", words)
    yield trials.below(worst["floor_mean"].iloc[-1], "Control: masked takes exact below the floor of hardest")

    bounds = evidence.table("bounds")
    actions, dim = _sizes(evidence)
    z = bounds["epsilon"] * np.sqrt(dim)
    enough = z[bounds["adaptive_ceiling"] <= 2 * dim].max()
    enough = Quantity.exact(enough, "the largest z on the grid at which they are")
    yield enough.above(theory.EASY_Z, "2d trials are enough well past condition (4)")

    needed = Quantity.exact(z[bounds["floor"] >= 2 * dim].min(), "the least z on the grid at which they are")
    yield needed.below(theory.hard_z(actions), "2d trials are needed well before condition (3)")

    gain = (bounds["ceiling"] / bounds["adaptive_ceiling"]).max()
    gain = Quantity.exact(gain, "the covering's trials over the least ceiling, at most")
    yield gain.above(2, "Looking at the outcomes more than halves the ceiling at some ε")

    attacks = evidence.table("attacks").merge(bounds, on="epsilon")
    fooled = Quantity.exact((~attacks["sound"]).sum(), f"searches that did, of {len(attacks)}")
    yield fooled.equals(0, "The adversary never fools exact")

    longest = Quantity.exact_at_each(attacks, attacks["trials"], "its longest run at ε = {epsilon:g}")
    yield longest.at_least(attacks["sure_floor"], "The adversary drives exact up to the floor")
    yield longest.at_most(attacks["adaptive_ceiling"], "The adversary does not drive exact past the ceiling")


ENTRY = Entry(
    name="band",
    title="The grey band: the best learner on the worst rewards",
    finding=finding,
    note="The best learner's worst case lies in the shaded area. The floor and the ceiling are jaxlb's own, "
    "for the bandit of Van Roy and Dong. The control, an easy family of rewards, is on the scoreboard.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
)
