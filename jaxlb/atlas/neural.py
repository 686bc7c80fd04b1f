"""A neural network meets the same bounds as a linear learner, and generalises where that one does."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from jaxlb.atlas import drawing
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Sweep
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import Verdict
from jaxlb.plots import style
from jaxlb.plots.layout import Sheet
from jaxlb.reports import labels

LEVEL = 0.5
HORIZON = 8  # of `gap`
# Each learner's best settings on each family, under another seed. docs/results/neural.md gives the sweeps.
TUNED: dict[str, dict[str, dict[str, float]]] = {
    "gap": {"dqn": {"learning_rate": 0.003, "chance": 1}, "lsvi-ucb": {"scale": 2}},
    "tree": {"dqn": {"learning_rate": 0.001, "chance": 1}, "lsvi-ucb": {"scale": 0.2}},
    "mdp": {"dqn": {"learning_rate": 0.01, "chance": 0.1}, "lsvi-ucb": {"scale": 6}},
}
LEARNERS = ("dqn", "lsvi-ucb")
ONE_HOT = "mdp-one-hot"  # the sweep of the network that is given no features

_FAMILIES: dict[str, dict[str, Any]] = {
    "gap": {"horizon": HORIZON},
    "tree": {"features": "value", "vectors": "code"},
    "mdp": {"instance": "low-rank"},
}


def _sizes(name: str, budgets: dict[int, int]) -> list[dict[str, int]]:
    return [{name: size, "budget": budget} for size, budget in budgets.items()]


_GAPS = _sizes("actions", {128: 512, 256: 768, 512: 1024})
_TREES = _sizes("horizon", {5: 256, 6: 512, 7: 1024, 8: 2048})
_LINEAR = _sizes("states", {16: 128, 256: 128, 4096: 128})
_POINTS = {
    "gap": BySize(_GAPS[:1], _GAPS, [*_GAPS, {"actions": 1024, "budget": 8192}]),
    "tree": BySize(_sizes("horizon", {4: 128, 7: 512}), _TREES, [*_TREES, {"horizon": 10, "budget": 16_384}]),
    "mdp": BySize(_LINEAR[:2], _LINEAR, _LINEAR),
}
_RUNS = {"gap": BySize(60, 60, 2000), "tree": BySize(100, 150, 2000), "mdp": BySize(100, 150, 2000)}


def _sweep(name: str, family: str, learner: str, points: object, runs: BySize, **settings: object) -> Sweep:
    options = _FAMILIES[family] | {"learner": learner, "level": LEVEL, "points": points}
    settings |= TUNED[family][learner]
    if learner == "dqn":  # one network everywhere, in the usual precision of deep learning
        settings["depth"] = 1
        options["dtype"] = "float32"
    return Sweep(name, family, runs=runs, settings=settings, **options)


def _later(family: str) -> BySize:
    """The runs of a sweep that the quick size leaves out."""
    return replace(_RUNS[family], quick=None)


_FEW_STATES = _sizes("states", {16: 128, 64: 512, 256: 1024})
MEASUREMENTS = [
    *(_sweep(f"{family}-dqn", family, "dqn", _POINTS[family], _RUNS[family]) for family in _FAMILIES),
    *(
        _sweep(f"{family}-lsvi-ucb", family, "lsvi-ucb", _POINTS[family], _later(family))
        for family in _FAMILIES
    ),
    _sweep(ONE_HOT, "mdp", "dqn", _FEW_STATES, _later("mdp"), one_hot=True),
]


def _with_states(family: str, table: pd.DataFrame) -> pd.DataFrame:
    """The count leaves out the absorbing state of `gap`, and is of the last level of a tree."""
    if family == "gap":
        table = table.assign(states=table["actions"])
    if family == "tree":
        table = table.assign(states=2 ** (table["horizon"] - 1))
    return table.sort_values("states")


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(3, column)
    titles = {
        "gap": f"gap: linear Q*, d = 65, H = {HORIZON}",
        "tree": "tree: near-linear Q*, d = 64",
        "mdp": "Control: a linear MDP, d = 8",
    }
    for ax, (family, title) in zip(sheet.axes, titles.items(), strict=True):
        _panel(ax, evidence, family, title)
    for ax in sheet.axes[1:]:
        ax.sharey(sheet.axes[0])
    return sheet


def _panel(ax: Axes, evidence: Evidence, family: str, title: str) -> None:
    sweeps = {f"{family}-{learner}": learner for learner in LEARNERS}
    if family == "mdp":
        sweeps[ONE_HOT] = "dqn without the features"
    tables = {name: _with_states(family, evidence.summary(name)) for name in sweeps if name in evidence}
    for series, (name, table) in enumerate(tables.items()):
        drawing.along(ax, table, "states", "complexity", sweeps[name], series)
    network = tables[f"{family}-dqn"]
    if "floor" in network:
        style.formula(ax, network["states"], network["floor"], label="floor for every learner")
    every = pd.concat(tables.values())
    ax.set(
        xscale="log", yscale="log", xlabel="states", ylabel=labels.statistic("complexity", LEVEL, "episodes")
    )
    ax.set_title(f"{title}\n{labels.runs(every['runs'])}")
    drawing.ticks_at(ax, every["states"])


def judge(evidence: Evidence) -> Iterator[Verdict]:
    def estimates(family: str, sweep: str = "") -> pd.DataFrame:
        """A censored point stands at its budget, which it is known to exceed."""
        table = _with_states(family, evidence.estimates(sweep or f"{family}-dqn"))
        return table.assign(complexity=np.minimum(table["complexity"], table["budget"]))

    words = "its episodes with {states:,} states"
    for family, where in {"gap": "gap", "tree": "the tree"}.items():
        table = estimates(family)
        episodes = Quantity.estimated(table, "complexity", words)
        yield episodes.at_least(table["floor"], f"On {where}, dqn does not fall below the floor")

    def growth(table: pd.DataFrame, times: int) -> tuple[Quantity, float]:
        least = table.iloc[0]
        against = f"{times} times those with {least['states']}"
        largest = Quantity.estimated(table.tail(1), "complexity", f"{words}, against {against}")
        return largest, times * least["complexity"]

    episodes, bound = growth(estimates("tree"), times=2)
    yield episodes.above(bound, "On the tree, dqn's episodes grow with the states")
    episodes, bound = growth(estimates("mdp"), times=3)
    yield episodes.below(bound, "Control: on a linear MDP, the same network generalises across states")
    if ONE_HOT in evidence:
        episodes, bound = growth(estimates("mdp", ONE_HOT), times=3)
        yield episodes.above(bound, "Without the features, its episodes grow with the states there too")


ENTRY = Entry(
    name="neural",
    title="Does a neural network escape the bound?",
    finding="Does a neural network escape the bound? No, though it generalises where the MDP is linear",
    note="dqn is after Mnih and others, with one hidden layer. Both learners get the same features, and are "
    "tuned for each panel. The floor binds every learner. The control is a linear MDP.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
)
