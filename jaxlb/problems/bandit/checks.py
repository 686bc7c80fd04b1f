"""The assumptions and lemmas of Theorems 1 and 2, measured on one drawn instance."""

import math

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb import loop
from jaxlb.experiment import Check, Point
from jaxlb.kernels import frames
from jaxlb.kernels.confidence import value_bounds
from jaxlb.learners.confidence_set import MAX_WIDTH
from jaxlb.problems.bandit import theory
from jaxlb.problems.bandit.construction import Bandit, instance

_ROUNDING = 1e-9


def measure(key: jax.Array, point: Point) -> list[Check]:
    actions, dim, epsilon, kind = (point[name] for name in ("actions", "dim", "epsilon", "instance"))
    bandit = instance(key, actions, dim, epsilon, kind)
    table, rewards = np.asarray(bandit.table), np.asarray(bandit.rewards)
    longest = float(np.linalg.norm(table, axis=1).max())
    # θ* is some action's feature, and that action's reward is within ε of 1.
    error = min(
        np.abs(rewards - table @ table[x]).max() for x in np.flatnonzero(rewards >= 1 - epsilon - _ROUNDING)
    )
    checks = [
        Check("longest feature", longest, "≤ 1", longest <= 1 + _ROUNDING),
        Check(
            "error of the linear model, condition (1)",
            error,
            f"≤ ε = {epsilon:g}",
            error <= epsilon + _ROUNDING,
        ),
    ]
    if kind == "needle":
        coherence = float(frames.coherence(bandit.table))
        checks.append(
            Check("coherence, Lemma 1", coherence, f"≤ ε = {epsilon:g}", coherence <= epsilon + _ROUNDING)
        )
    checks.append(
        Check("z = ε√d", point["z"], f"easy to {theory.EASY_Z}, hard from {theory.hard_z(actions):.3g}")
    )

    bound = theory.trial_bound(dim, epsilon)
    if math.isfinite(bound):
        needed, threshold = 2 * epsilon * (1 + math.sqrt(bound)), 2 * epsilon * math.sqrt(bound)
        checks.append(
            Check(
                "least tolerance of Theorem 2, condition (2)", needed, f"applies if ≤ {point['tolerance']:g}"
            )
        )
        wide = int(np.cumprod(largest_widths(bandit, math.floor(bound) + 1) >= threshold).sum())
        checks.append(
            Check("trials with a width of 2ε√T or more, Lemma 2", wide, f"≤ T = {bound:.4g}", wide <= bound)
        )
    return checks


def largest_widths(bandit: Bandit, trials: int) -> jax.Array:
    """The largest width before each of `max-width`'s first trials: that of the action it plays."""
    problem = bandit.problem(tolerance=-1.0, capacity=trials)  # it never stops

    def trial(run: loop.Run, _: None) -> tuple[loop.Run, jax.Array]:
        return loop.step(MAX_WIDTH, problem, run), run.query

    queries = jax.lax.scan(trial, loop.start(jax.random.key(0), MAX_WIDTH, problem, trials), length=trials)[1]
    queried, outcomes = problem.public.features[queries], jnp.asarray(bandit.rewards)[queries]

    def width(count: jax.Array) -> jax.Array:
        lower, upper = value_bounds(
            queried[count][None], queried, outcomes, bandit.epsilon, bandit.radius, count
        )
        return (upper - lower)[0]

    return jax.lax.map(width, jnp.arange(trials))
