"""Features stop paying when actions are few, or when z = ε√d nears 2."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from jaxlb.atlas import drawing, noisy_bandit
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Sweep
from jaxlb.atlas.noisy_bandit import MEAN_REGRET, named
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import SPLIT, Verdict
from jaxlb.core.columns import REGRET
from jaxlb.plots import style
from jaxlb.plots.layout import Sheet
from jaxlb.reports import estimates, labels

ACTIONS = 256
DIM = 16
ROUNDS = 10_000

_ALL = ["linucb", "thompson", "ucb"]
MEASUREMENTS = [
    Sweep(
        "sweep",
        "noisy-bandit",
        runs=BySize(80, 200, 400),
        points=[
            {"z": 0, "actions": BySize([16, 256], [16, 64, 128, 256, 1024], 2 ** np.arange(4, 11))},
            {"actions": ACTIONS, "z": BySize([0, 1, 3], np.linspace(0, 3, 7), np.linspace(0, 3, 13))},
        ],
        dim=DIM,
        rounds=ROUNDS,
        learner=BySize(["linucb", "ucb"], _ALL, _ALL),
    )
]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(2, column)
    left, right = sheet.axes
    right.sharey(left)
    table = named(evidence.summary("sweep"))
    ylabel = f"mean regret in {ROUNDS:,} rounds"

    exact = table.query("z == 0").sort_values("actions")
    noisy_bandit.each_along(left, exact, "actions", MEAN_REGRET)
    bounded = exact.query("who == 'linucb'")
    style.formula(left, bounded["actions"], bounded["bound"], label="linucb's bound, which needs z = 0")
    left.set(xscale="log", yscale="log", xlabel="actions K", ylabel=ylabel)
    left.set_title(f"masked: d = {DIM}, z = 0; {labels.runs(table['runs'])}")

    misspecified = table.query(f"actions == {ACTIONS}").sort_values("z")
    noisy_bandit.each_along(right, misspecified, "z", MEAN_REGRET)
    for who, own in misspecified.query("who != 'ucb'").groupby("who"):
        series = noisy_bandit.SERIES.index(who)
        colour = style.colour_of(series)
        median = own[f"median_{REGRET}"]
        right.plot(own["z"], median, color=colour, lw=0.9, dashes=(1, 1), label=f"{who}, median")
    right.set(xlabel="z = ε√d", ylabel=f"regret in {ROUNDS:,} rounds")
    right.set_title(f"K = {ACTIONS}, d = {DIM}; means, unless stated")
    return sheet


def judge(evidence: Evidence) -> Iterator[Verdict]:
    runs = evidence.runs("sweep")
    yield _excess(runs, ACTIONS, z=1).below(0, "With many actions and a good fit, features pay")
    claim = "With as few actions as features, the control ucb does better than LinUCB"
    yield _excess(runs, DIM, z=0).above(0, claim)
    yield _excess(runs, ACTIONS, z=3).above(0, "At z = 3, the control ucb does better than LinUCB")
    claim = "LinUCB's bound holds for any number of actions, with probability 1 − δ"
    yield noisy_bandit.bound_holds(evidence, "sweep", claim)


def _excess(runs: pd.DataFrame, actions: int, z: float) -> Quantity:
    """LinUCB's regret less the control's, paired run by run."""
    at_point = runs.query(f"actions == {actions} and z == {z}")
    regret = at_point.pivot(index="run", columns="learner", values=REGRET)
    excess = estimates.average((regret["linucb"] - regret["ucb"]).to_numpy(), SPLIT)
    return Quantity.single(excess, f"linucb's regret less ucb's, at K = {actions}, z = {z:g}")


ENTRY = Entry(
    name="regret-features",
    title="When features stop paying under noise",
    finding="Under noise, LinUCB's features pay only with many actions and ε√d below about 2",
    note="LinUCB and its bound are Abbasi-Yadkori, Pál and Szepesvári's. No floor is proved for "
    "this family. The control, ucb, ignores the features.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
)
