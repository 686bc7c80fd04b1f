"""Theorem 5.7: offline evaluation needs (d/2)^H samples per level, and on-policy data remove the growth."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import jaxlb
from atlas.entry import Entry, Size, Verdict, interval, keep
from atlas.sketch import draw_mdp
from jaxlb.problems import offline
from jaxlb.problems.offline import theory
from jaxlb.reports import style

DIM, LONGEST = 8, 20  # a long span of horizons pins the base down with few runs
FITTED = (4, np.inf)  # the horizons at which (d/2)^H is large
BUDGETS = {"lspe": 21.6, "likelihood-ratio": 6.57}  # in units of (d/2)^H
SOME, MANY = [4, 8, 12, LONGEST], [2, 4, 8, 12, 16, LONGEST]

# Each curve's point, then its runs and horizons by size. A curve with none is left out.
CURVES = {
    "lspe": ({}, {"quick": (50, [4, LONGEST]), "default": (300, SOME), "full": (2000, MANY)}),
    "test": ({"learner": "likelihood-ratio"}, {"default": (300, SOME), "full": (2000, MANY)}),
    "on-policy": (
        {"coverage": 1, "noise": 1},
        {"quick": (50, [4, LONGEST]), "default": (300, SOME), "full": (2000, MANY)},
    ),
    "covered": ({"coverage": 0.2}, {"full": (2000, MANY)}),
    "dim-4": ({"dim": 4}, {"full": (1000, [4, 8, 16, 24, 32])}),
    "dim-16": ({"dim": 16}, {"full": (1000, [4, 8, 13])}),
}
LABELS = {
    "lspe": "LSPE",
    "test": "likelihood-ratio test",
    "on-policy": "control: LSPE on noisy on-policy data",
    "covered": "control: LSPE with a fifth of the data at ★",
}


def measure(folder: Path, size: Size) -> None:
    for name, (point, sizes) in CURVES.items():
        if size in sizes:
            runs, horizons = sizes[size]
            jaxlb.sweep("offline", runs=runs, out=folder / name, **{"dim": DIM, "horizon": horizons, **point})
    learners = ["lspe"] if size == "quick" else list(BUDGETS)
    points = [
        {"learner": name, "budget": round(BUDGETS[name] * theory.growth(DIM, LONGEST))} for name in learners
    ]
    runs = {"quick": 300, "default": 1000, "full": 50_000}[size]
    jaxlb.sweep("offline", runs=runs, out=folder / "fixed", points=points, dim=DIM, horizon=LONGEST)
    keep(folder / "checks.parquet", lambda: jaxlb.check("offline", dim=DIM, horizon=4))


def _results(folder: Path) -> dict[str, jaxlb.Results]:
    return {name: jaxlb.load(folder / name) for name in CURVES if (folder / name).exists()}


def draw(folder: Path) -> Figure:
    made, ax = style.figure(height=3.6)
    tables = {name: results.summary().sort_values("horizon") for name, results in _results(folder).items()}
    for series, (name, label) in enumerate(LABELS.items()):
        if name in tables:
            table = tables[name]
            band = table.complexity, table.complexity_low, table.complexity_high
            style.measured(ax, table.horizon, *band, label=label, series=series, budget=table.budget)
    style.formula(ax, tables["lspe"].horizon, tables["lspe"].floor, label="floor for every learner")
    ax.set(title=f"Theorem 5.7 with d = {DIM} features", xlabel="horizon H (levels)", yscale="log")
    ax.set(ylabel="samples per level for 90% success", xticks=tables["lspe"].horizon)
    style.legend(ax)
    return made


def judge(folder: Path) -> list[Verdict]:
    results = _results(folder)
    every = pd.concat(
        [each.summary().assign(curve=name) for name, each in results.items()], ignore_index=True
    )
    hard, control = every[every.coverage == 0], every[every.curve == "on-policy"].sort_values("horizon")
    looseness = (hard.complexity / hard.floor).groupby(hard.learner).median()
    top = hard[(hard.curve == "lspe") & (hard.horizon == LONGEST)].iloc[0]
    checks = pd.read_parquet(folder / "checks.parquet")
    return [
        Verdict(
            "Assumptions 5.5 and 5.6, Lemma 5.8: Q^π is linear and E[φφᵀ] = I/d",
            f"linear to {checks.measured[checks.check.str.contains('5.5', regex=False)].max():.0e}; "
            f"{checks.holds.sum()} of {len(checks)} checks hold",
            "exact",
            bool(checks.holds.all()),
        ),
        Verdict(
            "Theorem 5.7: no learner's samples per level fall below the floor",
            f"LSPE needs {interval(top, 'complexity', '.3g')} at d = {DIM} and H = {LONGEST}, "
            f"floor {top.floor:.3g}",
            "; ".join(f"{name} needs {ratio:.1f} times the floor" for name, ratio in looseness.items()),
            bool((hard.complexity_high >= hard.floor).all() and np.isfinite(hard.complexity).all()),
        ),
        *(_base(each) for name, each in results.items() if name in set(hard.curve)),
        *(_success(name, rows) for name, rows in jaxlb.load(folder / "fixed").runs.groupby("learner")),
        Verdict(
            "Control for Theorem 5.7: on-policy data need samples in proportion to H",
            f"{interval(control.iloc[0], 'complexity', '.0f')} at H = {control.horizon.min()} "
            f"and {interval(control.iloc[-1], 'complexity', '.0f')} at H = {LONGEST}",
            f"off-policy data need {top.complexity / control.complexity.iloc[-1]:.1e} times as many there",
            bool((control.complexity / control.normal).between(0.5, 2).all()),
        ),
    ]


def _base(results: jaxlb.Results) -> Verdict:
    fit = results.rates(over=FITTED).iloc[0]
    return Verdict(
        f"Theorem 5.7: the base of {fit.learner} is d/2 = {fit.dim // 2}, to within 2%",
        f"{interval(fit, 'rate', '.3f')} on H = {fit.fitted_from:g} to {fit.fitted_to:g}",
        f"{2 * fit.rate / fit.dim:.3f} times d/2",
        bool(abs(2 * fit.rate / fit.dim - 1) <= 0.02),
    )


def _success(learner: str, rows: pd.DataFrame) -> Verdict:
    """It holds unless an instance's successes are as far from 90% as chance gives once in 1000 times."""
    tests = [stats.binomtest(int(each.sum()), len(each), 0.9) for _, each in rows.groupby("value").success]
    worse = min(tests, key=lambda test: test.statistic)
    low, high = worse.proportion_ci()
    return Verdict(
        f"Theorem 5.7: {learner} succeeds 9 times in 10 with {BUDGETS[learner]}·(d/2)^H samples per level",
        f"{worse.statistic:.3f} [{low:.3f}, {high:.3f}] on the worse instance, at H = {LONGEST}",
        f"that budget is {rows.budget.iloc[0] / theory.floor(DIM, LONGEST, 0.9):.2f} times the floor",
        all(test.pvalue > 0.001 for test in tests),
    )


def sketch() -> Figure:
    made, ax = style.figure(height=2.4)
    drawn = offline.instance(4, 3, 1)
    shape = drawn.rewards.shape
    in_data = np.broadcast_to(drawn.distribution > 0, shape)
    options = {"names": ["1", "2", "★"], "actions": ["action a1", "action a2"], "highlight": in_data}
    draw_mdp(ax, drawn.mdp, states=np.ones(shape[:2], bool), **options)
    ax.set(title="d = 4, H = 3, worth 1; data in colour", ylabel="state")
    return made


ENTRY = Entry("offline", "Offline policy evaluation (Theorem 5.7)", measure, draw, judge, sketch)
