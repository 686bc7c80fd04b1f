"""`version-space`: keep the secrets that fit every outcome, and play the best action of one drawn at random.

Where a secret is not itself its best action, `public.best_if` [secrets] says which is.
"""

from typing import NamedTuple

import jax
import jax.numpy as jnp

from jaxlb.access.bandit import ClassPublic, action_count
from jaxlb.core import Array, Learner, Settings

_MATCH = 1e-12  # an outcome fits a prediction up to this share of the top reward


class State(NamedTuple):
    # [secrets] a random rank, or -1 once ruled out. The fitting secret of highest rank is a uniform choice
    # among them at every step, since ranks say nothing of outcomes, and it saves a random draw per step.
    ranks: Array
    played: Array  # [K]
    leader: Array  # [] the secret whose best action is played next
    failed: Array  # [] no secret fits


def _best_action(public: ClassPublic, secret: Array) -> Array:
    return vars(public)["best_if"][secret] if hasattr(public, "best_if") else secret


def init(key: Array, public: ClassPublic, settings: Settings, budget: Array) -> State:
    ranks = jax.random.uniform(key, (public.secrets,))
    return State(
        ranks=ranks,
        played=jnp.zeros(action_count(public), bool),
        leader=jnp.argmax(ranks),
        failed=jnp.array(False),
    )


def act(key: Array, public: ClassPublic, state: State) -> tuple[Array, Array]:
    """Stop when the secrets left agree on the best action. If each is its own, that means one is left."""
    action = _best_action(public, state.leader)
    dissent = (state.ranks >= 0) & (_best_action(public, jnp.arange(public.secrets)) != action)
    return action, ~dissent.any() | state.played[action]


def observe(public: ClassPublic, state: State, query: Array, answer: Array) -> State:
    predictions = public.reward_if(jnp.arange(public.secrets), query)
    fits = jnp.abs(predictions - answer) <= _MATCH * jnp.abs(public.top)
    ranks = jnp.where(fits, state.ranks, -1)
    played = state.played.at[query].set(True)
    # A secret whose best action has been played would teach nothing more, so it leads only if all are such.
    informative = (ranks >= 0) & ~played[_best_action(public, jnp.arange(public.secrets))]
    leader = jnp.argmax(ranks + informative)  # ranks are below 1, so being informative comes first
    return State(ranks=ranks, played=played, leader=leader, failed=ranks[leader] < 0)


def recommend(public: ClassPublic, state: State) -> Array:
    return _best_action(public, state.leader)


VERSION_SPACE = Learner(
    "version-space",
    init,
    act,
    observe,
    recommend,
    knows="the class of reward functions; right whenever it stops",
    needs={
        "reward_if": "a finite class of reward functions",
        "secrets": "the size of the class",
        "top": "the top reward",
        "features or actions": "a list of all the actions",
    },
    gives_up="no function of the class fits the outcomes",
    noiseless=True,
)
