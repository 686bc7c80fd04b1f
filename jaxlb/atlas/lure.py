"""Contexts in a hostile order ruin LinUCB at any ε > 0, and an enlarged bonus saves it."""

import math
from collections.abc import Iterator

import numpy as np

from jaxlb.atlas import drawing, noisy_bandit
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Sweep
from jaxlb.atlas.noisy_bandit import MEAN_REGRET, MEAN_SLOPE, named
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import Verdict
from jaxlb.plots import style
from jaxlb.plots.layout import Sheet
from jaxlb.reports import labels

EPSILON = 0.1
WARMUP = 10_000  # W, which is the first half of the rounds
THRESHOLD = 2 + 2 * math.sqrt(2)  # without noise, LinUCB is lured exactly if Wε² is larger
LURED_SLOPE = 0.5  # the gap between the two later actions
ESCAPED_SLOPE = 0.01  # a fiftieth of that


def _rounds(count: int) -> np.ndarray:
    """Runs with warm-ups of many lengths, and with the two on either side of the threshold."""
    longest_safe = math.floor(THRESHOLD / EPSILON**2)
    warmups = np.append(np.geomspace(50, WARMUP, count).round(), [longest_safe, longest_safe + 1])
    return 2 * warmups


_LURE = {"instance": "lure", "epsilon": EPSILON}
_RUNS = BySize(20, 200, 1000)
_LEARNERS = {"learner": ["linucb", "thompson", "linucb-enlarged"], "settings": {"bonus": ["sum", "root"]}}
_ROUNDS = BySize(_rounds(8), _rounds(16), _rounds(40))
MEASUREMENTS = [
    Sweep("time", "noisy-bandit", runs=_RUNS, points=[_LEARNERS, {"epsilon": 0}], rounds=2 * WARMUP, **_LURE),
    Sweep("warmup", "noisy-bandit", runs=_RUNS, noise=[0, 0.5], rounds=_ROUNDS, **_LURE),
]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(2, column)
    left, right = sheet.axes

    # The checkpoints are geometric, so on a linear axis the early ones would crowd.
    curves = named(evidence.curves("time")).query(f"time == 1 or time >= {WARMUP / 4}")
    noisy_bandit.each_over_time(left, curves.query("epsilon > 0"))
    drawing.regret_over_time(left, curves.query("epsilon == 0"), "control: linucb at ε = 0", drawing.GREY)
    bounded = curves.query("who == 'enlarged, sum'")
    style.formula(left, bounded["time"], bounded["bound"], label="the enlarged bonuses' bound")
    left.set(xlabel="rounds n", ylabel="mean cumulative regret", xticks=[0, WARMUP, 2 * WARMUP])
    left.set_ylim(-0.05 * WARMUP * LURED_SLOPE, 1.3 * WARMUP * LURED_SLOPE)  # the bound would squash the rest
    left.set_title(f"lure: ε = {EPSILON}, W = {WARMUP:,}; {labels.runs(curves['runs'])}")

    table = evidence.summary("warmup")
    table["strength"] = table["warmup"] * EPSILON**2
    for noise, own in table.groupby("noise"):
        series = drawing.GREY if noise == 0 else 0
        drawing.along(right, own, "strength", MEAN_SLOPE, f"linucb, σ = {noise:g}", series)
    style.formula(
        right, [THRESHOLD, THRESHOLD], [-0.03, 0.53], label="Wε² = 2 + 2√2, the exact edge at σ = 0"
    )
    right.set(xscale="log", xlabel="Wε²", ylabel="mean regret a round after W")
    right.set_title("How long the lure must last")
    return sheet


def judge(evidence: Evidence) -> Iterator[Verdict]:
    table = named(evidence.estimates("time"))
    plain = table.query("epsilon > 0 and learner != 'linucb-enlarged'")
    slope = Quantity.estimated(plain, MEAN_SLOPE, "the slope of {who}")
    yield slope.equals(LURED_SLOPE, "On lure, LinUCB and Thompson sampling lose 1/2 in every round")

    noiseless = evidence.estimates("warmup").query("noise == 0")
    is_lured = noiseless["warmup"] * EPSILON**2 > THRESHOLD
    law = np.where(is_lured, LURED_SLOPE * noiseless["warmup"], 0)
    regret = Quantity.estimated(noiseless, MEAN_REGRET, "its regret at W = {warmup}")
    yield regret.equals(law, "Without noise, LinUCB loses (n − W)/2 if Wε² > 2 + 2√2, and otherwise nothing")

    slope = Quantity.estimated(table.query("learner == 'linucb-enlarged'"), MEAN_SLOPE, "the slope of {who}")
    yield slope.below(ESCAPED_SLOPE, "An enlarged bonus escapes the lure")

    claim = "The bound on regret holds on lure, with probability 1 − δ"
    yield noisy_bandit.bound_holds(evidence, "time", claim)

    slope = Quantity.estimated(table.query("epsilon == 0"), MEAN_SLOPE, "its slope")
    yield slope.below(ESCAPED_SLOPE, "Control for lure: at ε = 0 LinUCB is not lured")


ENTRY = Entry(
    name="lure",
    title="A hostile order of contexts ruins LinUCB",
    finding="A tiny error, shown in a hostile order, costs LinUCB a half in every round",
    note="The instance is jaxlb's own, and the enlarged bonus is after Lattimore, Szepesvári and "
    "Weisz. There is no floor, since that bonus escapes. The control has no error.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
)
