"""Lemma 2: the largest width against 2ε√t."""

import math
from collections.abc import Iterator

import jax
import numpy as np
import pandas as pd

from jaxlb.atlas import drawing
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Computed
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import Verdict
from jaxlb.core import Array
from jaxlb.kernels.confidence import value_bounds
from jaxlb.learners.bandit.confidence_set import trial_bound
from jaxlb.plots import style
from jaxlb.plots.layout import Sheet
from jaxlb.problems import bandit
from jaxlb.problems.bandit import checks
from jaxlb.reports import estimates

ACTIONS = 256
DIM = 8
EPSILON = 0.01
BOUND = trial_bound(DIM, EPSILON)  # T
WIDE = 2 * EPSILON * math.sqrt(BOUND)  # the width that the lemma says is gone by then
FIRST_WIDTH = 2  # before any trial, a reward can be anywhere from -1 to 1
TRIALS = math.floor(BOUND) + 1  # one more than the lemma allows, so that it can fail
SHOWN = np.unique(np.geomspace(1, TRIALS - 1, 26).round().astype(int))
LABELS = {"max-width": "max-width", "random play": "random play (control)"}


@jax.jit
def _largest_widths(table: Array, rewards: Array, epsilon: float) -> tuple[Array, Array]:
    """Under `max-width`, and in the table's own order, which is random since the features are independent."""

    def in_order(count: Array) -> Array:
        lower, upper = value_bounds(table, table[:TRIALS], rewards[:TRIALS], epsilon, 1, count)
        return (upper - lower).max()

    widest_first = checks.largest_widths(bandit.Bandit(table, rewards, epsilon), TRIALS)
    return widest_first, jax.lax.map(in_order, SHOWN)


def _widths(runs: int) -> pd.DataFrame:
    """A line for each way to play, run and number of trials."""
    parts = []
    for run, key in enumerate(jax.random.split(jax.random.key(0), runs)):
        instance = bandit.instance(key, ACTIONS, DIM, EPSILON)
        widest_first, in_order = map(
            np.asarray, _largest_widths(instance.table, instance.rewards, instance.epsilon)
        )
        parts.append({"play": "max-width", "run": run, "trials": range(TRIALS), "width": widest_first})
        parts.append({"play": "random play", "run": run, "trials": SHOWN, "width": in_order})
    return pd.concat(map(pd.DataFrame, parts), ignore_index=True)


MEASUREMENTS = [Computed("widths", _widths, runs=BySize(20, 100, 1000))]


def draw(evidence: Evidence, column: bool) -> Sheet:
    sheet = drawing.panels(1, column)
    (ax,) = sheet.axes
    table = evidence.table("widths")
    shown = table[table["trials"].isin(SHOWN)]
    for series, (play, label) in enumerate(LABELS.items()):
        by_trials = shown[shown["play"] == play].groupby("trials")["width"]
        mean, low, high = np.transpose([estimates.average(widths.to_numpy()) for _, widths in by_trials])
        style.measured(ax, SHOWN, mean, low, high, label=label, series=series)
    style.formula(ax, SHOWN, 2 * EPSILON * np.sqrt(SHOWN), label="2ε√t, as printed", series=1)
    style.formula(ax, [1, BOUND, BOUND], [WIDE, WIDE, FIRST_WIDTH], label="the bound: below 2ε√T by t = T")
    ax.set(xscale="log", yscale="log", xlabel="trials t", ylabel="mean largest width (reward)")
    ax.set_title(f"masked: K = {ACTIONS}, d = {DIM}, ε = {EPSILON}; {table['run'].nunique():,} runs")
    return sheet


def judge(evidence: Evidence) -> Iterator[Verdict]:
    table = evidence.table("widths").query("play == 'max-width'")
    is_wide = table.pivot(index="run", columns="trials", values="width") >= WIDE
    streaks = np.logical_and.accumulate(is_wide.to_numpy(), axis=1).sum(axis=1)
    longest = Quantity.exact(streaks.max(), f"the most such trials in {len(streaks):,} runs")
    yield longest.at_most(BOUND, "the largest width stays at 2ε√T or more for at most T trials (Lemma 2)")


ENTRY = Entry(
    name="widths",
    title="How fast widths shrink (Van Roy and Dong, Lemma 2)",
    finding="Widths collapse after d trials, long before the bound, and then level off",
    note="After Van Roy and Dong's Lemma 2. It is an upper bound, so there is no floor. The "
    "control plays at random.",
    measurements=MEASUREMENTS,
    draw=draw,
    judge=judge,
)
