"""Least-squares value iteration on the hypercube, which computes its features as it needs them.

From the last level to the first, it spends an equal share of the budget on legal pairs drawn uniformly from
the level's states, and regresses reward + V̂(next) on φ. V̂ is the best legal estimate, clipped to [0, 1].
It draws from `public.pairs`, a secret-free list, so it needs global access and a size that can be listed.
"""

from collections.abc import Mapping
from functools import lru_cache
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp
import numpy as np

from jaxlb.access.generative import Query
from jaxlb.access.simulator import Outcome
from jaxlb.learner import Learner
from jaxlb.problem import Public
from jaxlb.problems.hypercube import linear, table
from jaxlb.problems.hypercube.rules import END, Cube, State


class Pairs(NamedTuple):
    """Every legal pair, level by level."""

    states: State  # of [N,...] arrays
    indices: Any  # [M] a state's row times A, plus the action
    offsets: Any  # [H+1] where each level's pairs begin


class Fit(NamedTuple):
    budget: jax.Array  # []
    spent: jax.Array  # []
    ridge: jax.Array  # []
    gram: jax.Array  # [d,d] of the level under way
    moment: jax.Array  # [d]
    weights: jax.Array  # [H+1,d]


@lru_cache(maxsize=4)
def pairs(cube: Cube) -> Pairs:
    listed = table.graph(cube)
    indices = np.flatnonzero(listed.legal)
    return Pairs(listed.states, indices, np.searchsorted(indices, listed.offsets * cube.coordinates))


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> Fit:
    for name, ridge in settings.items():
        if not ridge > 0:
            raise ValueError(f"{name} must be above 0, not {ridge!r}")
    ridge = jnp.asarray(settings["ridge" if public.rewards == "sampled" else "mean_ridge"], float)
    dim = linear.dimension(public.cube.coordinates)
    weights = jnp.zeros((public.cube.horizon + 1, dim))
    return Fit(budget, jnp.zeros((), int), ridge, jnp.zeros((dim, dim)), jnp.zeros(dim), weights)


def act(key: jax.Array, public: Public, fit: Fit) -> tuple[Query, jax.Array]:
    level = jnp.maximum(_level(public.cube, fit.spent, fit.budget), 0)
    states, indices, offsets = jax.tree.map(jnp.asarray, public.pairs)
    drawn = jax.random.randint(key, (), offsets[level], offsets[level + 1])
    row, action = jnp.divmod(indices[drawn], public.cube.coordinates)
    return Query(level, State(*(field[row] for field in states)), action), fit.spent == fit.budget


def observe(public: Public, fit: Fit, query: Query, answer: Outcome) -> Fit:
    row = public.features(*query)
    later = _estimates(public, fit.weights, query.level + 1, answer.state).max()
    target = answer.reward + jnp.clip(later, 0, 1)
    fit = fit._replace(
        spent=fit.spent + 1, gram=fit.gram + jnp.outer(row, row), moment=fit.moment + target * row
    )

    def solve(fit: Fit) -> Fit:
        solution = jnp.linalg.solve(fit.gram + fit.ridge * jnp.eye(len(row)), fit.moment)
        weights = fit.weights.at[query.level].set(solution)
        return fit._replace(gram=jnp.zeros_like(fit.gram), moment=jnp.zeros_like(row), weights=weights)

    return jax.lax.cond(_level(public.cube, fit.spent, fit.budget) < query.level, solve, lambda fit: fit, fit)


def recommend(public: Public, fit: Fit) -> jax.Array:
    def play(state: State, level: jax.Array) -> tuple[State, jax.Array]:
        action = _estimates(public, fit.weights, level, state).argmax()
        return public.cube.move(level, state, action), action

    return jax.lax.scan(play, public.start, jnp.arange(public.cube.horizon))[1]


def _level(cube: Cube, spent: jax.Array, budget: jax.Array) -> jax.Array:
    return cube.horizon - 1 - spent * cube.horizon // jnp.maximum(budget, 1)


def _estimates(public: Public, weights: jax.Array, level: jax.Array, state: State) -> jax.Array:
    """[A], -inf where an action is illegal, as all are at END."""

    def estimate(action: jax.Array) -> jax.Array:
        legal = public.cube.move(level, state, action).phase != END
        return jnp.where(legal, (public.features(level, state, action) * weights[level]).sum(), -jnp.inf)

    return jax.vmap(estimate)(jnp.arange(public.cube.coordinates))


LSVI = Learner(
    "lsvi",
    init,
    act,
    observe,
    recommend,
    access="global",
    settings={"ridge": 1e-3, "mean_ridge": 1e-12},
    fixed_sample=True,
    knows="only the features and the list of legal pairs",
)
