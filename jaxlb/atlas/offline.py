"""Theorem 5.7: offline evaluation needs (d/2)^H samples per level, and on-policy data remove the growth."""

from collections.abc import Iterator
from functools import partial

import numpy as np
import pandas as pd

import jaxlb
from jaxlb.atlas import drawing
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.mdp_diagram import draw_mdp
from jaxlb.atlas.measuring import BySize, Computed, Sweep
from jaxlb.atlas.quantity import Quantity, shares
from jaxlb.atlas.verdict import Verdict
from jaxlb.plots import style
from jaxlb.plots.layout import Sheet
from jaxlb.problems import offline
from jaxlb.problems.offline import theory
from jaxlb.reports import labels

DIM = 8
LEVEL = 0.9
LONGEST = 20  # a long span of horizons pins the base down with few runs
FITTED = (4, np.inf)  # the horizons at which (d/2)^H is large
BUDGETS = {"lspe": 21.6, "likelihood-ratio": 6.57}  # what 90% success takes in the limit, in units of (d/2)^H
AMPLE = 4096  # samples per level for the control, which is a billionth of the floor at the longest horizon
HARD = ("lspe", "test", "dim-4", "dim-16")  # the sweeps that the floor binds
LABELS = {
    "lspe": "LSPE",
    "test": "likelihood-ratio test",
    "on-policy": "control: LSPE on noisy on-policy data",
    "covered": "control: LSPE with a fifth of the data at ★",
}


def at_its_budget(learner: str, runs: int | BySize) -> Sweep:
    budget = round(BUDGETS[learner] * theory.growth(DIM, LONGEST))
    return Sweep("fixed", "offline", runs=runs, dim=DIM, horizon=LONGEST, learner=learner, budget=budget)


_HORIZONS = BySize([4, LONGEST], [4, 8, 12, LONGEST], [2, 4, 8, 12, 16, LONGEST])
_ON_POLICY = {"coverage": 1, "noise": 1}
_by_horizon = partial(Sweep, dim=DIM, horizon=_HORIZONS)
MEASUREMENTS: list[Sweep | Computed] = [
    _by_horizon("lspe", "offline", runs=BySize(100, 300, 2000)),
    _by_horizon("test", "offline", runs=BySize(None, 300, 2000), learner="likelihood-ratio"),
    _by_horizon("on-policy", "offline", runs=BySize(100, 300, 2000), **_ON_POLICY),
    Sweep(
        "ample", "offline", runs=BySize(300, 300, 2000), dim=DIM, horizon=LONGEST, budget=AMPLE, **_ON_POLICY
    ),
    _by_horizon("covered", "offline", runs=BySize(None, None, 2000), coverage=0.2),
    Sweep("dim-4", "offline", runs=BySize(None, None, 1000), dim=4, horizon=[4, 8, 16, 24, 32]),
    Sweep("dim-16", "offline", runs=BySize(None, None, 1000), dim=16, horizon=[4, 8, 13]),
    at_its_budget("lspe", runs=BySize(300, 1000, 50_000)),
    at_its_budget("likelihood-ratio", runs=BySize(None, 1000, 50_000)),
    Computed("checks", partial(jaxlb.check, "offline"), dim=DIM, horizon=4),
]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(1, column)
    (ax,) = sheet.axes
    for series, (name, label) in enumerate(LABELS.items()):
        if name in evidence:
            drawing.along(ax, evidence.summary(name), "horizon", "complexity", label, series)
    lspe = evidence.summary("lspe").sort_values("horizon")
    style.formula(ax, lspe["horizon"], lspe["floor"], label="floor for every learner")
    doubled = "twice that: floor for LSPE, which assumes only linearity"
    style.formula(ax, lspe["horizon"], lspe["linear_floor"], label=doubled, series=1)
    ax.set(yscale="log", xlabel="horizon H (levels)", ylabel="samples per level for 90% success")
    ax.set_title(f"d = {DIM} features; {labels.runs(lspe['runs'])}")
    drawing.ticks_at(ax, lspe["horizon"])
    return sheet


