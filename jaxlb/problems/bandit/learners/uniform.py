"""`uniform`: play the actions in a random order, without repeats."""

from collections.abc import Mapping
from typing import Any, NamedTuple

import jax

from jaxlb.learner import Learner
from jaxlb.problem import Public
from jaxlb.problems.bandit.learners import shared


class State(NamedTuple):
    order: jax.Array  # [K]
    seen: shared.Seen


def init(key: jax.Array, public: Public, settings: Mapping[str, Any], budget: jax.Array) -> State:
    return State(jax.random.permutation(key, len(public.features)), shared.nothing_seen(public))


def act(key: jax.Array, public: Public, state: State) -> tuple[jax.Array, jax.Array]:
    return state.order[state.seen.trials % len(state.order)], shared.satisfied(public, state.seen)


def observe(public: Public, state: State, query: jax.Array, answer: jax.Array) -> State:
    return State(state.order, shared.see(state.seen, query, answer))


def recommend(public: Public, state: State) -> jax.Array:
    return state.seen.action


UNIFORM = Learner("uniform", init, act, observe, recommend, knows="the top reward; right whenever it stops")
