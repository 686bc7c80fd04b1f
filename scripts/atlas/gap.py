"""Theorem 5.12: episodes grow as min{m, c^H}, and a generative model removes the growth."""

from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from scipy import stats

import jaxlb
from atlas.entry import Entry, Size, Verdict, interval, keep
from jaxlb.kernels import frames
from jaxlb.problems import gap
from jaxlb.problems.gap import theory
from jaxlb.reports import style

HORIZONS = [1, 2, 3, 4, 5, 6, 8, 10, 12, 16, 20]
GROWING = (1, 5)  # the horizons at which c^H is far below m
SURVIVAL = 1 / 8 + 1 / 3  # of every frame here
JITTER = 1e-3

# The runs of each curve, by size. A curve with none is left out.
CURVES = {
    "coded": ({}, {"quick": 100, "default": 800, "full": 8000}),
    "jittered": ({"jitter": JITTER}, {"quick": 40, "default": 150, "full": 2000}),
    "generative": ({"access": "generative"}, {"quick": 40, "default": 200, "full": 2000}),
    "few": ({"actions": 256}, {"default": 500, "full": 8000}),
    "gold": ({"frame": "gold-128"}, {"default": 200, "full": 2000}),
    "millions": ({"frame": "dg-256", "horizon": [1, 4, 8, 12]}, {"default": 16, "full": 400}),
}


def measure(folder: Path, size: Size) -> None:
    for name, (point, runs) in CURVES.items():
        if size in runs:
            jaxlb.sweep("gap", runs=runs[size], out=folder / name, **{"horizon": HORIZONS, **point})
    actions = 96 if size == "quick" else 2112
    keep(folder / "checks.parquet", lambda: jaxlb.check("gap", horizon=4, actions=actions))


def _summaries(folder: Path) -> dict[str, pd.DataFrame]:
    found = [name for name in CURVES if (folder / name).exists()]
    return {name: jaxlb.load(folder / name).summary().sort_values("horizon") for name in found}


def _curve(ax: Axes, table: pd.DataFrame, label: str, series: int) -> None:
    style.measured(
        ax, table.horizon, table["mean"], table.mean_low, table.mean_high, label=label, series=series
    )


def draw(folder: Path) -> Figure:
    tables, horizons = _summaries(folder), np.arange(1, max(HORIZONS) + 1)
    made, (left, right) = style.figure(columns=2, height=3.5)
    _curve(left, tables["coded"], "elimination, episodes", 0)
    _curve(left, tables["jittered"], "elimination on the jittered frame, episodes", 1)
    _curve(left, tables["generative"], "control: generative model, queries", 2)
    for series, (law, label) in enumerate(
        [(theory.mean_floor, "floor for every learner"), (theory.ideal_mean, "ideal learner")]
    ):
        style.formula(left, horizons, [law(2112, h, SURVIVAL) for h in horizons], label=label, series=series)
    left.set(title="Theorem 5.12 with m = 2,112 actions", ylabel="mean episodes or queries to name a*")

    for name, series in {"millions": 5, "gold": 4, "coded": 0, "few": 3}.items():
        if name in tables:
            actions, frame = tables[name][["actions", "frame"]].iloc[0]
            _curve(right, tables[name], f"m = {actions:,} ({frame})", series)
            if name != "millions":
                label = "m(1 − p)/2" if name == "coded" else "_"
                style.formula(
                    right, [9, horizons[-1]], [theory.plateau(actions, SURVIVAL)] * 2, label=label, series=3
                )
    right.set(title="The number of actions caps the growth", ylabel="mean episodes to name a*")
    for ax in (left, right):
        ax.set(yscale="log", xlabel="horizon H (levels)", xticks=[1, 4, 8, 12, 16, 20])
        style.legend(ax)
    return made


def _deviations(table: pd.DataFrame, expected: pd.Series) -> tuple[pd.Series, float]:
    """Each mean's excess in standard errors, and the most that chance gives 999 times in 1000."""
    error = (table.mean_high - table.mean_low) / (2 * stats.t.ppf(0.975, table.runs - 1))
    allowed = stats.t.isf(0.0005 / len(table), table.runs.min() - 1)
    return (table["mean"] - expected) / np.maximum(error, 1e-9), float(allowed)


def _mean(row: pd.Series) -> str:
    return interval(row, "mean", ",.1f")


