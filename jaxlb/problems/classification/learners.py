"""Majority votes by block and by state, and a coin. Public are `blocks`, `states` and `tolerance`."""

from typing import Any, NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.learner import Learner
from jaxlb.problem import Public
from jaxlb.problems.classification.construction import Listed
from jaxlb.problems.classification.examples import PAGE, ByBlock, ByState, Examples, OneByOne

MOST_TABULATED = 2**16  # states; past this `per-state` keeps its examples instead of a vote per state


class Votes(NamedTuple):
    wanted: Any  # a query for all the examples still to come
    lead: jax.Array  # [groups] label 1's lead over label 0, starting from a coin's ±1/2


class History(NamedTuple):
    wanted: OneByOne
    seen: jax.Array  # []
    examples: jax.Array  # [capacity + PAGE] twice the state plus the label, or negative if there is none


def _no_votes(key: jax.Array, wanted: Any, groups: int) -> Votes:
    return Votes(wanted, jax.random.bernoulli(key, shape=(groups,)) - 0.5)


def _erm_init(key: jax.Array, public: Public, settings: Any, budget: jax.Array) -> Votes:
    return _no_votes(key, (OneByOne if settings["one_by_one"] else ByBlock)(budget), public.blocks)


def _per_state_init(key: jax.Array, public: Public, settings: Any, budget: jax.Array) -> Votes | History:
    if public.states <= MOST_TABULATED:
        return _no_votes(key, ByState(budget), public.states)
    return History(OneByOne(budget), jnp.zeros((), int), jnp.full(public.capacity + PAGE, -2))


def _coin_init(key: jax.Array, public: Public, settings: Any, budget: jax.Array) -> Votes:
    return _no_votes(key, ByBlock(budget), public.blocks)


def _act(key: jax.Array, public: Public, state: Votes | History) -> tuple[Any, jax.Array]:
    wanted = state.wanted
    return OneByOne(jnp.minimum(wanted.n, PAGE)) if isinstance(wanted, OneByOne) else wanted, wanted.n == 0


def _ignore(public: Public, state: Any, query: Any, answer: Any) -> Any:
    return state._replace(wanted=state.wanted._replace(n=state.wanted.n - query.n))


def _observe(public: Public, state: Votes | History, query: Any, answer: Any) -> Votes | History:
    state = _ignore(public, state, query, answer)
    if isinstance(state, History):
        examples = jax.lax.dynamic_update_slice(
            state.examples, 2 * answer.states + answer.labels, [state.seen]
        )
        return state._replace(seen=state.seen + query.n, examples=examples)
    if isinstance(answer, Examples):
        votes = jnp.where(answer.states >= 0, 2.0 * answer.labels - 1, 0)
        return state._replace(lead=state.lead.at[answer.states % public.blocks].add(votes))
    return state._replace(lead=state.lead + (answer[:, 1] - answer[:, 0]))


def _recommend(public: Public, state: Votes | History) -> jax.Array | Listed:
    if isinstance(state, Votes):
        return state.lead > 0
    states, labels = jnp.divmod(jnp.sort(state.examples), 2)
    first = states != jnp.append(-1, states[:-1])
    group = jnp.cumsum(first)
    lead = jax.ops.segment_sum(2 * labels - 1, group, len(group) + 1, indices_are_sorted=True)[group]
    return Listed(jnp.where(first, states, -1), (jnp.sign(lead) + 1) / 2)


def _voter(name: str, init: Any, observe: Any, knows: str, **settings: Any) -> Learner:
    return Learner(
        name, init, _act, observe, _recommend, "examples", settings, fixed_sample=True, knows=knows
    )


ERM = _voter(
    "erm", _erm_init, _observe, "the class; its vote in each block is the Bayes rule too", one_by_one=False
)
PER_STATE = _voter("per-state", _per_state_init, _observe, "no class: it votes in each state; a control")
COIN_FLIP = _voter("coin-flip", _coin_init, _ignore, "nothing: it ignores the data; a control that must fail")
