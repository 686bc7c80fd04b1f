"""The assumptions of linear reinforcement learning as `Check`s, for any dense MDP with features.

Features are [S,A,d] or [H,S,A,d], and `states` is an optional [H,S] mask of the states that count. A check
that is given no requirement reports its value and claims nothing.
"""

from typing import Any

import jax
import numpy as np

from jaxlb.experiment import Check
from jaxlb.kernels import assumptions, mdp
from jaxlb.kernels.minimax import uniform_fit

_PROGRAMS = 64  # linear programs for one check, at most
_WORK = 5e8  # their rows times d², in all


def linear_q_star(model: mdp.MDP, features: Any, states: Any = None, within: float | None = None) -> Check:
    """Assumption 5.9: the least uniform error of a linear fit to Q*, at the worst level."""
    q = mdp.solve(model).q
    return _linear("Assumption 5.9: distance of Q* from linear", features, q[None], states, within)


def linear_q_pi(
    key: jax.Array,
    model: mdp.MDP,
    features: Any,
    states: Any = None,
    within: float | None = None,
    policies: int = 20,
) -> Check:
    """Assumption 5.5, on random policies: it can refute the assumption, and cannot prove it."""
    q = assumptions.random_policy_values(key, model, policies)
    name = f"Assumption 5.5: distance of Q^π from linear, worst of {policies} random π"
    return _linear(name, features, q, states, within)


def gap(model: mdp.MDP, states: Any = None, at_least: float | None = None) -> Check:
    """Assumption 5.10: the least positive gap."""
    name, value = "Assumption 5.10: least gap", float(assumptions.least_gap(model, states))
    if at_least is None:
        return Check(name, value)
    return Check(name, value, f"≥ {at_least:.6g}", value >= at_least - _rounding(model.rewards))


def coverage(features: Any, distribution: Any, required: bool = False) -> list[Check]:
    """Assumption 5.6, for data drawn from `distribution`, [S,A] or [H,S,A]."""
    measured = assumptions.coverage(features, distribution)
    norm, least = float(measured.largest_norm), float(measured.least_eigenvalue.min())
    deviation, slack = float(measured.deviation.max()), _rounding(measured.deviation)
    rows = (
        ("largest feature norm", norm, "≤ 1", norm <= 1 + slack),
        ("d times the least eigenvalue of E[φφᵀ]", least * np.shape(features)[-1], "= 1", deviation <= slack),
        ("distance of E[φφᵀ] from I/d", deviation, "= 0", deviation <= slack),
    )
    return [
        Check(f"Assumption 5.6: {name}", value, *((requirement, holds) if required else ()))
        for name, value, requirement, holds in rows
    ]


def report(
    key: jax.Array, model: mdp.MDP, features: Any, states: Any = None, distribution: Any = None
) -> list[Check]:
    """All four assumptions, claiming none. By default the data are uniform on the pairs that count."""
    if distribution is None:
        distribution = uniform_pairs(model, states)
    return [
        linear_q_pi(key, model, features, states),
        *coverage(features, distribution),
        linear_q_star(model, features, states),
        gap(model, states),
    ]


def uniform_pairs(model: mdp.MDP, states: Any = None) -> np.ndarray:
    """[H,S,A], uniform at each level on the available actions of the states that count."""
    counted = np.asarray(
        assumptions.checked_states(states, model.available.shape)[..., None] & model.available
    )
    return (counted / counted.sum((1, 2), keepdims=True)).astype(model.rewards.dtype)


def uniform_error(features: Any, tables: Any, states: Any = None) -> tuple[float, float]:
    """Bracket the largest, over tables [n,H,S,A] and levels, of min_θ max_{s,a} |Q - θ·φ|.

    Least squares brackets each fit. Linear programs then settle the fits that could be the worst, so the two
    ends meet unless that would take too long.
    """
    lower, upper = (
        np.array(end, float) for end in assumptions.distance_from_linear(features, tables, states)
    )
    slack = _rounding(tables)
    features, tables = np.asarray(features), np.asarray(tables)
    counted = np.asarray(assumptions.checked_states(states, tables.shape[1:]))[..., None] & (
        tables > -np.inf
    ).all(0)
    work = 0
    for _ in range(_PROGRAMS):
        table, level = np.unravel_index(upper.argmax(), upper.shape)
        work += int(counted[level].sum()) * features.shape[-1] ** 2
        if upper.max() <= lower.max() + slack or work > _WORK:
            break
        rows, values = (
            assumptions.features_at(features, level)[counted[level]],
            tables[:, level, counted[level]],
        )
        same = (values == values[table]).all(-1)
        lower[same, level] = upper[same, level] = min(uniform_fit(rows, values[table]).epsilon, upper.max())
    return float(lower.max()), float(upper.max())


def _linear(name: str, features: Any, tables: jax.Array, states: Any, within: float | None) -> Check:
    lower, upper = uniform_error(features, tables, states)
    slack = _rounding(tables)
    if upper > lower + slack:
        name += f" (an upper bound; at least {lower:.3g})"
    if within is None:
        return Check(name, upper)
    return Check(name, upper, f"≤ {within:.6g}" if within else "= 0", upper <= within + slack)


def _rounding(values: Any) -> float:
    """What may be put down to rounding, in a quantity computed from these values."""
    values = np.asarray(values)
    scale = max(1.0, float(np.abs(values[np.isfinite(values)]).max(initial=0)))
    return scale * (1e-9 if values.dtype == np.float64 else 1e-4)
