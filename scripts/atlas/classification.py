"""Proposition 5.1: classification needs ln|class|/ε² examples, however many states there are."""

import math
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxlb
from atlas.entry import Entry, Size, Verdict, interval
from jaxlb.problems import classification
from jaxlb.problems.classification import theory
from jaxlb.reports import style

BLOCKS, EXAMPLES, CONSTANT = 16, 1024, 0.2042
MARGIN = theory.hardest_margin(BLOCKS, EXAMPLES)
SIZES = {  # runs, blocks, and log₂ of the states for erm and for the control
    "quick": (200, [16], [10, 30], [6, 30]),
    "default": (500, [4, 16, 64], [4, 10, 20, 30], [4, 6, 10, 20, 30]),
    "full": (4000, [4, 16, 64, 256], [4, 6, 10, 14, 20, 30], [4, 5, 6, 8, 10, 14, 20, 30]),
}


def measure(folder: Path, size: Size) -> None:
    runs, blocks, powers, control = SIZES[size]
    jaxlb.sweep("classification", tolerance=[0.1, 0.03, 0.01, 0.003], runs=runs, out=folder / "tolerance")
    hardest = [
        {"blocks": k, "budget": n * k, "margin": theory.hardest_margin(k, n * k)}
        for k in blocks
        for n in (16, 256, 4096)
    ]
    jaxlb.sweep("classification", points=hardest, runs=runs, out=folder / "excess")
    states = [
        {"states": [2**p for p in powers], "settings": {"one_by_one": True}},
        {"states": [2**p for p in control], "learner": "per-state"},
    ]
    jaxlb.sweep(
        "classification", points=states, margin=MARGIN, budget=EXAMPLES, runs=runs, out=folder / "states"
    )


def _excess(folder: Path, *by: str) -> pd.DataFrame:
    table = jaxlb.load(folder).runs.groupby(list(by))["excess"].agg(["mean", "sem"]).reset_index()
    return table.assign(
        mean_low=table["mean"] - 1.96 * table["sem"], mean_high=table["mean"] + 1.96 * table["sem"]
    )


def _band(table: pd.DataFrame) -> tuple[pd.Series, pd.Series, pd.Series]:
    return table["mean"], table["mean_low"], table["mean_high"]


def draw(folder: Path) -> Figure:
    figure, (left, middle, right) = style.figure(1, 3, height=3.0)
    table = jaxlb.load(folder / "tolerance").summary().sort_values("tolerance")
    x, band = table["tolerance"], table[["complexity", "complexity_low", "complexity_high"]].to_numpy().T
    style.measured(left, x, *band, label="erm", budget=table["budget"])
    style.formula(left, x, table["floor"], label="exact law")
    style.formula(left, x, table["occam"], label="Proposition 5.1", series=1)
    left.set(xscale="log", yscale="log", xlabel="tolerance ε", ylabel="examples for 90% success")
    left.set_title("16 blocks")

    table = _excess(folder / "excess", "blocks", "budget")
    for series, (blocks, rows) in enumerate(table.groupby("blocks")):
        style.measured(middle, rows["budget"], *_band(rows), label=f"erm, {blocks} blocks", series=series)
        law = CONSTANT * np.sqrt(blocks * math.log(2) / rows["budget"])
        style.formula(
            middle, rows["budget"], law, label="" if series else r"0.204 $\sqrt{\ln|\mathrm{class}|/N}$"
        )
    middle.set(xscale="log", yscale="log", xlabel="examples N", ylabel="mean excess risk")
    middle.set_title("At the hardest margin")
    middle.set_yticks([0.003, 0.01, 0.03], ["0.003", "0.01", "0.03"])
    middle.tick_params(which="minor", labelleft=False)

    table = _excess(folder / "states", "learner", "states")
    for series, (learner, rows) in enumerate(table.groupby("learner")):
        style.measured(
            right, rows["states"], *_band(rows), label=learner + " (control)" * series, series=series
        )
        states = 2 ** np.arange(4, 31)
        law = [theory.mean_excess(BLOCKS if learner == "erm" else s, MARGIN, EXAMPLES) for s in states]
        style.formula(right, states, law, label="exact laws" * series)
    right.set_xscale("log", base=2)
    right.set(xlabel="states", ylabel="mean excess risk", ylim=(0, None), xticks=[2**4, 2**10, 2**20, 2**30])
    right.set_title(f"16 blocks, {EXAMPLES:,} examples")
    for ax in left, middle, right:
        style.legend(ax)
    return figure