def judge(folder: Path) -> list[Verdict]:
    tables = _summaries(folder)
    episodic = pd.concat([table for name, table in tables.items() if name != "generative"], ignore_index=True)
    jittered, control, last = tables["jittered"], tables["generative"], tables["coded"].iloc[-1]
    checks = pd.read_parquet(folder / "checks.parquet").dropna(subset="holds")
    error, least_gap = (
        checks.measured[checks.check.str.contains(text)] for text in ("Assumption 5.9", "least gap")
    )

    above, chance_above = _deviations(episodic, episodic.mean_floor)
    looseness = episodic["mean"] / episodic.mean_floor
    off_ideal, chance_ideal = _deviations(jittered, jittered.ideal)
    rate = jaxlb.load(folder / "jittered").rates(over=GROWING).iloc[0]
    level = episodic[episodic.horizon == max(HORIZONS)]
    plateaus = theory.plateau(level.actions, SURVIVAL)
    off_level, chance_level = _deviations(level, plateaus)
    share, tightness = level["mean"] / plateaus, jittered["mean"] / jittered.ideal
    return [
        Verdict(
            "Lemmas 5.14 and 5.15: Q* is linear, the gap is at least 1/24, and success needs a*",
            f"linear to {error.max():.0e}; least gap {least_gap.min():.4f}; "
            f"{checks.holds.sum()} of {len(checks)} checks hold",
            f"the gap is {24 * least_gap.min():.2f} times the bound",
            bool(checks.holds.all()),
        ),
        Verdict(
            "Theorem 5.12: no learner's mean episodes fall below the floor",
            f"{_mean(last)} episodes at H = {last.horizon} and m = {last.actions:,}, "
            f"floor {last.mean_floor:,.1f}",
            f"means are {looseness.min():.2f} to {looseness.max():.1f} times the floor",
            bool((above >= -chance_above).all() and (episodic.success == 1).all()),
        ),
        Verdict(
            "Theorem 5.12: on the jittered frame, episodes follow the ideal curve, "
            f"whose base is 1/p = {1 / SURVIVAL:.2f}",
            f"base {interval(rate, 'rate', '.2f')} on H = {GROWING[0]} to {GROWING[1]}",
            f"means are {tightness.min():.2f} to {tightness.max():.2f} times the ideal",
            bool((off_ideal.abs() <= chance_ideal).all()),
        ),
        Verdict(
            "Theorem 5.12: episodes level off at m(1 − p)/2",
            f"{_mean(last)} against {theory.plateau(last.actions, SURVIVAL):.0f} for m = {last.actions:,}",
            f"means at H = {last.horizon} are {share.min():.2f} to {share.max():.2f} times that, "
            f"on {len(level)} frames",
            bool((off_level.abs() <= chance_level).all()),
        ),
        Verdict(
            "Control for Theorem 5.12: with a generative model the cost is flat in H",
            f"{_mean(control.iloc[0])} queries at H = 1 and {_mean(control.iloc[-1])} at H = {last.horizon}",
            f"episodes cost {last['mean'] / control['mean'].iloc[-1]:.0f} times as much there",
            bool(control.mean_low.max() <= control.mean_high.min() and (control.success == 1).all()),
        ),
    ]


def sketch() -> Figure:
    state, secret = 0, 3
    model = gap.instance(frames.Code("kerdock", 64).vectors([0, 64, 2, 130]), 2, secret).mdp
    transitions, rewards = np.asarray(model.transitions)[state], np.asarray(model.rewards)[:, state]
    made, ax = style.figure(height=2.2)
    origin, heights = (0, -1.5), -np.linspace(-0.2, 3.2, model.states)

    def node(place: tuple[float, float], text: str, shape: str, colour: str = "black") -> None:
        box = {"boxstyle": f"{shape},pad=0.3", "facecolor": "white", "edgecolor": colour, "linewidth": 0.8}
        ax.text(*place, text, ha="center", va="center", fontsize=7, bbox=box, zorder=3)

    node(origin, str(state), "circle")
    for following, height in enumerate(heights):
        node((3, height), "f" if following == model.actions else str(following), "circle")
    for action in range(model.actions):
        place, colour = (1.1, -action), style.COLOURS[1] if action == secret else "black"
        name = "a*" if action == secret else "a = s" if action == state else f"a = {action}"
        node(place, f"{name}\nreward {rewards[0, action]:.3f}".replace("-", "−"), "round", colour)
        ax.plot(*zip(origin, (0.7, -action), strict=True), color="black", linewidth=0.6)
        for following in np.flatnonzero(transitions[action]):
            chance, alive = transitions[action, following], following < model.actions
            ends = np.array([(1.5, -action), (3, heights[following])])
            ax.plot(*ends.T, color=style.COLOURS[0] if alive else "0.6", linewidth=2 * chance)
            if alive:
                ax.text(
                    *(ends[1] + (0.15, 0)),
                    f"P = {chance:.3f}",
                    va="center",
                    fontsize=7,
                    color=style.COLOURS[0],
                )
    ax.set(xlim=(-0.2, 3.9), ylim=(-3.6, 0.6), title="One step from state 0, before the last level")
    ax.axis("off")
    return made


ENTRY = Entry("gap", "Linear Q* with a constant gap (Theorem 5.12)", measure, draw, judge, sketch)
