"""Theorems 1 and 2: the bandit's (ε, d) plane, and where each learner's transition lies."""

from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import jaxlb
from atlas import phase_figure
from atlas.entry import Entry, Size, Verdict, interval
from jaxlb.problems.bandit import theory
from jaxlb.reports import complexity, text

ACTIONS, LEVEL = 256, 0.9
CERTIFY, FIND, GREEDY, VERSION_SPACE = phase_figure.TASKS


class Grid(NamedTuple):
    """ε and d are powers of 2, so that different d meet at the same z."""

    dims: tuple[int, ...]
    per_doubling: int  # values of ε
    slow_runs: int  # of max-width
    quick_runs: int  # of the others
    actions: tuple[int, ...]  # in the last panel
    panel_dim: int


GRIDS = {
    "quick": Grid((4, 16), 1, 40, 60, (32,), 16),
    "default": Grid((4, 8, 16, 32, 64), 2, 40, 200, (32, 2048), 32),
    "full": Grid(
        (4, 6, 8, 11, 16, 23, 32, 45, 64, 91, 128), 4, 200, 1000, (32, 64, 128, 512, 1024, 2048, 4096), 32
    ),
}


def epsilons(per_doubling: int) -> np.ndarray:
    return 2.0 ** (np.arange(-10 * per_doubling, 1) / per_doubling)