def judge(evidence: Evidence) -> Iterator[Verdict]:
    failures = Quantity.failed_checks(evidence.table("checks"))
    yield failures.equals(0, "Q^π is linear and E[φφᵀ] = I/d (Assumptions 5.5 and 5.6, Lemma 5.8)")

    words = "{learner}'s samples per level at d = {dim}, H = {horizon}"
    sweeps = [name for name in HARD if name in evidence]
    hard = pd.concat(map(evidence.estimates, sweeps))
    floors = [theory.floor(line.dim, line.horizon, LEVEL) for line in hard.itertuples()]
    samples = Quantity.estimated(hard, "complexity", words)
    yield samples.at_least(floors, "no learner falls below the floor (Theorem 5.7)")

    regression = hard[hard["learner"] == "lspe"]
    samples = Quantity.estimated(regression, "complexity", words)
    claim = "LSPE, which assumes only linearity, does not fall below twice that floor"
    doubled = [theory.doubled_floor(line.dim, line.horizon, LEVEL) for line in regression.itertuples()]
    yield samples.at_least(doubled, claim)

    for name in sweeps:
        fit = evidence.rates(name, over=FITTED).head(1)
        learner, dim = fit[["learner", "dim"]].iloc[0]
        base = Quantity.fitted(fit, "the base on H = {fitted_from:g} to {fitted_to:g}")
        yield base.equals(dim / 2, f"the base of {learner} is d/2 = {dim // 2} (Theorem 5.7)")

    for learner, runs in evidence.runs("fixed").groupby("learner"):
        by_instance = shares(runs, "success", ["horizon", "value"])
        success = Quantity.estimated(
            by_instance, "share", "success at H = {horizon}, on the instance worth {value}"
        )
        budget = f"{BUDGETS[learner]}·(d/2)^H samples per level"
        yield success.equals(LEVEL, f"{learner} succeeds 9 times in 10 with {budget} (Theorem 5.7)")

    # A search may end before it tries a budget that passes at this confidence, so the budget is fixed.
    by_instance = shares(evidence.runs("ample"), "success", ["horizon", "budget", "value"])
    floor = theory.floor(DIM, LONGEST, LEVEL)
    at_budget = (
        f"success at H = {{horizon}} with {{budget:,}} samples per level, where the floor is {floor:.2g}"
    )
    success = Quantity.estimated(by_instance, "share", at_budget)
    yield success.above(LEVEL, "Control: on-policy data take LSPE below the floor (Theorem 5.7)")

    control = evidence.estimates("on-policy")
    samples = Quantity.estimated(control, "complexity", words)
    claim = "Control: on-policy data need samples in proportion to H (Theorem 5.7)"
    yield samples.equals(control["normal"], claim)


def sketch() -> Sheet:
    sheet = Sheet(shared=False, height=2.2)
    (ax,) = sheet.axes
    instance = offline.instance(4, 3, 1)
    shape = instance.rewards.shape  # [levels, states, actions]
    draw_mdp(
        ax,
        instance.mdp,
        states=np.ones(shape[:2], bool),
        names=["1", "2", "★"],
        actions=["action a1", "action a2"],
        highlight=np.broadcast_to(instance.distribution > 0, shape),
    )
    ax.set(title="d = 4, H = 3, worth 1; data in colour", ylabel="state")
    return sheet


ENTRY = Entry(
    name="offline",
    title="Offline evaluation is exponential in the horizon (Wang, Foster and Kakade; Theorem 5.7)",
    finding="With linear values and ideal coverage, offline data must still grow exponentially in H",
    note="The instance is Wang, Foster and Kakade's, and Theorem 5.7 in Shen and Xu's slides. The "
    "lower floor binds every learner. The control has on-policy data.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
    sketch=sketch,
)
