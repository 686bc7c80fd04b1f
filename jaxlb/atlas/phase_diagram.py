"""Theorems 1 and 2: the bandit's (ε, d) plane, and where each learner's transition lies."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from jaxlb.atlas import phase_figure
from jaxlb.atlas.entry import Entry
from jaxlb.atlas.evidence import Evidence
from jaxlb.atlas.measuring import BySize, Sweep
from jaxlb.atlas.phase_transitions import ACTIONS, CERTIFY, LEVEL, TASKS, VERSION_SPACE, cells, transitions
from jaxlb.atlas.quantity import Quantity
from jaxlb.atlas.verdict import Verdict
from jaxlb.problems.bandit import theory
from jaxlb.reports import text

SWEEP = "."  # all of its sweeps add to the result's own folder


def _epsilons(per_doubling: int) -> np.ndarray:
    """From 2⁻¹⁰ to 1. Both ε and d are powers of 2, so that different d meet at the same z."""
    return 2.0 ** (np.arange(-10 * per_doubling, 1) / per_doubling)


_DIMS = [4, 8, 16, 32, 64]
DIMS = BySize([4, 16], _DIMS, [4, 6, 8, 11, 16, 23, 32, 45, 64, 91, 128])
EPSILONS = BySize(_epsilons(1), _epsilons(2), _epsilons(4))


def _against_actions(least_z: float, most_z: float) -> BySize:
    """The last panel's points: other numbers of actions, at one d, near a transition."""

    def point(actions: list[int], dim: int, epsilons: np.ndarray) -> dict[str, Any]:
        z = epsilons * dim**0.5
        return {"actions": actions, "dim": dim, "epsilon": epsilons[(least_z < z) & (z < most_z)]}

    return BySize(
        quick=point([32], 16, EPSILONS.quick),
        default=point([32, 2048], 32, EPSILONS.default),
        full=point([32, 64, 128, 512, 1024, 2048, 4096], 32, EPSILONS.full),
    )


def _sweep(runs: BySize, **options: Any) -> Sweep:
    return Sweep(SWEEP, "bandit", runs=runs, level=LEVEL, **options)


_PLANE = {"actions": ACTIONS, "dim": DIMS, "epsilon": EPSILONS}
_COARSE_PLANE = {  # for exact, whose runs on the hard side are long
    "actions": ACTIONS,
    "dim": BySize([4], _DIMS, _DIMS),
    "epsilon": BySize(_epsilons(1), _epsilons(1), _epsilons(2)),
}
_SEARCHERS = ["greedy", VERSION_SPACE]
MEASUREMENTS = [
    _sweep(BySize(40, 40, 200), learner="max-width", budget=ACTIONS, **_PLANE),
    _sweep(BySize(None, 40, 200), learner="max-width", points=[_against_actions(0.06, 0.2)]),
    _sweep(BySize(40, 40, 200), learner="exact", **_COARSE_PLANE),
    _sweep(BySize(60, 200, 1000), learner=_SEARCHERS, **_PLANE),
    _sweep(
        BySize(30, 100, 500),
        learner=BySize(VERSION_SPACE, _SEARCHERS, _SEARCHERS),
        points=[_against_actions(0.9, 4.1)],
    ),
    _sweep(
        BySize(1200, 4000, 20_000),
        learner=VERSION_SPACE,
        instance="needle",
        actions=128,
        dim=16,
        epsilon=0.25,
    ),
]