def measure(folder: Path, size: Size) -> None:
    grid = GRIDS[size]
    epsilon = epsilons(grid.per_doubling)
    z, wide = epsilon * grid.panel_dim**0.5, {"actions": grid.actions, "dim": grid.panel_dim}
    plane = {"actions": ACTIONS, "dim": grid.dims, "epsilon": epsilon}
    near_limit, near_needle = epsilon[(z > 0.06) & (z < 0.2)], epsilon[(z > 0.9) & (z < 4.1)]
    others = ["greedy", "version-space"]
    certifying = [plane] if size == "quick" else [plane, wide | {"epsilon": near_limit}]
    for points, learner, runs in (
        (certifying, "max-width", grid.slow_runs),
        ([plane], others, grid.quick_runs),
        ([wide | {"epsilon": near_needle}], others, grid.quick_runs // 2),
        (
            [{"instance": "needle", "actions": 128, "dim": 16, "epsilon": 0.25}],
            "version-space",
            20 * grid.quick_runs,
        ),
    ):
        jaxlb.sweep("bandit", points=points, learner=learner, runs=runs, level=LEVEL, out=folder)


def cells(folder: Path) -> pd.DataFrame:
    """The summary on `masked`, with a `task` column. Finding is scored by `found_at`, not `samples`."""
    results = jaxlb.load(folder)
    summary, point = results.summary().query("instance == 'masked'"), ["actions", "dim", "epsilon"]
    summary = summary.assign(task=summary["learner"].replace({"max-width": CERTIFY}))
    runs = results.runs.query("learner == 'max-width'").groupby(point)["found_at"]
    finding = summary.query("learner == 'max-width'").assign(task=FIND, mean=np.nan)
    finding[["complexity", "complexity_low", "complexity_high"]] = [
        complexity.quantile(runs.get_group(key).to_numpy(), LEVEL)
        for key in finding[point].itertuples(False, None)
    ]
    return pd.concat([summary, finding]).sort_values("z", kind="stable")


def transitions(table: pd.DataFrame) -> pd.DataFrame:
    """The z at which each task turns hard, for each K and d.

    For `max-width`, `low` is the last z of the grid where 90% of runs succeed in the budget, and `high` is
    the next. For the others it is where the mean passes K/4, half of blind search, with its 95% interval.
    """
    lines = []
    for (task, actions, dim), curve in table.groupby(["task", "actions", "dim"]):
        z = curve["z"].to_numpy()
        if task in (CERTIFY, FIND):
            first = int(np.argmax(np.isinf(curve["complexity"].to_numpy())))
            low, high = z[first - 1 : first + 1] if first else (np.nan, np.nan)
            at = np.sqrt(low * high)
        else:
            at, low, high = (
                _crossing(z, curve[name].to_numpy(), actions / 4)
                for name in ("mean", "mean_high", "mean_low")
            )
        lines.append({"task": task, "actions": actions, "dim": dim, "z": at, "low": low, "high": high})
    return pd.DataFrame(lines).dropna(subset="z")


def _crossing(z: np.ndarray, means: np.ndarray, bar: float) -> float:
    first = int(np.argmax(means >= bar))
    pair = slice(first - 1, first + 1)
    return float(np.exp(np.interp(np.log(bar), np.log(means[pair]), np.log(z[pair])))) if first else np.nan


def describe(folder: Path) -> str:
    """Where each learner's transition lies, as text."""
    found, lines = transitions(cells(folder)).query("actions == @ACTIONS"), []
    for task in phase_figure.TASKS:
        own = found[found["task"] == task]
        spans = {f"d = {row.dim}": f"{row.low:.2g} to {row.high:.2g}" for row in own.itertuples()}
        lines.append({"": task} | {f"d = {dim}": "-" for dim in sorted(set(found["dim"]))} | spans)
    return (
        f"Transitions in z = ε√d, for K = {ACTIONS}. Theory says easy up to {theory.EASY_Z} and hard from "
        f"{theory.hard_z(ACTIONS):.2f}.\n\n{text.table(lines)}\n\n"
        "max-width knows φ and ε: the cells between which it falls below 90% success within its budget.\n"
        "greedy knows φ and the top reward, and version-space knows the class of reward functions: where\n"
        "their mean trials pass K/4, as a 95% interval."
    )


def draw(folder: Path) -> Figure:
    table = cells(folder)
    return phase_figure.draw(table, transitions(table), ACTIONS)


def judge(folder: Path) -> list[Verdict]:
    results, found = jaxlb.load(folder), transitions(cells(folder)).query("actions == @ACTIONS")
    summary = results.summary()
    covered = results.runs.merge(
        summary.dropna(subset="theorem_2")[["actions", "dim", "epsilon", "learner", "theorem_2"]]
    )
    share, misses = (covered["samples"] / covered["theorem_2"]).max(), int((~covered["success"]).sum())
    needle = summary.query("instance == 'needle'").iloc[0]
    certify, lost = (found[found["task"] == task] for task in (CERTIFY, VERSION_SPACE))
    hard, last = theory.hard_z(ACTIONS), lost.iloc[-1]
    return [
        Verdict(
            "Theorem 2: where condition (2) holds, max-width is right within T trials",
            f"{misses} of {len(covered):,} runs wrong or unfinished; the longest took {share:.3f}·T",
            f"T is at least {1 / share:.1f} times too large",
            bool(misses == 0 and share <= 1),
        ),
        Verdict(
            f"Condition (4): max-width certifies if z ≤ {theory.EASY_Z}",
            f"at every d, up to a z between {certify['low'].min():.3f} and {certify['high'].max():.3f}",
            f"{certify['low'].min() / theory.EASY_Z:.0f} times or more",
            bool(certify["low"].min() >= theory.EASY_Z),
        ),
        Verdict(
            f"Theorem 1: on needle, every learner needs a mean of {needle['theorem_1_mean']:.1f} trials "
            f"(K = {needle['actions']})",
            f"version-space: {interval(needle, 'mean', '.1f')}",
            "tight",
            bool(needle["mean_high"] >= needle["theorem_1_mean"]),
        ),
        Verdict(
            f"Condition (3): features can be useless from z = {hard:.2f} (K = {ACTIONS})",
            f"version-space needs K/4 trials from z = {last['z']:.2f} "
            f"[{last['low']:.2f}, {last['high']:.2f}] at d = {last['dim']}",
            f"{hard / last['z']:.1f} times",
            bool(last["low"] <= hard),
        ),
    ]


ENTRY = Entry(
    "phase-diagram",
    "Misspecified linear bandits (Theorems 1 and 2)",
    measure,
    draw,
    judge,
    phase_figure.sketch,
)
