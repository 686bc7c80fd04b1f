"""The learners that are particular to the tree.

Public are `horizon`, `states`, `actions` (the branching), `leaves`, `access`, `tolerance`, `policies` (the
paths), `allows(level, state, action)` and `features(level, state, action)`, which is `None` without features.
With features there are also `epsilon` and `radius`: some θ within the radius fits the last level to ε.
"""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.episodic import RESET
from jaxlb.access.generative import Query
from jaxlb.access.simulator import Outcome
from jaxlb.learner import Learner
from jaxlb.learners import confidence_set
from jaxlb.problem import Public


class Search(NamedTuple):
    leaf: jax.Array  # [] the one being tried, or the secret once found
    found: jax.Array  # []
    below: jax.Array  # [] in an episode, the leaves below each next action; 0 between episodes
    guesses: jax.Array | None  # [g] offsets of the untried leaves to mix, if more than one


def _search_init(key: jax.Array, public: Public, settings: Any, budget: jax.Array) -> Search:
    guesses, zero = settings["guesses"], jnp.zeros((), int)
    if not isinstance(guesses, int) or not 1 <= guesses <= 1024:
        raise ValueError(f"guesses must be a whole number from 1 to 1024, not {guesses}")
    return Search(zero, jnp.zeros((), bool), zero, jnp.arange(guesses) if guesses > 1 else None)


def _search_act(key: jax.Array, public: Public, state: Search) -> tuple[Any, jax.Array]:
    """Leaves go in order. The secret is uniform, so any order without repeats is optimal."""
    sure = state.found | (state.leaf == public.leaves - 1)
    if public.access == "generative":
        return _ask_leaf(public, state.leaf), sure
    digit = state.leaf // jnp.maximum(state.below, 1) % public.actions
    return jnp.where(state.below == 0, RESET, digit), sure


def _search_observe(public: Public, state: Search, query: Any, outcome: Outcome) -> Search:
    found = outcome.reward == 1
    if public.access == "episodic":
        state = state._replace(below=jnp.where(query == RESET, public.states, state.below // public.actions))
    return state._replace(leaf=state.leaf + (outcome.over & ~found), found=found)


def _search_recommend(public: Public, state: Search) -> jax.Array:
    if state.guesses is None:
        return state.leaf
    return jnp.where(state.found, state.leaf, jnp.minimum(state.leaf + state.guesses, public.leaves - 1))


SEARCH = Learner(
    "search",
    _search_init,
    _search_act,
    _search_observe,
    _search_recommend,
    access=("generative", "episodic"),
    settings={"guesses": 1},
    knows="that one leaf pays 1; it never repeats a leaf, which no learner can beat, and stops when sure",
)


def on_last_level(learner: Learner, knows: str) -> Learner:
    """A bandit learner, unchanged, with the leaves as its actions and a generative model to try them."""

    def bandit(public: Public) -> Public:
        pairs = jnp.divmod(jnp.arange(public.leaves), public.actions)
        return public.replace(features=public.features(public.horizon - 1, *pairs))

    def init(key: jax.Array, public: Public, settings: Any, budget: jax.Array) -> Any:
        return learner.init(key, bandit(public), settings, budget)

    def act(key: jax.Array, public: Public, state: Any) -> tuple[Query, Any]:
        leaf, stop = learner.act(key, bandit(public), state)
        return _ask_leaf(public, leaf), stop

    def observe(public: Public, state: Any, query: Query, outcome: Outcome) -> Any:
        return learner.observe(
            bandit(public), state, public.actions * query.state + query.action, outcome.reward
        )

    def recommend(public: Public, state: Any) -> Any:
        return learner.recommend(bandit(public), state)

    return Learner(learner.name, init, act, observe, recommend, "generative", learner.settings, knows=knows)


def _ask_leaf(public: Public, leaf: jax.Array) -> Query:
    return Query(public.horizon - 1, leaf // public.actions, leaf % public.actions)


MAX_WIDTH = on_last_level(
    confidence_set.MAX_WIDTH,
    "the features, ε and the radius; it treats the last level as a misspecified linear bandit",
)
