"""Trees with accurate features, after Du, Kakade, Wang and Yang: only informative ones help."""

from dataclasses import asdict
from pathlib import Path

import jax
import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import jaxlb
from atlas.entry import Entry, Size, Verdict, keep
from atlas.sketch import draw_mdp
from jaxlb.problems import tree
from jaxlb.problems.tree import checks, theory
from jaxlb.reports import style

SIZES = {  # runs, the horizon, the dimension, and the kinds of features whose bounds are checked
    "quick": (100, 6, 16, ["value"]),
    "default": (400, 8, 32, ["value", "model", "policy"]),
    "full": (1000, 10, 64, ["value", "model", "policy"]),
}
CURVES = {
    ("max-width", "value"): "max-width, value-based",
    ("lsvi", "model"): "lsvi, model-based",
    ("search", "policy"): "search, policy-based",
    ("max-width", "informative"): "max-width, informative (control)",
}
ERRORS = {
    "error of Q^π, worst of 20 random π": "$Q^π$, worst of 20 policies",
    "error of a transition probability": "a transition probability",
}


def measure(folder: Path, size: Size) -> None:
    runs, horizon, dim, kinds = SIZES[size]
    budgets = [2**power for power in range(1, horizon + 1)]
    points = [
        {
            "learner": learner,
            "features": kind,
            "budget": [n for n in budgets if learner != "max-width" or n <= 2 * dim],
        }
        for learner, kind in CURVES
    ]
    jaxlb.sweep("tree", points=points, horizon=horizon, dim=dim, runs=runs, out=folder / "sweep")

    def claims() -> pd.DataFrame:
        lines = []
        for kind in kinds:
            for length in (dim // 2, 2 * dim, 8 * dim)[: 2 if size == "quick" else 3]:
                drawn = tree.instance(
                    2, horizon, 2**horizon // 3, kind, length + 1 if kind == "policy" else 2 * length
                )
                lines += [
                    {"kind": kind, "length": length} | asdict(c)
                    for c in checks.claims(jax.random.key(0), drawn)
                ]
        return pd.DataFrame(lines).astype({"holds": "boolean"})

    keep(folder / "claims.parquet", claims)


def _named(runs: pd.DataFrame) -> pd.DataFrame:
    """The share of runs that name the secret, with its Clopper-Pearson interval, and the bound."""
    lines = []
    for (learner, kind, horizon, budget), named in runs.groupby(["learner", "features", "horizon", "budget"])[
        "named"
    ]:
        wins, bound = int(named.sum()), theory.best_success(2**horizon, budget)
        low, high = stats.binomtest(wins, len(named)).proportion_ci()
        surprise = stats.binom.sf(wins - 1, len(named), bound)
        lines.append((learner, kind, budget, named.mean(), low, high, bound, surprise))
    return pd.DataFrame(
        lines, columns=["learner", "kind", "budget", "share", "low", "high", "bound", "surprise"]
    )


def draw(folder: Path) -> Figure:
    figure, (left, right) = style.figure(1, 2, height=3.2)
    runs = jaxlb.load(folder / "sweep").runs
    table, horizon = _named(runs), runs["horizon"].iloc[0]
    for series, ((learner, kind), label) in enumerate(CURVES.items()):
        rows = table[(table["learner"] == learner) & (table["kind"] == kind)]
        style.measured(
            left, rows["budget"], rows["share"], rows["low"], rows["high"], label=label, series=series
        )
    budgets = np.arange(2, 2**horizon + 1)
    style.formula(
        left, budgets, [theory.best_success(2**horizon, n) for n in budgets], label="bound, $(n+1)/2^H$"
    )
    left.set(xscale="log", xlabel="queries n", ylabel="share of runs that name the secret")
    left.set_title(f"H = {horizon}, d = {runs['dim'].iloc[0]}")

    claims = pd.read_parquet(folder / "claims.parquet")
    for series, (name, label) in enumerate(ERRORS.items()):
        if len(rows := claims[claims["name"] == name]):
            style.measured(right, 2 * rows["length"], rows["value"], label=label, series=series)
    rows = claims[claims["name"].str.startswith("ε") & (claims["kind"] == "value")]
    style.formula(right, 2 * rows["length"], rows["value"], label="bound, the coherence ε")
    right.set_xscale("log", base=2)
    right.set(xlabel="dimension d", ylabel="largest error of the linear fit", ylim=(0, None))
    right.set_title(f"H = {horizon}")
    style.legend(left)
    style.legend(right)
    return figure


def judge(folder: Path) -> list[Verdict]:
    runs, claims = jaxlb.load(folder / "sweep").runs, pd.read_parquet(folder / "claims.parquet")
    table = _named(runs[runs["features"] != "informative"])
    worst = table.loc[table["surprise"].idxmin()]
    control = runs[(runs["features"] == "informative") & (runs["budget"] >= runs["dim"])]
    value = claims[claims["kind"] == "value"].pivot(index="length", columns="name", values="value")
    ratio = value["error of Q*"] / value["ε, the coherence of the vectors"]
    return [
        Verdict(
            "Trees with features: each meets its error bound",
            f"{claims['holds'].sum()} of {claims['holds'].count()} exact checks hold",
            f"the error of Q* is {ratio.min():.2f} to {ratio.max():.2f} of ε",
            bool(claims["holds"].dropna().all()),
        ),
        Verdict(
            "Trees with features: no learner names the secret leaf more often than (n+1)/2^H",
            f"closest: {worst['learner']}, {worst['share']:.3f} "
            f"[{worst['low']:.3f}, {worst['high']:.3f}] at n = {worst['budget']}",
            f"the bound there is {worst['bound']:.3f}",
            bool(worst["surprise"] > 1e-3 / len(table) and not runs["failed"].any()),
        ),
        Verdict(
            "Trees with features: if they are informative, max-width stops within d queries",
            f"at most {control['samples'].max()} queries, with {control['success'].mean():.0%} right",
            f"d = {control['dim'].iloc[0]}, among {2 ** control['horizon'].iloc[0]} leaves",
            bool(control["success"].all() and (control["samples"] <= control["dim"]).all()),
        ),
    ]


def sketch() -> Figure:
    figure, (left, *panels) = style.figure(1, 3, height=1.8)
    draw_mdp(left, tree.instance(2, 3, 5, "policy").mdp, spread=True)
    left.set_title("Policy-based rewards")
    for ax, kind in zip(panels, ("value", "informative"), strict=True):
        drawn = tree.instance(2, 5, 10, kind, 30)
        rows = np.asarray(drawn.features[-1]).reshape(32, -1)
        ax.bar(range(32), rows @ rows[10], color=style.COLOURS[0], label="linear fit")
        ax.plot(np.ravel(drawn.mdp.rewards[-1]), ".", color="black", label="reward")
        ax.set(xlabel="leaf", ylim=(-0.8, 1.1), title=f"{kind.capitalize()} features")
    panels[1].legend()
    return figure


ENTRY = Entry("tree-features", "Trees with features", measure, draw, judge, sketch)
