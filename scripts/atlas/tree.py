"""Propositions 5.3 and 5.4: a tree needs A^H samples, and importance sampling needs that order."""

from pathlib import Path

import pandas as pd
from matplotlib.figure import Figure
from scipy import stats

import jaxlb
from atlas.entry import Entry, Size, Verdict, interval
from atlas.sketch import draw_mdp
from jaxlb.problems import tree
from jaxlb.problems.tree import theory
from jaxlb.reports import style

TOLERANCE, DELTA, FITTED = 0.5, 0.1, (6, 12)
SIZES = {  # runs, and the horizons of search, of importance sampling and of the control
    "quick": (200, [2, 6, 12], [2, 5], [4]),
    "default": (200, [2, 4, 6, 8, 10, 12], [2, 4, 6, 8], [2, 4, 8, 12]),
    "full": (1000, list(range(2, 15)), list(range(2, 11)), list(range(4, 14))),
}


def measure(folder: Path, size: Size) -> None:
    runs, searched, sampled, control = SIZES[size]
    points = [
        {"horizon": searched, "branching": [2, 3]},
        {"horizon": sampled, "learner": "importance-sampling"},
        {"horizon": control, "learner": "max-width", "features": "informative", "dim": 8},
    ]
    jaxlb.sweep("tree", points=points, runs=runs, out=folder / "sweep")


def _counterexample() -> pd.DataFrame:
    sizes = {"printed": theory.printed_size, "corrected": theory.bernstein_size}
    return pd.DataFrame(
        {"horizon": h}
        | {
            name: theory.counterexample_failure(h, size(2, h, 2, TOLERANCE, DELTA))
            for name, size in sizes.items()
        }
        for h in range(3, 17)
    )


def draw(folder: Path) -> Figure:
    figure, (left, right) = style.figure(1, 2, height=3.3)
    table = jaxlb.load(folder / "sweep").summary().sort_values("horizon")
    curves = [
        ("search", 2, "search, A = 2 (queries)"),
        ("search", 3, "search, A = 3 (queries)"),
        ("importance-sampling", 2, "importance sampling (episodes)"),
        ("max-width", 2, "control: informative features, d = 8"),
    ]
    for series, (learner, branching, label) in enumerate(curves):
        rows = table[(table["learner"] == learner) & (table["branching"] == branching)]
        band = rows[["complexity", "complexity_low", "complexity_high"]].to_numpy().T
        style.measured(left, rows["horizon"], *band, label=label, series=series, budget=rows["budget"])
        if learner == "search":
            style.formula(left, rows["horizon"], rows["floor"], label="floor (5.4)" * series)
    horizons = range(2, table["horizon"].max() + 1)
    enough = [theory.bernstein_size(2, h, 2**h, TOLERANCE, DELTA) for h in horizons]
    style.formula(left, horizons, enough, label="enough for importance sampling (5.3, corrected)", series=1)
    left.set(yscale="log", xlabel="horizon H", ylabel="samples for 90% success")
    left.set_title("The tree; A = 2 unless stated")
    style.legend(left)

    exact = _counterexample()
    style.formula(
        right, exact["horizon"], exact["printed"], label="at the size printed with 5.3 (exact)", series=2
    )
    style.formula(
        right, exact["horizon"], exact["corrected"], label="at the corrected size (exact)", series=1
    )
    right.axhspan(0, DELTA, color="0.92", lw=0, label="what 5.3 promises, δ = 0.1")
    right.set(xlabel="horizon H", ylabel="chance of a wrong pick", ylim=(-0.01, None))
    right.set_title("Importance sampling on the counterexample")
    style.legend(right)
    return figure


def judge(folder: Path) -> list[Verdict]:
    results = jaxlb.load(folder / "sweep")
    table, rates, verdicts = results.summary(), results.rates(over=FITTED), []
    for rate in rates[(rates["learner"] == "search") & (rates["parameter"] == "horizon")].itertuples():
        rows = table[(table["learner"] == "search") & (table["branching"] == rate.branching)]
        top = rows.loc[rows["horizon"].idxmax()]
        share = top.filter(like="complexity") / top["floor"]
        verdicts.append(
            Verdict(
                f"5.4: the tree needs A^H queries, here with A = {rate.branching:.0f}",
                f"base {rate.rate:.3f} [{rate.rate_low:.3f}, {rate.rate_high:.3f}] over H = 6 to 12",
                f"search needs {interval(share, 'complexity', '.2f')} times the floor at H = {top.horizon}",
                bool(
                    abs(rate.rate / rate.branching - 1) <= 0.02
                    and (rows["complexity_high"] >= rows["floor"]).all()
                ),
            )
        )
    sampled = table[table["learner"] == "importance-sampling"]
    tried = results.runs[results.runs["learner"] == "importance-sampling"].groupby(["horizon", "budget"])[
        "success"
    ]
    surprise = min(
        stats.binomtest(int(wins.sum()), len(wins), theory.importance_sampling_success(2**h, n)).pvalue
        for (h, n), wins in tried
    )
    last, exact = sampled.iloc[-1], _counterexample()
    return [
        *verdicts,
        Verdict(
            "5.3, corrected: importance sampling follows 1 − (1 − 1/K)^(N+1), within the Bernstein size",
            f"{interval(last, 'complexity', '.0f')} "
            f"episodes at H = {last['horizon']}, where the law gives {last['exact']:.0f}",
            f"{last['bernstein'] / last['complexity']:,.0f} times the measurement",
            bool(surprise > 1e-3 / len(tried) and (sampled["complexity"] <= sampled["bernstein"]).all()),
        ),
        Verdict(
            "5.3: the printed sample size is too small for δ = 0.1, and the corrected one is enough",
            f"exactly {exact['printed'].min():.3f} to {exact['printed'].max():.3f} fail, for H = 3 to 16",
            f"at most {exact['corrected'].max():.0e} at the corrected size",
            bool((exact["printed"] > DELTA).all() and (exact["corrected"] <= DELTA).all()),
        ),
    ]


def sketch() -> Figure:
    figure, ax = style.figure(height=1.9)
    draw_mdp(ax, tree.instance(2, 4, 10).mdp, spread=True)
    return figure


ENTRY = Entry("tree", "The tree (Propositions 5.3 and 5.4)", measure, draw, judge, sketch)
