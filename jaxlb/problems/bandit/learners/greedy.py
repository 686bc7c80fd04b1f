"""`greedy`: play the unplayed action that ridge regression rates highest."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.learner import Learner
from jaxlb.problem import Public
from jaxlb.problems.bandit.learners import shared


class State(NamedTuple):
    regression: shared.Ridge
    played: jax.Array  # [K]
    seen: shared.Seen


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> State:
    if not settings["ridge"] > 0:
        raise ValueError(f"setting ridge must be positive, not {settings['ridge']}")
    played = jnp.zeros(len(public.features), bool)
    return State(shared.new_ridge(public.features, settings["ridge"]), played, shared.nothing_seen(public))


def act(key: jax.Array, public: Public, state: State) -> tuple[jax.Array, jax.Array]:
    ratings = jnp.where(state.played, -jnp.inf, public.features @ state.regression.theta)
    return shared.first_best(ratings), shared.satisfied(public, state.seen)


def observe(public: Public, state: State, query: jax.Array, answer: jax.Array) -> State:
    regression, _ = shared.fit(state.regression, public.features[query], answer)
    return State(regression, state.played.at[query].set(True), shared.see(state.seen, query, answer))


def recommend(public: Public, state: State) -> jax.Array:
    return state.seen.action


GREEDY = Learner(
    "greedy",
    init,
    act,
    observe,
    recommend,
    settings={"ridge": 0.1},
    knows="φ and the top reward; right whenever it stops",
)
