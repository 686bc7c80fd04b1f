"""`cover`: play a covering, which the outcomes do not change, and recommend the highest lower bound."""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.bandit import BanditPublic, view
from jaxlb.core import Array, Learner, Settings
from jaxlb.kernels import covering
from jaxlb.kernels.exact_set import interior_point
from jaxlb.learners.bandit import exact

# The gap at which a solve ends. An infinite one ends it at once, and since values lie in [−1, 1], a gap of 2
# ends it as soon as it knows whether the set is empty.
_ANY_FIT = 2.0
_NO_SOLVE = jnp.inf


class State(NamedTuple):
    covering: covering.Covering
    outcomes: Array  # [capacity]
    failed: Array  # [] no linear model fits the outcomes


def init(key: Array, public: BanditPublic, settings: Settings, budget: Array) -> State:
    model = view(public)
    capacity = min(public.capacity, len(model.features))
    return State(
        covering=covering.begin(model.features, model.epsilon, model.radius, model.tolerance, capacity),
        outcomes=jnp.zeros(capacity, model.features.dtype),
        failed=jnp.array(False),
    )


def act(key: Array, public: BanditPublic, state: State) -> tuple[Array, Array]:
    return state.covering.query, state.covering.complete


def observe(public: BanditPublic, state: State, query: Array, answer: Array) -> State:
    """After the last trial, one solve tells whether any linear model fits the outcomes."""
    model = view(public)
    outcomes = state.outcomes.at[state.covering.tracker.made].set(model.outcome(answer))
    extended = covering.extend(state.covering, model.features, model.tolerance)
    trials = extended.tracker.trials._replace(outcomes=outcomes / extended.tracker.unit)
    gap = jax.lax.select(extended.complete, _ANY_FIT, _NO_SOLVE)
    solution = interior_point.solve(trials, jnp.zeros_like(model.features[0]), gap)
    return State(covering=extended, outcomes=outcomes, failed=solution.empty)


def recommend(public: BanditPublic, state: State) -> Array:
    return jnp.argmax(covering.lower_bounds(state.covering, state.outcomes))


COVER = Learner(
    "cover",
    init,
    act,
    observe,
    recommend,
    knows="φ, ε and B; right whenever it stops, after trials that the outcomes do not change",
    needs=("features", "epsilon", "radius", "tolerance"),
    memory=exact.memory,
    gives_up=exact.CONTRADICTED,
    noiseless=True,
)
