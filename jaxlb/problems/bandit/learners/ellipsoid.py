"""`ellipsoid`: `max-width` with the one ellipsoid of Theorem 2's proof in place of the exact set."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.learner import Learner
from jaxlb.problem import Public
from jaxlb.problems.bandit.learners.shared import Ridge, first_best, fit, new_ridge


class State(NamedTuple):
    regression: Ridge
    spreads: jax.Array  # [K] φᵀV⁻¹φ
    centres: jax.Array  # [K] φ·θ
    size: jax.Array  # [] R = ε²t + λB² − loss, so that a value lies within sqrt(R·spread) of its centre
    failed: jax.Array  # [] R is negative: the set is empty


def _ridge(public: Public) -> jax.Array:
    """λ = ε²T/B², and at least 1e-10."""
    dim, squared = public.features.shape[1], jnp.maximum(public.epsilon**2, 1e-30)
    return jnp.maximum(squared * 3 * dim * jnp.log1p(1 / (dim * squared)) / public.radius**2, 1e-10)


def _reaches(state: State) -> jax.Array:
    return jnp.sqrt(jnp.maximum(state.size, 0) * jnp.maximum(state.spreads, 0))


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> State:
    ridge, squares = _ridge(public), jnp.sum(public.features**2, axis=1)
    size = ridge * public.radius**2
    return State(new_ridge(public.features, ridge), squares / ridge, 0 * squares, size, jnp.array(False))


def act(key: jax.Array, public: Public, state: State) -> tuple[jax.Array, jax.Array]:
    widths = 2 * _reaches(state)
    return first_best(widths), widths.max() <= public.tolerance - 2 * public.epsilon


def observe(public: Public, state: State, query: jax.Array, answer: jax.Array) -> State:
    regression, fall = fit(state.regression, public.features[query], answer)
    size = state.size + public.epsilon**2 - (regression.loss - state.regression.loss)
    spreads, centres = state.spreads - (public.features @ fall) ** 2, public.features @ regression.theta
    return State(regression, spreads, centres, size, size < -1e-9 * regression.loss)


def recommend(public: Public, state: State) -> jax.Array:
    return first_best(state.centres + _reaches(state))


ELLIPSOID = Learner("ellipsoid", init, act, observe, recommend, knows="φ, ε and B; right whenever it stops")
