"""Theorem 5.11: queries grow exponentially with the coordinates, and mean rewards remove the growth."""

from functools import partial
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.collections import LineCollection
from matplotlib.figure import Figure
from scipy import stats

import jaxlb
from atlas.entry import Entry, Size, Verdict, interval, keep
from jaxlb.problems import hypercube
from jaxlb.problems.hypercube import routes, rules, theory
from jaxlb.reports import style

ROUNDS = 56  # enough that the coordinates, and not the rounds, set the floor
MEAN = {"learner": "regression", "rewards": "mean"}

# Each curve's point and axis, then by size the values on that axis with their runs.
CURVES = {
    "global": (
        {},
        "coordinates",
        {
            "quick": {100: [16, 32, 48]},
            "default": {200: [16, 32, 48], 100: [64], 40: [80]},
            "full": {2000: [8, 16, 24, 32, 40, 48, 56], 400: [64, 72, 80]},
        },
    ),
    "local": (
        {"access": "local"},
        "coordinates",
        {"default": {100: [16, 32], 40: [48]}, "full": {400: [16, 24, 32, 40, 48]}},
    ),
    "mean": (
        MEAN,
        "coordinates",
        {"quick": {50: [48]}, "default": {100: [16, 48, 80]}, "full": {1000: [16, 32, 48, 64, 80]}},
    ),
    "rounds": ({"learner": "regression", "coordinates": 8}, "rounds", {"full": {200: [1, 2, 4, 8, 12, 16]}}),
    "rounds-ball": ({"coordinates": 8}, "rounds", {"full": {2000: [2, 4, 8, 16]}}),
    "rounds-mean": ({**MEAN, "coordinates": 8}, "rounds", {"full": {1000: [1, 2, 4, 8, 16]}}),
}
LOOKS = {
    "global": ("ball search, global access", 0),
    "local": ("ball search, local access", 1),
    "mean": ("control: regression on mean rewards", 2),
    "rounds": ("regression", 3),
    "rounds-ball": ("ball search", 0),
    "rounds-mean": ("control: regression on mean rewards", 2),
}


def measure(folder: Path, size: Size) -> None:
    for name, (point, axis, sizes) in CURVES.items():
        for runs, values in sizes.get(size, {}).items():
            jaxlb.sweep(
                "hypercube", runs=runs, out=folder / name, **{"rounds": ROUNDS, **point, axis: values}
            )
    keep(folder / "checks.parquet", lambda: jaxlb.check("hypercube", coordinates=6, rounds=3))


def _summaries(folder: Path) -> dict[str, pd.DataFrame]:
    found = [name for name in CURVES if (folder / name).exists()]
    return {name: jaxlb.load(folder / name).summary().sort_values(CURVES[name][1]) for name in found}


def _panel(ax: Axes, tables: dict[str, pd.DataFrame], axis: str) -> None:
    for name, table in tables.items():
        if CURVES[name][1] == axis:
            (label, series), band = (
                LOOKS[name],
                (table.complexity, table.complexity_low, table.complexity_high),
            )
            style.measured(ax, table[axis], *band, label=label, series=series, budget=table.budget)
    ax.set(yscale="log", ylabel="queries for 90% success")


def draw(folder: Path) -> Figure:
    tables = _summaries(folder)
    made, axes = style.figure(columns=1 + ("rounds" in tables), height=3.7, squeeze=False)
    ax, sizes = axes[0, 0], tables["global"].coordinates
    _panel(ax, tables, "coordinates")
    every = range(sizes.min(), sizes.max() + 1, 4)
    floors = [theory.floor(rules.Cube(p, ROUNDS), 0.05, 0.9) or np.nan for p in every]
    law = [theory.search_quantile(rules.Cube(p, ROUNDS), 0.9) for p in every]
    style.formula(ax, every, floors, label="floor for every planner on sampled rewards")
    style.formula(ax, every, law, label="ball search's geometric law", series=1)
    ax.set(title=f"Theorem 5.11 with K = {ROUNDS} rounds", xlabel="coordinates p (actions)", xticks=sizes)
    style.legend(ax)
    if "rounds" in tables:
        _panel(axes[0, 1], tables, "rounds")
        axes[0, 1].set(title="With p = 8 coordinates", xlabel="rounds K", xticks=tables["rounds"].rounds)
        style.legend(axes[0, 1])
    return made


