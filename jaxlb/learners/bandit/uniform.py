"""`uniform`: play the actions in a random order, without repeats."""

from typing import NamedTuple

import jax

from jaxlb.access.bandit import BanditPublic, action_count
from jaxlb.core import Array, Learner, Settings
from jaxlb.learners.bandit import shared


class State(NamedTuple):
    order: Array  # [K]
    seen: shared.Seen


def init(key: Array, public: BanditPublic, settings: Settings, budget: Array) -> State:
    return State(order=jax.random.permutation(key, action_count(public)), seen=shared.nothing_seen(public))


def act(key: Array, public: BanditPublic, state: State) -> tuple[Array, Array]:
    return state.order[state.seen.trials % len(state.order)], shared.satisfied(public, state.seen)


def observe(public: BanditPublic, state: State, query: Array, answer: Array) -> State:
    return state._replace(seen=shared.see(state.seen, query, answer))


def recommend(public: BanditPublic, state: State) -> Array:
    return state.seen.action


UNIFORM = Learner(
    "uniform",
    init,
    act,
    observe,
    recommend,
    knows="the top reward; right whenever it stops",
    needs=("top", "tolerance", "features or actions"),
    float32=lambda point, facts: facts["unit_scale"],
    noiseless=True,
)
