"""A regret of ε√d a round is the worst case, and is also the price of guarding against it."""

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

EPSILON = 0.01
ROUNDS = 2000  # too few to find the needle in the noise
RANDOM = {"instance": "random", "actions": 64, "dim": 16, "rounds": 20_000}

_RUNS = BySize(30, 100, 300)
_ALL = ["linucb", "thompson", "ucb", "elimination"]
_LINEAR = ["linucb", "thompson", "linucb-enlarged"]
_NUDGE = 1.09  # the factor on d between neighbouring learners, whose markers would hide each other
_LARGEST = {"dim": 256, "actions": 1024}
MEASUREMENTS = [
    Sweep(
        "needle",
        "noisy-bandit",
        runs=_RUNS,
        # Kerdock's frames, whose coherence is 1/√d.
        points=[{"dim": 16, "actions": 144}, {"dim": 64, "actions": 1024}, BySize(None, _LARGEST, _LARGEST)],
        instance="needle",
        epsilon=EPSILON,
        rounds=ROUNDS,
        learner=BySize(["linucb"], _ALL, _ALL),
    ),
    Sweep(
        "random",
        "noisy-bandit",
        runs=_RUNS,
        z=BySize([0.25, 1], [0.125, 0.25, 0.5, 1], [0.125, 0.18, 0.25, 0.35, 0.5, 0.7, 1]),
        learner=BySize(["linucb", "linucb-enlarged"], _LINEAR, _LINEAR),
        settings={"bonus": BySize(["root"], ["root", "sum"], ["root", "sum"])},
        **RANDOM,
    ),
]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(2, column)
    left, right = sheet.axes

    needle = named(evidence.summary("needle"))
    places = needle["who"].map(_ALL.index) - (needle["who"].nunique() - 1) / 2
    noisy_bandit.each_along(
        left, needle.assign(x=needle["dim"] * _NUDGE**places), "x", MEAN_REGRET, per=ROUNDS
    )
    for line in left.lines:
        line.set_linestyle("")  # they would all lie on the law
    sizes = needle.drop_duplicates("dim").sort_values("dim")
    style.formula(left, sizes["dim"], sizes["z"], label="z = ε√d", series=1)
    style.formula(left, sizes["dim"], sizes["floor"] / ROUNDS, label="the floor, for every learner")
    left.set(
        xscale="log",
        xlabel="features d (learners set slightly apart)",
        ylabel="mean regret a round",
        ylim=(0, None),
    )
    left.set_title(f"needle: ε = {EPSILON}, n = {ROUNDS:,}; {labels.runs(needle['runs'])}")
    drawing.ticks_at(left, sizes["dim"])

    random = named(evidence.summary("random"))
    noisy_bandit.each_along(right, random, "z", MEAN_SLOPE)
    z = np.unique(random["z"])
    style.formula(right, z, z, label="z = ε√d", series=1)
    right.set(xscale="log", yscale="log", xlabel="z = ε√d", ylabel="mean slope of regret")
    right.set_title("Control, random: K = {actions}, d = {dim}, n = {rounds:,}".format_map(RANDOM))
    drawing.ticks_at(right, random["z"])
    return sheet


def judge(evidence: Evidence) -> Iterator[Verdict]:
    needle = named(evidence.estimates("needle"))
    regret = Quantity.estimated(needle, MEAN_REGRET, "the regret of {who} at d = {dim}")
    # The slack is for the few rounds in which a learner plays the needle.
    yield regret.equals(ROUNDS * needle["z"], "On needle, every learner loses ε√d a round", slack=0.02)
    yield regret.at_least(needle["floor"], "On needle, no learner's regret is below the floor")

    random = named(evidence.estimates("random"))
    plain = random.query("who == 'linucb'")
    slope = Quantity.estimated(plain, MEAN_SLOPE, "its slope at z = {z:g}")
    yield slope.below(plain["z"] / 10, "Control for needle: on random, LinUCB loses under z/10 a round")

    root = random.query("who == 'enlarged, root'")
    slope = Quantity.estimated(root, MEAN_SLOPE, "its slope at z = {z:g}")
    yield slope.above(0.4 * root["z"], "The bonus ε√t·‖x‖ loses over 0.4z a round even there")

    claim = "The enlarged bonuses' bound holds on random, with probability 1 − δ"
    yield noisy_bandit.bound_holds(evidence, "random", claim)


ENTRY = Entry(
    name="regret-slope",
    title="The slope ε√d of regret (after Lattimore, Szepesvári and Weisz)",
    finding="The worst errors cost every learner ε√d a round, and random ones cost far less",
    note="After Lattimore, Szepesvári and Weisz. The floor binds every learner on needle. The "
    "control is random, whose errors are as large but not arranged.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
)