def judge(folder: Path) -> list[Verdict]:
    tables = _summaries(folder)
    searches = pd.concat([tables[name] for name in ("global", "local") if name in tables], ignore_index=True)
    table, control = tables["global"], tables["mean"].iloc[-1]
    top, bound = table.iloc[-1], searches.dropna(subset="floor")
    looseness = (table.complexity / table.floor).dropna()
    share = searches["mean"] / searches.geometric_mean
    lowest, highest = (stats.gamma.ppf(q, searches.runs) / searches.runs for q in (0.0001, 0.9999))
    checks = pd.read_parquet(folder / "checks.parquet").dropna(subset="holds")
    return [
        Verdict(
            "Assumption 5.9 on the hypercube: Q* is linear, at 6 coordinates and 3 rounds",
            f"linear to {checks.measured[checks.check.str.contains('Assumption 5.9')].max():.0e}; "
            f"{checks.holds.sum()} of {len(checks)} checks hold",
            "exact",
            bool(checks.holds.all()),
        ),
        Verdict(
            "Theorem 5.11: ball search finds the secret, and never beats the floor",
            f"{interval(top, 'complexity', '.0f')} queries at p = {top.coordinates}, floor {top.floor:.0f}",
            f"with global access, {looseness.min():.1f} to {looseness.max():.1f} times the floor",
            bool((searches.success == 1).all() and (bound.complexity_high >= bound.floor).all()),
        ),
        _growth(folder, table),
        Verdict(
            "Theorem 5.11: ball search's mean follows its geometric law, times p under local access",
            f"{interval(top, 'mean', '.0f')} queries at p = {top.coordinates}, "
            f"against {top.geometric_mean:.0f}",
            f"means are {share.min():.2f} to {share.max():.2f} times the law",
            bool(share.between(lowest, highest).all()),
        ),
        Verdict(
            "Control for Theorem 5.11: mean rewards take regression below the floor",
            f"{interval(control, 'complexity', '.0f')} queries at p = {control.coordinates}",
            f"the floor for sampled rewards is {top.floor / control.complexity:,.0f} times that",
            bool(control.complexity < top.floor),
        ),
    ]


def _growth(folder: Path, table: pd.DataFrame) -> Verdict:
    """A polynomial's power would stay put, so a power that rises beyond both intervals rules one out."""
    large = table[table.coordinates >= 32]
    fitted = large if len(large) >= 3 else table
    first, middle, last = (fitted.iloc[i] for i in (0, (len(fitted) - 2) // 2 or 1, -1))
    fit = jaxlb.load(folder / "global").rates(statistic="mean", over=(first.coordinates, np.inf)).iloc[0]

    def power(low: pd.Series, high: pd.Series, below: str = "mean", above: str = "mean") -> float:
        return float(np.log(high[above] / low[below]) / np.log(high.coordinates / low.coordinates))

    return Verdict(
        "Theorem 5.11: ball search grows faster than a fixed power of p",
        f"{fit.rate**4:.2f} [{fit.rate_low**4:.2f}, {fit.rate_high**4:.2f}] times per 4 coordinates, "
        f"on p = {first.coordinates} to {last.coordinates}",
        f"the power rises from {power(first, middle):.1f} below p = {middle.coordinates} "
        f"to {power(middle, last):.1f} above it",
        power(middle, last, "mean_high", "mean_low") > power(first, middle, "mean_low", "mean_high"),
    )


def sketch() -> Figure:
    """The 5-cube by number of -1 entries, each corner shaded by the value of the policy that heads for it."""
    drawn = hypercube.instance(5, 2, [-1, 1, -1, -1, 1])
    cube, secret, every = drawn.cube, int(drawn.secret[0]), np.arange(32, dtype=np.uint32)
    plans = jax.jit(jax.vmap(partial(routes.plan_towards, cube)))(every[:, None])
    values = jax.jit(jax.vmap(partial(rules.plan_value, cube, drawn.secret)))(plans)
    sizes = np.bitwise_count(every).astype(int)
    heights = [np.sum(sizes[:u] == sizes[u]) - (np.sum(sizes == sizes[u]) - 1) / 2 for u in every]
    places = np.column_stack([sizes, heights])
    near = np.bitwise_count(every ^ secret) < cube.radius
    path = np.cumsum([0, *(1 << int(action) for action in plans[secret, : sizes[secret]])])

    made, ax = style.figure(height=2.7)
    edges = [places[[u, u | 1 << j]] for u in range(32) for j in range(5) if not u >> j & 1]
    ax.add_collection(LineCollection(edges, colors="0.85", linewidths=0.4, zorder=0))
    ax.plot(*places[path].T, color=style.COLOURS[1], lw=1.6, zorder=1, label="an optimal first round")
    dots = ax.scatter(*places.T, c=values, cmap="Blues", vmin=0, s=30, edgecolors="0.2", linewidths=0.4)
    ax.plot(*places[near].T, "o", ms=9, mfc="none", mec="black", mew=0.7, label="near the secret")
    for name, corner in (("start", 0), ("secret", secret)):
        ax.annotate(name, places[corner], (0, 6), textcoords="offset points", ha="center", size=7)
    made.colorbar(dots, ax=ax, label="value of heading for the corner")
    ax.set(title="p = 5, K = 2", xlabel="entries equal to −1", yticks=[], xlim=(-0.5, 5.3))
    ax.spines["left"].set_visible(False)
    style.legend(ax, columns=2)
    return made


ENTRY = Entry("hypercube", "Linear Q* with few actions (Theorem 5.11)", measure, draw, judge, sketch)
