"""`design`: play the support of a near-optimal design once, and trust weighted least squares."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.kernels.design import Design, near_optimal
from jaxlb.learner import Learner
from jaxlb.problem import Public
from jaxlb.problems.bandit.learners.shared import first_best


class State(NamedTuple):
    design: Design
    waiting: jax.Array  # [K] in the support and not yet played
    estimates: jax.Array  # [K] with the outcomes still to come taken as 0


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> State:
    design = near_optimal(public.features)
    return State(design, design.weights > 0, jnp.zeros_like(design.weights))


def act(key: jax.Array, public: Public, state: State) -> tuple[jax.Array, jax.Array]:
    return jnp.argmax(state.waiting), ~state.waiting.any()


def observe(public: Public, state: State, query: jax.Array, answer: jax.Array) -> State:
    design = state.design
    influence = design.weights[query] * (design.predictor @ design.whitened[query])
    return State(design, state.waiting.at[query].set(False), state.estimates + answer * influence)


def recommend(public: Public, state: State) -> jax.Array:
    return first_best(state.estimates)


DESIGN = Learner(
    "design", init, act, observe, recommend, knows="φ; may stop wrong, but loses at most 2ε(1 + √(2d))"
)
