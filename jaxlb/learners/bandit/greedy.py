"""`greedy`: play the unplayed action that ridge regression rates highest."""

from typing import NamedTuple

import jax.numpy as jnp

from jaxlb.access.bandit import BanditPublic, view
from jaxlb.core import Array, Learner, Settings
from jaxlb.learners.bandit import shared
from jaxlb.learners.ridge import Ridge, fit, new_ridge
from jaxlb.learners.settings import declared, positive


class State(NamedTuple):
    regression: Ridge
    played: Array  # [K]
    seen: shared.Seen


def init(key: Array, public: BanditPublic, settings: Settings, budget: Array) -> State:
    return State(
        regression=new_ridge(view(public).features, settings["ridge"]),
        played=jnp.zeros(len(public.features), bool),
        seen=shared.nothing_seen(public),
    )


def act(key: Array, public: BanditPublic, state: State) -> tuple[Array, Array]:
    ratings = jnp.where(state.played, -jnp.inf, view(public).features @ state.regression.theta)
    return shared.first_best(public, ratings), shared.satisfied(public, state.seen)


def observe(public: BanditPublic, state: State, query: Array, answer: Array) -> State:
    model = view(public)
    regression, _ = fit(state.regression, model.features[query], model.outcome(answer))
    return State(
        regression=regression,
        played=state.played.at[query].set(True),
        seen=shared.see(state.seen, query, answer),
    )


def recommend(public: BanditPublic, state: State) -> Array:
    return state.seen.action


GREEDY = Learner(
    "greedy",
    init,
    act,
    observe,
    recommend,
    **declared(positive("ridge", 0.1)),
    knows="φ and the top reward; right whenever it stops",
    needs=("features", "top", "tolerance"),
    memory=shared.ridge_memory,
    float32=lambda point, facts: facts["unit_scale"],
    noiseless=True,
)