def judge(folder: Path) -> list[Verdict]:
    results = jaxlb.load(folder / "tolerance")
    table, rate = results.summary(), results.rates().iloc[0]
    slack = table["occam"] / table["complexity"]

    excess = _excess(folder / "excess", "blocks", "budget")
    scale = np.sqrt(excess["blocks"] * math.log(2) / excess["budget"])
    constant, error = (excess["mean"] / scale).mean(), (excess["sem"] / scale).mean()  # the points share keys
    allowed = [
        theory.occam_excess(k, n, 0.1) for k, n in zip(excess["blocks"], excess["budget"], strict=True)
    ]

    states = _excess(folder / "states", "learner", "states")
    erm, control = (states[states["learner"] == name] for name in ("erm", "per-state"))
    exact = theory.mean_excess(BLOCKS, MARGIN, EXAMPLES)
    return [
        Verdict(
            "5.1: classification needs at most 2 ln(2|class|/δ)/ε² examples, and the power of ε is −2",
            f"power {interval(rate, 'rate', '.2f')}",
            f"{slack.min():.0f} to {slack.max():.0f} times the measurement",
            bool(abs(rate["rate"] + 2) < 0.15 and (table["complexity_high"] <= table["occam"]).all()),
        ),
        Verdict(
            "5.1: the worst mean excess risk is 0.204·√(ln|class|/N)",
            f"{constant:.3f} [{constant - 1.96 * error:.3f}, {constant + 1.96 * error:.3f}]",
            f"the bound is at least {(allowed / excess['mean']).min():.1f} times the mean",
            bool((abs(excess["mean"] - CONSTANT * scale) <= 4 * excess["sem"]).all()),
        ),
        Verdict(
            "5.1: the excess risk does not depend on the number of states; that of a vote per state does",
            f"{interval(erm.iloc[0], 'mean', '.4f')} at 2^{math.log2(erm['states'].min()):.0f} states and "
            f"{interval(erm.iloc[-1], 'mean', '.4f')} at 2^30; "
            f"the control reaches {control['mean'].max():.4f}",
            f"the exact value is {exact:.4f}",
            bool((abs(erm["mean"] - exact) <= 4 * erm["sem"]).all() and control["mean"].iloc[-1] > 2 * exact),
        ),
    ]


def sketch() -> Figure:
    drawn = classification.instance(4, 16, 0.15, [1, 0, 0, 1])
    figure, ax = style.figure(height=1.5)
    ones = np.asarray(drawn.mdp.rewards)[:, 1]
    colours = [style.COLOURS[state % drawn.blocks] for state in range(drawn.states)]
    ax.bar_label(
        ax.bar(range(drawn.states), ones, color=colours), np.arange(drawn.states) % drawn.blocks, size=6
    )
    style.formula(ax, [-0.5, drawn.states - 0.5], [0.5, 0.5], label="")
    ax.set(
        xlabel="state, with its block above the bar",
        ylabel="P(label is 1)",
        ylim=(0, 1),
        xticks=range(0, 16, 4),
    )
    ax.set_yticks([0, ones.min(), 0.5, ones.max(), 1], ["0", "½ − γ", "½", "½ + γ", "1"])
    return figure


ENTRY = Entry("classification", "Classification (Proposition 5.1)", measure, draw, judge, sketch)