def describe(folder: Path) -> str:
    """Where each learner's transition lies, as text."""
    turns = transitions(_cells(Evidence(folder))).query(f"actions == {ACTIONS}")
    blanks = {f"d = {dim}": "-" for dim in sorted(set(turns["dim"]))}
    lines = []
    for task in TASKS:
        own = turns[turns["task"] == task]
        spans = {f"d = {turn.dim}": f"{turn.z_low:.2g} to {turn.z_high:.2g}" for turn in own.itertuples()}
        lines.append({"": task} | blanks | spans)
    return (
        f"Transitions in z = ε√d, for K = {ACTIONS}. Theory says easy up to {theory.EASY_Z} and hard from "
        f"{theory.hard_z(ACTIONS):.2f}.\n\n{text.table(lines)}\n\n"
        "max-width knows φ and ε: the cells between which it falls below 90% success within K trials.\n"
        "exact knows the same: the cells between which its mean trials pass K/4.\n"
        "greedy knows φ and the top reward, and version-space knows the class of reward functions: where\n"
        "their mean trials pass K/4, as a 95% interval.\n"
        "These are on masked, an easy family. `jaxlb reproduce band` measures the worst rewards."
    )


def _cells(evidence: Evidence) -> pd.DataFrame:
    return cells(evidence.summary(SWEEP), evidence.runs(SWEEP))


def judge(evidence: Evidence) -> Iterator[Verdict]:
    runs = evidence.runs(SWEEP)
    table = evidence.estimates(SWEEP)

    # If condition (2) holds nowhere, the summary lacks the bound's column, and the claim fails.
    bounds = table.reindex(columns=["actions", "dim", "epsilon", "learner", "budget", "theorem_2"])
    covered = runs.merge(bounds.dropna(subset="theorem_2"))
    shares_of_bound = covered["samples"].where(covered["success"], np.inf) / covered["theorem_2"]
    longest = Quantity.exact(shares_of_bound.max(), f"the longest of {len(covered):,} runs, ÷ T")
    yield longest.at_most(1, "where condition (2) holds, max-width is right within T trials (Theorem 2)")

    plane = cells(table, runs).query(f"actions == {ACTIONS}")
    z = Quantity.estimated(_turns(plane, CERTIFY), "z", "the z at which it stops certifying, at d = {dim}")
    yield z.above(theory.EASY_Z, f"max-width certifies if z ≤ {theory.EASY_Z} (Condition (4))")

    needle = table.query("instance == 'needle'")
    mean = Quantity.estimated(needle, "mean", "version-space's mean at K = {actions}")
    claim = "on needle, every learner needs about K/2 trials on average (Theorem 1)"
    yield mean.at_least(needle["theorem_1_mean"], claim)

    words = "the z from which version-space needs K/4 trials, at d = {dim}"
    z = Quantity.estimated(_turns(plane, VERSION_SPACE).tail(1), "z", words)
    claim = f"features can be useless from z = √(8 ln K), with K = {ACTIONS} (Condition (3))"
    yield z.at_most(theory.hard_z(ACTIONS), claim)


def _turns(plane: pd.DataFrame, task: str) -> pd.DataFrame:
    """A task's transition at every d of the plane. Where there is none, it is missing, and a claim fails."""
    turns = transitions(plane)
    dims = pd.DataFrame({"dim": sorted(set(plane["dim"]))})
    return dims.merge(turns[turns["task"] == task], how="left")


_MAPS = Entry(
    name="phase-diagram",
    title="Misspecified linear bandits (Van Roy and Dong, Theorems 1 and 2)",
    finding="On easy rewards, features help far past the easy line, but certifying fails early",
    note="After Van Roy and Dong. The rewards are masked, an easy family, so the worst ones turn "
    "hard sooner. Their floor of K/2 trials is for a needle. The control is version-space, "
    "which knows the class.",
    measurements=MEASUREMENTS,
    draw=lambda evidence, column: phase_figure.maps(_cells(evidence), column),
    judge=judge,
    sketch=phase_figure.sketch,
)
_CURVES = replace(
    _MAPS,
    name="phase-diagram-curves",
    finding="Against z = ε√d the dimensions fall together, and every transition lies inside the grey band",
    draw=lambda evidence, column: phase_figure.curves(_cells(evidence), column),
)
ENTRY = replace(_MAPS, companion=_CURVES)
